//! The retries that one replica has forwarded to another, by their ids.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::mpsc;

use crate::backend::ForwardMessage;

/// `C` is the connection on which a received retry is served.
pub(crate) struct ForwardTable<C> {
    pub sent: Mutex<HashMap<String, mpsc::UnboundedSender<ForwardMessage>>>,
    pub received: Mutex<HashMap<String, C>>,
}

impl<C> Default for ForwardTable<C> {
    fn default() -> Self {
        Self { sent: Mutex::default(), received: Mutex::default() }
    }
}
