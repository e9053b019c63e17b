//! Deduplicates concurrent reads of a large task record.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::util::lock;
use tokio::sync::OnceCell;

type SharedRead = OnceCell<Result<Option<String>, Unavailable>>;

/// The reads of large final records that are in progress. Concurrent readers of a task share one.
#[derive(Default)]
pub(crate) struct SharedReads(Mutex<HashMap<String, Weak<SharedRead>>>);

impl SharedReads {
    pub(crate) fn join_read(&self, id: &str) -> Arc<SharedRead> {
        let mut reads = lock(&self.0);
        if let Some(read) = reads.get(id).and_then(Weak::upgrade) {
            return read;
        }
        reads.retain(|_, read| read.strong_count() > 0);
        let read = Arc::default();
        reads.insert(id.into(), Arc::downgrade(&read));
        read
    }
}
