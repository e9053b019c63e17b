//! The state of one owner's connection, with the backoff after its failures.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::connection::{Connection, Lease};
use crate::error::ConnectError;

const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// The delay after `failure_count` consecutive failures. The first is retried at once.
pub(crate) fn get_backoff(failure_count: u32) -> Duration {
    let Some(exponent) = failure_count.checked_sub(2) else { return Duration::ZERO };
    MIN_BACKOFF.saturating_mul(2u32.saturating_pow(exponent)).min(MAX_BACKOFF)
}

/// Holds the outcome of opening a connection, once there is one.
pub(super) type Opening = watch::Receiver<Option<Result<Lease, ConnectError>>>;

#[derive(Default)]
pub(super) struct Slot {
    pub connection: Option<Arc<Connection>>,
    pub opening: Option<Opening>,
    /// Whether the connection that is being opened counts against `max_connections` yet.
    pub is_admitted: bool,
    /// The key of the identity that the connection counts against.
    pub identity_key: Option<String>,
    failure_count: u32,
    retry_at: Option<Instant>,
}

impl Slot {
    /// Forgets the connection if it is retired or has ended. An unrequested end is a failure.
    pub(super) fn discard_unusable_connection(&mut self) {
        let is_unusable = |connection: &mut Arc<Connection>| {
            connection.is_retired() || connection.client.is_closed()
        };
        let Some(connection) = self.connection.take_if(is_unusable) else { return };
        if connection.has_served.load(Ordering::Relaxed) {
            self.reset_backoff();
        }
        if !connection.is_retired() {
            self.record_failure();
        }
    }

    pub(super) fn record_failure(&mut self) {
        self.failure_count = self.failure_count.saturating_add(1);
        self.retry_at = Some(Instant::now() + get_backoff(self.failure_count));
    }

    pub(super) fn reset_backoff(&mut self) {
        self.failure_count = 0;
        self.retry_at = None;
    }

    pub(super) fn get_remaining_backoff(&self) -> Duration {
        self.retry_at.map(|at| at.saturating_duration_since(Instant::now())).unwrap_or_default()
    }

    pub(super) fn is_occupied(&self) -> bool {
        self.connection.is_some() || self.is_admitted
    }

    /// Whether it holds nothing that a new slot would lack.
    pub(super) fn is_obsolete(&self) -> bool {
        self.connection.is_none()
            && self.opening.is_none()
            && self.retry_at.is_none_or(|at| at.elapsed() > MAX_BACKOFF)
    }
}
