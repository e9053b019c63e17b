//! The limits of an endpoint and of its sessions.

use std::time::Duration;

const MIB: usize = 1024 * 1024;

/// The limits that HTTP adds to the server's own, which cover the size of bodies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpLimits {
    /// Open connections of the stand-alone server. 10,000, or fewer if the process's hard limit on
    /// file descriptors is too low.
    pub connections: usize,
    /// The stand-alone server's timeout for a request's headers, also between requests. 30 seconds.
    pub header_timeout: Duration,
    /// The timeout for receiving a request's body, and for a client that has stopped reading. 60
    /// seconds.
    pub body_timeout: Duration,
    /// The interval of keep-alive comments on an idle call or stream, for proxies. 15 seconds.
    pub keep_alive: Duration,
    /// The limits of sessions.
    pub sessions: SessionLimits,
}

impl Default for HttpLimits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            header_timeout: Duration::from_secs(30),
            body_timeout: Duration::from_secs(60),
            keep_alive: Duration::from_secs(15),
            sessions: SessionLimits::default(),
        }
    }
}

impl HttpLimits {
    /// Clamps each duration to a range in which a timer neither spins nor overflows.
    pub(crate) fn clamp_durations(&mut self) {
        let Self { header_timeout, body_timeout, keep_alive, sessions, .. } = self;
        for duration in [header_timeout, body_timeout, keep_alive, &mut sessions.idle_timeout] {
            *duration =
                (*duration).clamp(Duration::from_millis(10), Duration::from_secs(366 * 24 * 3600));
        }
    }
}

/// The limits of sessions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionLimits {
    /// The maximum session count. At the limit an idle session of the largest holder is evicted. If
    /// none is idle, a small reserve serves callers that hold few, and others are rejected. 10,000.
    pub count: usize,
    /// The time after which a session with no request, call or open stream expires. 1 hour.
    pub idle_timeout: Duration,
    /// The maximum size of one session's record, with its subscriptions and values. 256 KiB.
    pub record_bytes: usize,
    /// The maximum size of the events that one session retains for resumption. 4 MiB.
    pub event_bytes: usize,
    /// The maximum total size of all records. The memory store has two more budgets of this size:
    /// one for events up to `event_bytes`, and one for larger events. 32 MiB.
    pub memory_bytes: usize,
}

impl SessionLimits {
    /// How long a store retains an event that is larger than `event_bytes`.
    pub const OVERSIZED_EVENT_LIFETIME: Duration = Duration::from_secs(60);
}

impl Default for SessionLimits {
    fn default() -> Self {
        Self {
            count: 10_000,
            idle_timeout: Duration::from_secs(3600),
            record_bytes: MIB / 4,
            event_bytes: 4 * MIB,
            memory_bytes: 32 * MIB,
        }
    }
}
