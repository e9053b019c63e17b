//! Admission: which requests run, which wait, and which are rejected before they start.

use crate::accounting::{Budget, CallerId, Charge};
use crate::limits::Limits;
use crate::protocol::RpcError;

/// The limit on nested and forwarded calls together.
const MAX_DEPENDENT_CALLS: usize = 65_536;
/// A request below this fraction of its memory budget, 1 KiB by default, is not charged for memory.
/// The limits on the count of requests bound those, and most calls are spared a charge.
const NEGLIGIBLE_SHARE_DIVISOR: usize = 262_144;

/// The requests that share a [`ConcurrencyLimiter`].
#[derive(Clone, Copy)]
pub(crate) enum RequestClass {
    /// Requests that run a handler.
    Call,
    /// Pings, lists and task polls, which must be served while calls are at their limit.
    Control,
    /// `subscriptions/listen` requests, which stay open.
    Subscription,
    /// Calls that an admitted call waits for. Queuing them behind such calls would deadlock.
    Dependent,
}

pub(crate) struct ConcurrencyLimiter {
    pub running: Budget,
    queued: Budget,
    pub memory: Budget,
}

/// The permit or queue slot of a new call.
pub(crate) enum Admitted {
    Running(Charge),
    Queued(Charge),
}

/// The charges of an admitted request.
pub(crate) struct Admission {
    pub class: RequestClass,
    pub admitted: Admitted,
    pub memory_estimate: usize,
    pub memory: Option<Charge>,
}

/// A limiter for each [`RequestClass`].
pub(crate) struct Limiters([ConcurrencyLimiter; 4]);

impl Limiters {
    pub(crate) fn new(limits: &Limits) -> Self {
        let defaults = Limits::default();
        let held_bytes = limits.held_bytes.max(limits.message_bytes);
        let secondary_bytes = (held_bytes / 4).max(limits.message_bytes);
        Self([
            ConcurrencyLimiter {
                running: Budget::new("running_calls", limits.running_calls),
                queued: Budget::new("waiting_calls", limits.waiting_calls),
                memory: Budget::new("held_bytes", held_bytes),
            },
            ConcurrencyLimiter {
                running: Budget::new("running control requests", defaults.running_calls),
                queued: Budget::new("waiting control requests", defaults.waiting_calls),
                memory: Budget::new("held_bytes / 4", secondary_bytes),
            },
            ConcurrencyLimiter {
                running: Budget::new("listeners", limits.listeners),
                queued: Budget::new("listeners", 0),
                memory: Budget::new("held_bytes / 4", held_bytes / 4),
            },
            ConcurrencyLimiter {
                running: Budget::new("nested calls", MAX_DEPENDENT_CALLS),
                queued: Budget::new("nested calls", 0),
                memory: Budget::new("held_bytes", held_bytes),
            },
        ])
    }

    pub(crate) fn get(&self, class: RequestClass) -> &ConcurrencyLimiter {
        &self.0[class as usize]
    }

    /// Charges a request for `memory_estimate` bytes and for a permit or a queue slot.
    pub(crate) fn admit(
        &self,
        class: RequestClass,
        caller: CallerId,
        memory_estimate: usize,
    ) -> Result<Admission, RpcError> {
        let ConcurrencyLimiter { running, queued, memory } = self.get(class);
        // One request within the message limits always fits an empty budget.
        let memory_estimate = memory_estimate.min(memory.limit());
        let is_negligible = memory_estimate <= memory.limit() / NEGLIGIBLE_SHARE_DIVISOR;
        let memory =
            (!is_negligible).then(|| memory.try_charge(caller, memory_estimate)).transpose()?;
        let admitted = match running.try_charge(caller, 1) {
            Ok(permit) => Admitted::Running(permit),
            Err(exhausted) if queued.limit() == 0 => return Err(exhausted.into()),
            Err(_) => Admitted::Queued(queued.try_charge(caller, 1)?),
        };
        Ok(Admission { class, admitted, memory_estimate, memory })
    }
}
