//! This replica's recent writes, which it replays after Redis may have lost them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Above this size the oldest final entries are evicted. Those of running tasks are always
/// retained.
const MAX_BYTES: usize = 64 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum JournalKey {
    Task(Arc<str>),
    Session(Arc<str>),
}

#[derive(Clone)]
pub(crate) enum JournalValue {
    Running(Arc<str>),
    Ended(Arc<str>),
    Deleted,
}

impl JournalValue {
    fn count_bytes(&self) -> usize {
        match self {
            Self::Running(_) => 0,
            Self::Ended(record) => record.len() + ENTRY_OVERHEAD_BYTES,
            Self::Deleted => ENTRY_OVERHEAD_BYTES,
        }
    }
}

struct Entry {
    value: JournalValue,
    written_at: Instant,
    lifetime: Duration,
    sequence: u64,
}

impl Entry {
    fn get_remaining_lifetime(&self) -> Option<Duration> {
        self.lifetime.checked_sub(self.written_at.elapsed())
    }
}

#[derive(Default)]
pub(crate) struct Journal {
    entries: HashMap<JournalKey, Entry>,
    /// The entries that are not of running tasks, by sequence number.
    final_keys: BTreeMap<u64, JournalKey>,
    total_bytes: usize,
    last_sequence: u64,
}

impl Journal {
    /// An entry's value and its remaining lifetime.
    pub(crate) fn get(&self, key: &JournalKey) -> Option<(JournalValue, Duration)> {
        let entry = self.entries.get(key)?;
        Some((entry.value.clone(), entry.get_remaining_lifetime()?))
    }

    pub(crate) fn list_keys(&self) -> Vec<JournalKey> {
        self.entries.keys().cloned().collect()
    }

    pub(crate) fn insert(&mut self, key: JournalKey, value: JournalValue, lifetime: Duration) {
        self.remove(&key);
        self.last_sequence += 1;
        let sequence = self.last_sequence;
        if !matches!(value, JournalValue::Running(_)) {
            self.final_keys.insert(sequence, key.clone());
        }
        self.total_bytes += value.count_bytes();
        self.entries.insert(key, Entry { value, written_at: Instant::now(), lifetime, sequence });
        while self.total_bytes > MAX_BYTES
            && let Some((_, oldest_key)) = self.final_keys.pop_first()
        {
            self.remove(&oldest_key);
        }
    }

    pub(crate) fn remove(&mut self, key: &JournalKey) {
        if let Some(entry) = self.entries.remove(key) {
            self.final_keys.remove(&entry.sequence);
            self.total_bytes -= entry.value.count_bytes();
        }
    }

    pub(crate) fn remove_expired(&mut self) {
        let entries = self.entries.iter();
        let expired = entries.filter(|(_, entry)| entry.get_remaining_lifetime().is_none());
        for key in expired.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.remove(&key);
        }
    }
}
