//! The events that sessions retain for resumption.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use mcp_fn_core::accounting::{CallerId, Charge};

use super::pool::Pool;
use crate::limits::SessionLimits;
use crate::store::Event;

/// The bytes that an event occupies besides its message.
const EVENT_OVERHEAD_BYTES: usize = 320;

pub(super) struct EventBuffer {
    sessions: HashMap<Arc<str>, SessionEvents>,
    regular: Pool,
    /// Events over `event_bytes`. They have their own budget, so they displace no regular event
    /// of another session.
    oversized: Pool,
    last_sequence: u64,
}

#[derive(Default)]
struct SessionEvents {
    entries: VecDeque<Entry>,
    bytes: usize,
}

struct Entry {
    event: Event,
    sequence: u64,
    is_oversized: bool,
    charge: Charge,
}

impl EventBuffer {
    pub(super) fn new(limits: &SessionLimits) -> Self {
        let create_pool = || Pool::new("sessions.memory_bytes", limits.memory_bytes);
        Self {
            sessions: HashMap::new(),
            regular: create_pool(),
            oversized: create_pool(),
            last_sequence: 0,
        }
    }

    pub(super) fn read_stream(&self, id: &str, stream: &str, from: u64) -> Vec<Event> {
        let Some(session) = self.sessions.get(id) else { return Vec::new() };
        let events = session.entries.iter().map(|entry| &entry.event);
        events.filter(|event| event.stream == stream && event.number >= from).cloned().collect()
    }

    /// Adds `event`. If it is retained as oversized, this returns its sequence number.
    pub(super) fn append(
        &mut self,
        id: &Arc<str>,
        caller: CallerId,
        event: &Event,
        limits: &SessionLimits,
    ) -> Option<u64> {
        let bytes = event.message.len() + EVENT_OVERHEAD_BYTES;
        if bytes > limits.memory_bytes {
            self.reject_event(id, event);
            return None;
        }
        while self
            .sessions
            .get(id)
            .is_some_and(|session| session.bytes + bytes > limits.event_bytes)
        {
            self.evict_oldest(id);
        }
        let is_oversized = bytes > limits.event_bytes;
        let margin = if is_oversized { bytes } else { 0 };
        while self.get_pool(is_oversized).needs_eviction(bytes)
            && let Some(victim) = self.get_pool(is_oversized).select_victim(caller, margin)
        {
            self.evict_oldest(&victim);
        }
        let Ok(charge) = self.get_pool(is_oversized).try_charge(caller, bytes) else {
            self.reject_event(id, event);
            return None;
        };
        self.last_sequence += 1;
        let sequence = self.last_sequence;
        self.get_pool(is_oversized).insert_candidate(caller, sequence, id);
        let session = self.sessions.entry(Arc::clone(id)).or_default();
        session.entries.push_back(Entry { event: event.clone(), sequence, is_oversized, charge });
        session.bytes += bytes;
        is_oversized.then_some(sequence)
    }

    pub(super) fn remove_session(&mut self, id: &str) {
        self.remove_matching(id, |_| true);
    }

    pub(super) fn remove_event(&mut self, id: &str, sequence: u64) {
        self.remove_matching(id, |entry| entry.sequence == sequence);
    }

    /// A stream that lacks only its last event looks unfinished, and a client that resumed it would
    /// wait forever. With no events at all, it gets an error.
    fn reject_event(&mut self, id: &str, event: &Event) {
        if event.is_last {
            self.remove_matching(id, |entry| entry.event.stream == event.stream);
        }
    }

    fn remove_matching(&mut self, id: &str, is_match: impl Fn(&Entry) -> bool) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        let (removed, retained) = session.entries.drain(..).partition(is_match);
        session.entries = retained;
        for entry in removed {
            self.release_entry(id, entry);
        }
    }

    fn evict_oldest(&mut self, id: &str) {
        if let Some(entry) =
            self.sessions.get_mut(id).and_then(|session| session.entries.pop_front())
        {
            self.release_entry(id, entry);
        }
    }

    fn release_entry(&mut self, id: &str, entry: Entry) {
        if let Some(session) = self.sessions.get_mut(id) {
            session.bytes -= entry.charge.amount();
            if session.bytes == 0 {
                self.sessions.remove(id);
            }
        }
        let pool = self.get_pool(entry.is_oversized);
        pool.remove_candidate(entry.charge.caller(), entry.sequence);
        pool.release(entry.charge);
    }

    fn get_pool(&mut self, is_oversized: bool) -> &mut Pool {
        if is_oversized { &mut self.oversized } else { &mut self.regular }
    }
}
