//! A token store that does not outlive the process.

use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex};

use mcp_fn_core::util::lock;

use super::{StoreFuture, StoreLock, TokenStore};

/// A [`TokenStore`] in memory. Its clones share their records.
#[derive(Clone, Default)]
pub struct MemoryStore {
    records: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    locks: Arc<Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>>,
}

impl MemoryStore {
    /// Creates an empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for MemoryStore {
    /// Omits the records, which contain tokens.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl TokenStore for MemoryStore {
    fn load<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(ready(Ok(lock(&self.records).get(key).cloned())))
    }

    fn save<'a>(&'a self, key: &'a str, record: &'a [u8]) -> StoreFuture<'a, ()> {
        lock(&self.records).insert(key.into(), record.into());
        Box::pin(ready(Ok(())))
    }

    fn remove<'a>(&'a self, key: &'a str) -> StoreFuture<'a, ()> {
        lock(&self.records).remove(key);
        Box::pin(ready(Ok(())))
    }

    fn lock<'a>(&'a self, key: &'a str) -> StoreFuture<'a, StoreLock> {
        let mutex = Arc::clone(lock(&self.locks).entry(key.into()).or_default());
        Box::pin(async { Ok(Box::new(mutex.lock_owned().await) as StoreLock) })
    }
}
