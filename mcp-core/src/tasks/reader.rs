//! Reads stored task records, and bounds how many large ones are in memory at once.

use crate::accounting::Charge;
use crate::backend::Unavailable;
use crate::server::Call;

/// Decoding a record above this size and encoding its reply take a thread and several copies.
const LARGE_RECORD_BYTES: usize = 256 * 1024;

/// Holds a permit from the first large record that it reads until it is dropped.
#[derive(Default)]
pub(super) struct RecordReader {
    permit: Option<Charge>,
}

impl RecordReader {
    pub(super) async fn read_record(
        &mut self,
        call: &Call,
        id: &str,
    ) -> Result<Option<String>, Unavailable> {
        let server = call.server();
        let stored = server.backend().load_task(id).await?;
        let is_large = stored.as_ref().is_some_and(|text| text.len() > LARGE_RECORD_BYTES);
        if !is_large || self.permit.is_some() {
            return Ok(stored);
        }
        let budget = &server.tasks().large_read_budget;
        self.permit = budget.try_charge(call.source().caller, 1).ok();
        if self.permit.is_some() {
            return Ok(stored);
        }
        // It is read again after the wait, so that a waiting request holds no copy.
        drop(stored);
        self.permit = Some(budget.acquire(call.source().caller).await);
        server.backend().load_task(id).await
    }
}
