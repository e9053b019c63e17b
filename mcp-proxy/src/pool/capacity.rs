//! Enforces `max_connections`, by evicting idle connections.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::{Pool, State};
use crate::error::ConnectError;
use crate::owner::Owner;
use crate::sync::lock;

/// How long a request waits for a connection to become idle.
const CAPACITY_TIMEOUT: Duration = Duration::from_secs(10);
const CAPACITY_POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Pool {
    /// Returns the permit for a new connection of `owner`.
    pub(super) async fn acquire_permit(
        &self,
        owner: Option<&Owner>,
    ) -> Result<OwnedSemaphorePermit, ConnectError> {
        let exhausted = ConnectError::Exhausted(self.settings.max_connections);
        let deadline = Instant::now() + CAPACITY_TIMEOUT;
        while !self.try_make_capacity(owner) {
            if Instant::now() >= deadline {
                return Err(exhausted);
            }
            tokio::time::sleep(CAPACITY_POLL_INTERVAL).await;
        }
        // An evicted connection keeps its permit until its process has exited.
        let permit = timeout(CAPACITY_TIMEOUT, Arc::clone(&self.permits).acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or(exhausted)
    }

    /// Admits the slot of `owner`, after an eviction if that is needed. False if none is possible.
    fn try_make_capacity(&self, owner: Option<&Owner>) -> bool {
        let mut state = lock(&self.state);
        // It holds a permit, and has no slot through which it could be evicted.
        if let Some(spare) = state.spare.take() {
            spare.retire();
        }
        let limit = self.settings.max_connections;
        let mut counts = HashMap::<_, usize>::new();
        for slot in state.slots.values().filter(|slot| slot.is_occupied()) {
            *counts.entry(slot.identity_key.clone()).or_default() += 1;
        }
        let identity_key = owner.and_then(|owner| state.slots.get(owner)?.identity_key.clone());
        // One identity can open many sessions, and must leave capacity for the others.
        let is_over_share = identity_key.is_some()
            && counts.get(&identity_key).is_some_and(|&count| count >= limit.div_ceil(2));
        if is_over_share || counts.values().sum::<usize>() >= limit {
            let only_identity = identity_key.as_ref().filter(|_| is_over_share);
            if !self.evict_idle_connection(&mut state, &counts, only_identity) {
                return false;
            }
        }
        if let Some(slot) = owner.and_then(|owner| state.slots.get_mut(owner)) {
            slot.is_admitted = true;
        }
        true
    }

    /// Evicts from the identity with the most connections: first those whose client is not
    /// listening, and among these the least recently used.
    fn evict_idle_connection(
        &self,
        state: &mut State,
        counts: &HashMap<Option<String>, usize>,
        only_identity: Option<&String>,
    ) -> bool {
        let slots = state.slots.values_mut();
        let candidates = slots.filter_map(|slot| {
            let connection = slot.connection.as_ref()?;
            let idle_start = connection.get_idle_start()?;
            let is_protected = only_identity
                .is_some_and(|key| slot.identity_key.as_ref() != Some(key))
                || self.has_active_subscription(connection);
            let count = counts.get(&slot.identity_key).copied();
            let rank = (Reverse(count), self.is_owner_listening(connection), idle_start);
            (!is_protected).then_some((rank, slot))
        });
        let victim = candidates.min_by_key(|(rank, _)| *rank);
        victim.and_then(|(_, slot)| slot.connection.take()).map(|victim| victim.retire()).is_some()
    }
}
