//! The sessions of the memory store, and their eviction.
//!
//! A request only marks its session as used. Which sessions are idle is determined at a limit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use mcp_fn_core::accounting::{CallerId, Charge, Exhausted};
use mcp_fn_core::json;
use serde::Deserialize;

use super::events::EventBuffer;
use super::pool::Pool;
use crate::limits::SessionLimits;
use crate::store::{ActivityProbes, Event, StoredSession};

/// A sweep for expired sessions reads them all, so it runs at most once in this interval.
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Table {
    rows: HashMap<Arc<str>, Row>,
    count_pool: Pool,
    byte_pool: Pool,
    /// The sessions that are not eviction candidates: active, or used since the last check.
    recently_used: HashSet<Arc<str>>,
    /// The candidates that are anonymous and have made no call, by sequence number.
    unused: BTreeMap<u64, Arc<str>>,
    pub events: EventBuffer,
    last_sequence: u64,
    last_sweep: Instant,
}

struct Row {
    id: Arc<str>,
    stored: StoredSession,
    expires_at: Instant,
    /// Orders sessions by their last use.
    sequence: u64,
    is_candidate: bool,
    /// Anonymous, with no call yet.
    is_unused: bool,
    count_charge: Charge,
    byte_charge: Charge,
}

impl Table {
    pub(super) fn new(limits: &SessionLimits) -> Self {
        Self {
            rows: HashMap::new(),
            count_pool: Pool::new("sessions.count", limits.count),
            byte_pool: Pool::new("sessions.memory_bytes", limits.memory_bytes),
            recently_used: HashSet::new(),
            unused: BTreeMap::new(),
            events: EventBuffer::new(limits),
            last_sequence: 0,
            last_sweep: Instant::now(),
        }
    }

    pub(super) fn get_session(&self, id: &str) -> Option<&StoredSession> {
        self.get_row(id).map(|row| &row.stored)
    }

    pub(super) fn list_ids(&self) -> impl Iterator<Item = &str> {
        let now = Instant::now();
        self.rows.values().filter(move |row| row.expires_at > now).map(|row| &*row.id)
    }

    pub(super) fn insert(
        &mut self,
        id: &str,
        record: &str,
        limits: &SessionLimits,
        probes: &ActivityProbes,
    ) -> Result<(), Exhausted> {
        self.remove(id);
        let owner = parse_owner(record);
        let caller = CallerId::from_key(owner.as_deref().ok_or(id));
        self.evict_for(caller, 1, record.len(), |id| probes.is_active(id));
        let count_charge = self.count_pool.try_charge(caller, 1)?;
        let byte_charge = match self.byte_pool.try_charge(caller, record.len()) {
            Ok(charge) => charge,
            Err(exhausted) => {
                self.count_pool.release(count_charge);
                return Err(exhausted);
            }
        };
        self.last_sequence += 1;
        let row = Row {
            id: id.into(),
            stored: StoredSession { record: record.into(), last_used: SystemTime::now() },
            expires_at: Instant::now() + limits.idle_timeout,
            sequence: self.last_sequence,
            is_candidate: false,
            is_unused: owner.is_none(),
            count_charge,
            byte_charge,
        };
        self.recently_used.insert(Arc::clone(&row.id));
        self.rows.insert(Arc::clone(&row.id), row);
        Ok(())
    }

    pub(super) fn touch(
        &mut self,
        id: &str,
        is_call: bool,
        limits: &SessionLimits,
    ) -> Option<StoredSession> {
        let now = Instant::now();
        let row = self.rows.get_mut(id).filter(|row| row.expires_at > now)?;
        if row.is_candidate {
            self.withdraw_candidate(id);
            return self.touch(id, is_call, limits);
        }
        self.last_sequence += 1;
        row.sequence = self.last_sequence;
        row.expires_at = now + limits.idle_timeout;
        row.is_unused &= !is_call;
        row.stored.last_used = SystemTime::now();
        Some(row.stored.clone())
    }

    /// Replaces the record with `new` if it equals `old`, and returns whether it did.
    pub(super) fn replace_record(
        &mut self,
        id: &str,
        old: &str,
        new: &str,
        probes: &ActivityProbes,
    ) -> Result<bool, Exhausted> {
        let Some(row) = self.get_row(id).filter(|row| *row.stored.record == *old) else {
            return Ok(false);
        };
        if new.len() > old.len() {
            let caller = row.byte_charge.caller();
            self.withdraw_candidate(id);
            let is_active = |other_id: &str| other_id == id || probes.is_active(other_id);
            self.evict_for(caller, 0, new.len() - old.len(), is_active);
        }
        let Some(row) = self.rows.get_mut(id) else { return Ok(false) };
        self.byte_pool.try_resize(&mut row.byte_charge, new.len())?;
        row.stored.record = new.into();
        Ok(true)
    }

    /// As [`EventBuffer::append`], if the session exists.
    pub(super) fn append_event(
        &mut self,
        id: &str,
        event: &Event,
        limits: &SessionLimits,
    ) -> Option<u64> {
        let row = self.get_row(id)?;
        let id = Arc::clone(&row.id);
        self.events.append(&id, row.count_charge.caller(), event, limits)
    }

    pub(super) fn remove(&mut self, id: &str) {
        self.withdraw_candidate(id);
        let Some(row) = self.rows.remove(id) else { return };
        self.recently_used.remove(id);
        self.count_pool.release(row.count_charge);
        self.byte_pool.release(row.byte_charge);
        self.events.remove_session(id);
    }

    fn get_row(&self, id: &str) -> Option<&Row> {
        self.rows.get(id).filter(|row| row.expires_at > Instant::now())
    }

    fn remove_expired(&mut self) {
        let now = Instant::now();
        if now < self.last_sweep + SWEEP_INTERVAL {
            return;
        }
        self.last_sweep = now;
        let expired = self.rows.values().filter(|row| row.expires_at <= now);
        for id in expired.map(|row| Arc::clone(&row.id)).collect::<Vec<_>>() {
            self.remove(&id);
        }
    }

    /// Evicts idle sessions until `count` sessions and `bytes` more fit, or `caller` may evict none.
    fn evict_for(
        &mut self,
        caller: CallerId,
        count: usize,
        bytes: usize,
        is_active: impl Fn(&str) -> bool,
    ) {
        self.remove_expired();
        if self.find_full_pool(count, bytes).is_none() {
            return;
        }
        self.collect_candidates(is_active);
        while let Some(pool) = self.find_full_pool(count, bytes)
            && let Some(victim) = self.select_victim(pool, caller)
        {
            self.remove(&victim);
        }
    }

    fn find_full_pool(&self, count: usize, bytes: usize) -> Option<&Pool> {
        if count > 0 && self.count_pool.needs_eviction(count) {
            return Some(&self.count_pool);
        }
        self.byte_pool.needs_eviction(bytes).then_some(&self.byte_pool)
    }

    fn select_victim(&self, pool: &Pool, caller: CallerId) -> Option<Arc<str>> {
        // Unused sessions are evicted first only above an eighth of all. Otherwise, at the limit, each
        // `initialize` would evict the previous session before its first call.
        if pool.get_held_amount(caller) == 0 && self.unused.len() > self.rows.len() / 8 {
            return self.unused.values().next().cloned();
        }
        pool.select_victim(caller, 0)
    }

    fn collect_candidates(&mut self, is_active: impl Fn(&str) -> bool) {
        for id in self.recently_used.extract_if(|id| !is_active(id)) {
            let Some(row) = self.rows.get_mut(&id) else { continue };
            row.is_candidate = true;
            let caller = row.count_charge.caller();
            self.count_pool.insert_candidate(caller, row.sequence, &id);
            self.byte_pool.insert_candidate(caller, row.sequence, &id);
            if row.is_unused {
                self.unused.insert(row.sequence, id);
            }
        }
    }

    fn withdraw_candidate(&mut self, id: &str) {
        let Some(row) = self.rows.get_mut(id).filter(|row| row.is_candidate) else { return };
        row.is_candidate = false;
        let caller = row.count_charge.caller();
        self.count_pool.remove_candidate(caller, row.sequence);
        self.byte_pool.remove_candidate(caller, row.sequence);
        self.unused.remove(&row.sequence);
        self.recently_used.insert(Arc::clone(&row.id));
    }
}

/// The `owner` of a stored record, of any format.
fn parse_owner(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct OwnerField {
        owner: Option<String>,
    }
    json::parse::<OwnerField>(text).ok()?.owner
}
