//! The handle through which requests reach a call that runs as a task.

use std::sync::Arc;

use tokio::sync::watch;

use super::Call;
use crate::protocol::InputResponses;
use crate::util::Latch;

pub(crate) struct RunningTask {
    pub call: Arc<Call>,
    /// Holds the status message. Any send makes the runner store the task again.
    pub status_message: Arc<watch::Sender<Option<String>>>,
    pub cancelled: Latch,
}

impl RunningTask {
    pub(crate) fn deliver_responses(&self, responses: InputResponses) {
        self.call.input_requests().deliver_responses(responses);
        self.status_message.send_modify(|_| {});
    }
}
