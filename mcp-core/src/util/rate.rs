//! Rate limiting by the generic cell rate algorithm, whose state is one `Instant`.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub(crate) struct RateLimit {
    pub interval: Duration,
    pub burst: u32,
}

impl RateLimit {
    /// Acquires one permit, or returns the delay until one is available. `refill_time` is the
    /// instant at which the full `burst` is available again.
    pub(crate) fn try_acquire(self, refill_time: &mut Instant) -> Result<(), Duration> {
        let now = Instant::now();
        let refill_delay = refill_time.saturating_duration_since(now) + self.interval;
        match refill_delay.checked_sub(self.interval * self.burst).filter(|delay| !delay.is_zero())
        {
            Some(delay) => Err(delay),
            None => {
                *refill_time = now + refill_delay;
                Ok(())
            }
        }
    }
}
