//! The in-memory backend of a single-process server.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Backend, Listener, StoreFuture, Unavailable};
use crate::util::{self, lock};

/// The maximum number of consumed nonces on record. At the limit, request states are rejected until
/// entries expire.
const MAX_CONSUMED_NONCES: usize = 250_000;

/// Keeps shared state in memory. This is the default.
pub struct MemoryBackend {
    replica: String,
    shared: Arc<SharedState>,
}

struct SharedState {
    signing_key: [u8; 32],
    /// The prefix of each nonce. It invalidates the nonces of an earlier process, whose use is not
    /// recorded here.
    generation: String,
    consumed_nonces: Mutex<ExpiringMap<()>>,
    /// The task records, by task id.
    tasks: Mutex<ExpiringMap<StoredTask>>,
    /// The listeners of each running replica.
    replicas: Mutex<HashMap<String, Listeners>>,
}

struct StoredTask {
    record: String,
    has_ended: bool,
}

type Listeners = Vec<(&'static str, Arc<Listener>)>;

impl MemoryBackend {
    /// Creates an empty backend with a random signing key.
    pub fn new() -> Self {
        Self::register_replica(Arc::new(SharedState {
            signing_key: util::generate_random_bytes(),
            generation: util::generate_random_id(),
            consumed_nonces: Mutex::default(),
            tasks: Mutex::default(),
            replicas: Mutex::default(),
        }))
    }

    /// Creates another replica with the same shared state, for testing several in one process.
    pub fn sibling(&self) -> Self {
        Self::register_replica(Arc::clone(&self.shared))
    }

    fn register_replica(shared: Arc<SharedState>) -> Self {
        let replica = util::generate_random_id();
        lock(&shared.replicas).insert(replica.clone(), Vec::new());
        Self { replica, shared }
    }
}

impl Default for MemoryBackend {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryBackend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("MemoryBackend").field("replica", &self.replica).finish_non_exhaustive()
    }
}

impl Drop for MemoryBackend {
    fn drop(&mut self) {
        let _listeners = lock(&self.shared.replicas).remove(&self.replica);
    }
}

impl Backend for MemoryBackend {
    fn replica(&self) -> &str {
        &self.replica
    }

    fn sealing_key(&self) -> [u8; 32] {
        self.shared.signing_key
    }

    fn nonce(&self) -> Result<String, Unavailable> {
        Ok(self.shared.generation.clone() + &util::generate_random_id())
    }

    fn spend<'a>(&'a self, nonce: &'a str, lifetime: Duration) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut consumed_nonces = lock(&self.shared.consumed_nonces);
            if !nonce.starts_with(&self.shared.generation) || consumed_nonces.get(nonce).is_some() {
                return Ok(false);
            }
            if consumed_nonces.values.len() >= MAX_CONSUMED_NONCES {
                return Err(Unavailable(format!(
                    "{MAX_CONSUMED_NONCES} request states were consumed within {lifetime:?}"
                )));
            }
            consumed_nonces.insert(nonce, (), lifetime);
            Ok(true)
        })
    }

    fn save_task<'a>(
        &'a self,
        id: &'a str,
        record: &'a str,
        has_ended: bool,
        lifetime: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut tasks = lock(&self.shared.tasks);
            if let Some(StoredTask { has_ended: true, .. }) = tasks.get(id) {
                return Ok(false);
            }
            tasks.insert(id, StoredTask { record: record.into(), has_ended }, lifetime);
            Ok(true)
        })
    }

    fn load_task<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<String>> {
        Box::pin(
            async move { Ok(lock(&self.shared.tasks).get(id).map(|task| task.record.clone())) },
        )
    }

    fn remove_task<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        lock(&self.shared.tasks).remove(id);
        Box::pin(async { Ok(()) })
    }

    fn is_alive<'a>(&'a self, replica: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move { Ok(lock(&self.shared.replicas).contains_key(replica)) })
    }

    fn publish(&self, recipient: Option<&str>, topic: &'static str, message: String) {
        let is_recipient = |name: &str| {
            name != self.replica && recipient.is_none_or(|recipient| recipient == name)
        };
        let replicas = lock(&self.shared.replicas);
        let listeners = replicas
            .iter()
            .filter(|(name, _)| is_recipient(name))
            .flat_map(|(_, listeners)| listeners);
        let listeners: Vec<_> = listeners.filter(|(name, _)| *name == topic).cloned().collect();
        drop(replicas);
        for (_, listener) in &listeners {
            listener(&message);
        }
    }

    fn listen(&self, topic: &'static str, listener: Listener) {
        let mut replicas = lock(&self.shared.replicas);
        replicas.entry(self.replica.clone()).or_default().push((topic, Arc::new(listener)));
    }
}

/// A map whose entries have deadlines. Expired entries are removed on lookup and insertion.
struct ExpiringMap<T> {
    values: HashMap<Arc<str>, (Instant, T)>,
    deadlines: BTreeSet<(Instant, Arc<str>)>,
}

impl<T> Default for ExpiringMap<T> {
    fn default() -> Self {
        Self { values: HashMap::new(), deadlines: BTreeSet::new() }
    }
}

impl<T> ExpiringMap<T> {
    fn remove_expired(&mut self) {
        let now = Instant::now();
        while self.deadlines.first().is_some_and(|(deadline, _)| *deadline <= now) {
            if let Some((_, key)) = self.deadlines.pop_first() {
                self.values.remove(&key);
            }
        }
    }

    fn get(&mut self, key: &str) -> Option<&T> {
        self.remove_expired();
        self.values.get(key).map(|(_, value)| value)
    }

    fn remove(&mut self, key: &str) {
        if let Some((key, (deadline, _))) = self.values.remove_entry(key) {
            self.deadlines.remove(&(deadline, key));
        }
    }

    fn insert(&mut self, key: &str, value: T, lifetime: Duration) {
        self.remove_expired();
        let key = Arc::<str>::from(key);
        let deadline = Instant::now() + lifetime;
        if let Some((previous_deadline, _)) =
            self.values.insert(Arc::clone(&key), (deadline, value))
        {
            self.deadlines.remove(&(previous_deadline, Arc::clone(&key)));
        }
        self.deadlines.insert((deadline, key));
    }
}
