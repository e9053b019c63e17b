//! Lets a store query which sessions are active in this process, and so must not be evicted.

use std::fmt;
use std::sync::Mutex;

use mcp_fn_core::util::lock;

/// Returns whether the session with this id has a request, a call or an open stream in this
/// process. It does not block, and does not call the store.
pub type ActivityProbe = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// The probes of the endpoints that share one [`SessionStore`](super::SessionStore).
#[derive(Default)]
pub struct ActivityProbes(Mutex<Vec<ActivityProbe>>);

impl ActivityProbes {
    /// Adds an endpoint's probe.
    pub fn register(&self, probe: ActivityProbe) {
        lock(&self.0).push(probe);
    }

    /// Whether any probe reports the session `id` as active.
    pub fn is_active(&self, id: &str) -> bool {
        lock(&self.0).iter().any(|probe| probe(id))
    }
}

impl fmt::Debug for ActivityProbes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("ActivityProbes").finish_non_exhaustive()
    }
}
