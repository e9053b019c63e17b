//! The sessions that this replica has pinned in Redis, so that no replica evicts them.
//!
//! `touch` sets a pin. Releases are batched, so a request still costs one round trip.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use mcp_fn_core::util::lock;
use mcp_fn_http::ActivityProbes;

#[derive(Default)]
pub(crate) struct Pins {
    pub probes: ActivityProbes,
    /// The sequence number of each session's latest pin.
    sequences: Mutex<HashMap<String, u64>>,
    next_sequence: AtomicU64,
}

impl Pins {
    pub(crate) fn allocate_sequence(&self) -> u64 {
        self.next_sequence.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn insert(&self, id: &str, sequence: u64) {
        let mut sequences = lock(&self.sequences);
        let latest = sequences.entry(id.into()).or_default();
        *latest = sequence.max(*latest);
    }

    /// Removes the pins of idle sessions, and formats them as a script argument. If that never
    /// reaches Redis, the pins expire with their lease.
    pub(crate) fn take_releases(&self) -> String {
        let mut sequences = lock(&self.sequences);
        let idle = sequences.extract_if(|id, _| !self.probes.is_active(id));
        idle.map(|(id, sequence)| format_pin(&id, sequence)).collect()
    }

    /// Formats all pins as a script argument.
    pub(crate) fn format_all(&self) -> String {
        lock(&self.sequences).iter().map(|(id, &sequence)| format_pin(id, sequence)).collect()
    }
}

fn format_pin(id: &str, sequence: u64) -> String {
    format!("{id} {sequence} ")
}
