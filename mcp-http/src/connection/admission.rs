//! The limits on connections, shared fairly between callers, and on their request heads.

use std::sync::Arc;
use std::time::Instant;

use mcp_fn_core::accounting::{Budget, CallerId, Charge, Exhausted};

use crate::close_signal::CloseSignal;
use crate::output::IDLE_DELAY;

/// A request head up to this size is not charged. The limit on connections bounds their total.
const MAX_UNCHARGED_HEAD_BYTES: usize = 16 * 1024;
/// The limit on all larger heads together, whether partial or complete.
const MAX_TOTAL_HEAD_BYTES: usize = 32 * 1024 * 1024;

/// When a connection may be closed to admit another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EvictionPolicy {
    /// It has been idle since this instant, and is evicted first.
    IdleSince(Instant),
    /// Closing it loses no work. It is evicted if its caller is the largest holder.
    LargestHolder,
    /// It carries a running call or a result.
    Never,
}

pub(crate) struct ConnectionBudget {
    budget: Budget,
    /// Charged to `unidentified`, since a head precedes authorization.
    head_budget: Budget,
    /// Holds the connections on which no request has been authorized yet.
    unidentified: CallerId,
    /// Holds the connections of all callers with no token. As separate callers they would hold one
    /// connection each, so none would ever be the largest holder.
    anonymous: CallerId,
}

impl ConnectionBudget {
    pub(crate) fn new(configured_limit: usize) -> Arc<Self> {
        Arc::new(Self {
            budget: Budget::new("connections", fit_descriptor_limit(configured_limit)),
            head_budget: Budget::new("request heads", MAX_TOTAL_HEAD_BYTES),
            unidentified: CallerId::unique(),
            anonymous: CallerId::unique(),
        })
    }

    pub(crate) fn get_limit(&self) -> usize {
        self.budget.limit()
    }

    /// Charges a connection that has just been accepted.
    pub(crate) fn admit(self: &Arc<Self>) -> Result<ConnectionPermit, Exhausted> {
        let mut permit = ConnectionPermit {
            connections: Arc::clone(self),
            charge: self
                .charge_or_replace(self.unidentified, &[self.unidentified, self.anonymous])?,
            head_charge: None,
            policy: EvictionPolicy::Never,
            close_signal: Arc::default(),
        };
        permit.set_policy(EvictionPolicy::IdleSince(Instant::now()));
        Ok(permit)
    }

    /// Evicts one idle connection, if there is one, although the limit has not been reached.
    pub(crate) fn evict_idle_connection(&self) {
        let excess = self.budget.limit().saturating_sub(self.budget.total()) + 1;
        drop(self.budget.try_charge(self.unidentified, excess));
    }

    /// Charges one connection. If it does not fit, it replaces the least recently used evictable
    /// connection of the first of `holders` that has one.
    fn charge_or_replace(
        &self,
        caller: CallerId,
        holders: &[CallerId],
    ) -> Result<Charge, Exhausted> {
        self.budget.try_charge(caller, 1).or_else(|exhausted| {
            let has_evicted = holders.iter().any(|&holder| self.budget.evict_oldest(holder));
            if has_evicted { Ok(self.budget.charge(caller, 1)) } else { Err(exhausted) }
        })
    }
}

/// One connection's charge.
pub(crate) struct ConnectionPermit {
    connections: Arc<ConnectionBudget>,
    charge: Charge,
    head_charge: Option<Charge>,
    policy: EvictionPolicy,
    close_signal: Arc<CloseSignal>,
}

impl ConnectionPermit {
    pub(crate) fn get_close_signal(&self) -> Arc<CloseSignal> {
        Arc::clone(&self.close_signal)
    }

    pub(crate) fn get_policy(&self) -> EvictionPolicy {
        self.policy
    }

    pub(crate) fn has_head_charge(&self) -> bool {
        self.head_charge.is_some()
    }

    /// Sets the size of the current request's head. At the limit, this evicts the connections whose
    /// heads have not grown for the longest time.
    pub(crate) fn charge_head(&mut self, byte_count: usize) {
        self.head_charge.take_if(|charge| charge.amount() != byte_count);
        if byte_count <= MAX_UNCHARGED_HEAD_BYTES || self.has_head_charge() {
            return;
        }
        let ConnectionBudget { head_budget, unidentified, .. } = &*self.connections;
        let mut charge = head_budget.charge_over_limit(*unidentified, byte_count);
        head_budget.evict_idle();
        let close_signal = self.get_close_signal();
        charge.on_eviction(move || close_signal.evict());
        charge.mark_idle_from(Instant::now());
        self.head_charge = Some(charge);
    }

    /// Whether more than half of the limit is in use.
    pub(crate) fn is_near_limit(&self) -> bool {
        let budget = &self.connections.budget;
        budget.total() > budget.limit() / 2
    }

    /// Moves the charge to a verified caller or, for `None`, to the anonymous callers.
    pub(crate) fn assign_caller(&mut self, caller: Option<CallerId>) -> Result<(), Exhausted> {
        let ConnectionBudget { budget, unidentified, anonymous, .. } = &*self.connections;
        if self.charge.caller() == caller.unwrap_or(*anonymous) {
            return Ok(());
        }
        // The old charge is released first, so that the connection does not count twice.
        self.charge = budget.charge(*unidentified, 0);
        self.policy = EvictionPolicy::Never;
        let charge = match caller {
            Some(caller) => budget.try_charge(caller, 1),
            None => self.connections.charge_or_replace(*anonymous, &[*anonymous]),
        };
        match charge {
            Ok(charge) => self.charge = charge,
            Err(exhausted) => {
                self.charge.grow(1);
                return Err(exhausted);
            }
        }
        Ok(())
    }

    pub(crate) fn set_policy(&mut self, policy: EvictionPolicy) {
        if policy == self.policy {
            return;
        }
        self.policy = policy;
        if policy == EvictionPolicy::Never {
            // A charge stays evictable once it is, so it is replaced.
            self.charge = self.connections.budget.charge(self.charge.caller(), 1);
            return;
        }
        let close_signal = self.get_close_signal();
        self.charge.on_eviction(move || close_signal.evict());
        match policy {
            EvictionPolicy::IdleSince(start) => self.charge.mark_idle_from(start + IDLE_DELAY),
            _ => self.charge.mark_active(),
        }
    }
}

/// Raises the soft limit on file descriptors as far as `connection_limit` needs and the hard limit
/// allows. Returns the connection limit that fits in the result.
#[cfg(unix)]
fn fit_descriptor_limit(connection_limit: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// Left to the application, and to evicted connections that have not closed yet.
    const RESERVED_DESCRIPTORS: u64 = 1024;

    // The budget's reserve is an eighth of its limit.
    let max_connections = (connection_limit as u64).saturating_add(connection_limit as u64 / 8);
    let required = max_connections.saturating_add(RESERVED_DESCRIPTORS);
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let Some(current) = current.filter(|&current| current < required) else {
        return connection_limit;
    };
    let raised = maximum.map_or(required, |maximum| maximum.min(required));
    let available = match setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }) {
        Ok(()) => raised,
        Err(_) => current,
    };
    if available == required {
        return connection_limit;
    }
    let reduced_limit = (available - RESERVED_DESCRIPTORS.min(available / 4)) / 9 * 8;
    usize::try_from(reduced_limit)
        .map_or(connection_limit, |reduced_limit| reduced_limit.min(connection_limit))
}

#[cfg(not(unix))]
fn fit_descriptor_limit(connection_limit: usize) -> usize {
    connection_limit
}
