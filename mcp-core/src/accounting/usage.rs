//! The data behind a budget: what each caller holds, who waits, and which charge is evicted next.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::time::Instant;

use tokio::sync::oneshot;

use super::Charge;
use super::caller::{CallerId, CallerMap};
use super::waiters::WaiterQueue;

pub(super) type EvictionCallback = Box<dyn FnOnce() + Send>;

/// Orders one caller's evictable charges. The smallest key is evicted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EvictionKey {
    activity: Activity,
    sequence_number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    IdleFrom(Instant),
    Active,
}

impl EvictionKey {
    fn is_idle(self, now: Instant) -> bool {
        self.activity <= Activity::IdleFrom(now)
    }
}

pub(super) struct Evictable {
    pub amount: usize,
    pub callback: EvictionCallback,
}

pub(super) struct UsageTable {
    limit: usize,
    /// Capacity above `limit`, for callers that hold at most `reserve_share`.
    reserve: usize,
    reserve_share: usize,
    total: usize,
    held: CallerMap<usize>,
    evictable: BTreeMap<CallerId, BTreeMap<EvictionKey, Evictable>>,
    next_sequence_number: u64,
    pub waiters: WaiterQueue<oneshot::Sender<Charge>>,
}

impl UsageTable {
    pub(super) fn new(limit: usize) -> Self {
        // The minimums give a second caller a few permits under a small limit. Neither exceeds
        // `limit`, so a lone caller never gets more than that.
        let reserve = (limit / 8).max(limit.min(4));
        Self {
            limit,
            reserve,
            reserve_share: (reserve / 8).max(reserve.min(2)),
            total: 0,
            held: CallerMap::default(),
            evictable: BTreeMap::new(),
            next_sequence_number: 0,
            waiters: WaiterQueue::new(),
        }
    }

    pub(super) fn total(&self) -> usize {
        self.total
    }

    pub(super) fn get_held(&self, caller: CallerId) -> usize {
        self.held.get(&caller).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, caller: CallerId, amount: usize) {
        if amount > 0 {
            self.total += amount;
            let held = self.held.entry(caller).or_default();
            *held += amount;
            self.waiters.set_held(caller, *held);
        }
    }

    pub(super) fn subtract(&mut self, caller: CallerId, amount: usize) {
        self.total -= amount;
        if let Entry::Occupied(mut held) = self.held.entry(caller) {
            *held.get_mut() -= amount;
            self.waiters.set_held(caller, *held.get());
            if *held.get() == 0 {
                held.remove();
            }
        }
    }

    /// Removes the next waiter, if one more unit fits for its caller.
    pub(super) fn take_next_waiter(&mut self) -> Option<(CallerId, oneshot::Sender<Charge>)> {
        let (caller, id) = self.waiters.get_first().filter(|&(caller, _)| self.fits(caller, 1))?;
        Some((caller, self.waiters.remove(caller, id)?))
    }

    /// Whether `amount` more fits with no eviction.
    pub(super) fn fits(&self, caller: CallerId, amount: usize) -> bool {
        self.fits_limit(amount) || self.fits_beside(self.total, caller, amount)
    }

    pub(super) fn fits_limit(&self, amount: usize) -> bool {
        self.total.saturating_add(amount) <= self.limit
    }

    /// Whether `amount` more fits if the largest holder is not counted. False unless that holder
    /// has more than `caller` would.
    pub(super) fn fits_without_largest_holder(&self, caller: CallerId, amount: usize) -> bool {
        let largest = self.held.values().copied().max().unwrap_or(0);
        largest > self.get_held(caller).saturating_add(amount)
            && self.fits_beside(self.total - largest, caller, amount)
    }

    /// Whether `amount` more than `total` is within the limit, or within the reserve.
    fn fits_beside(&self, total: usize, caller: CallerId, amount: usize) -> bool {
        let is_small_holder = self.get_held(caller).saturating_add(amount) <= self.reserve_share;
        let reserve = if is_small_holder { self.reserve } else { 0 };
        total.saturating_add(amount) <= self.limit.saturating_add(reserve)
    }

    /// Evicts idle charges until `amount` more fits within the limit. That amount already counts
    /// as held by `requester`.
    pub(super) fn evict_idle(
        &mut self,
        requester: Option<CallerId>,
        amount: usize,
        evicted: &mut Vec<Evictable>,
    ) {
        while !self.fits_limit(amount) && amount <= self.limit {
            let now = Instant::now();
            let holder = self.find_largest_holder(|caller, held, key, _| {
                key.is_idle(now)
                    .then(|| if Some(caller) == requester { held + amount } else { held })
            });
            let Some(holder) = holder else { return };
            evicted.extend(self.evict_first(holder));
        }
    }

    /// Frees `amount` from callers that hold more than `caller` would with it, and returns whether
    /// that succeeded.
    pub(super) fn evict_larger_holders(
        &mut self,
        caller: CallerId,
        amount: usize,
        evicted: &mut Vec<Evictable>,
    ) -> bool {
        let held_afterwards = self.get_held(caller).saturating_add(amount);
        let total_before = self.total;
        while !self.fits(caller, amount) && total_before - self.total < amount {
            let holder =
                self.find_largest_holder(|_, held, _, _| (held > held_afterwards).then_some(held));
            let Some(holder) = holder else { return false };
            evicted.extend(self.evict_first(holder));
        }
        true
    }

    /// Evicts until `amount` more stays within twice the limit.
    ///
    /// A holder's rank excludes the charge that it would lose. So holders of many charges come
    /// first, and then the charge with the least recent activity, whatever its size.
    pub(super) fn evict_overdraft(&mut self, amount: usize, evicted: &mut Vec<Evictable>) {
        while self.is_overdrawn(amount) {
            let holder = self.find_largest_holder(|_, held, _, first_amount| {
                (held >= amount).then(|| held - first_amount)
            });
            let Some(holder) = holder else { return };
            evicted.extend(self.evict_first(holder));
        }
    }

    /// Whether `amount` more exceeds twice the limit. A charge counts as at most half of the limit,
    /// so that four of any size fit.
    fn is_overdrawn(&self, amount: usize) -> bool {
        let max_total = self.limit.saturating_mul(2);
        let max_amount = self.limit.div_ceil(2);
        let total = self.total.saturating_add(amount.min(max_amount));
        let charges = self.evictable.values().flat_map(BTreeMap::values);
        let excess = charges.map(|charge| charge.amount.saturating_sub(max_amount));
        total > max_total && total - excess.sum::<usize>() > max_total
    }

    /// The caller with the greatest `get_weight(caller, held, first_key, first_amount)`, which is
    /// `None` for one that is not eligible. The smallest key breaks a tie.
    fn find_largest_holder(
        &self,
        get_weight: impl Fn(CallerId, usize, EvictionKey, usize) -> Option<usize>,
    ) -> Option<CallerId> {
        let candidates = self.evictable.iter().filter_map(|(&caller, charges)| {
            let (&key, charge) = charges.first_key_value()?;
            let weight = get_weight(caller, self.get_held(caller), key, charge.amount)?;
            Some((weight, Reverse(key), caller))
        });
        candidates.max().map(|(.., caller)| caller)
    }

    pub(super) fn evict_first(&mut self, caller: CallerId) -> Option<Evictable> {
        let (&key, _) = self.evictable.get(&caller)?.first_key_value()?;
        let charge = self.remove_evictable(caller, key)?;
        self.subtract(caller, charge.amount);
        Some(charge)
    }

    pub(super) fn insert_evictable(
        &mut self,
        caller: CallerId,
        activity: Activity,
        charge: Evictable,
    ) -> EvictionKey {
        let key = EvictionKey { activity, sequence_number: self.next_sequence_number };
        self.next_sequence_number += 1;
        self.evictable.entry(caller).or_default().insert(key, charge);
        key
    }

    /// `None` if the charge has been evicted.
    pub(super) fn get_evictable(
        &mut self,
        caller: CallerId,
        key: EvictionKey,
    ) -> Option<&mut Evictable> {
        self.evictable.get_mut(&caller)?.get_mut(&key)
    }

    /// `None` if the charge has been evicted.
    pub(super) fn remove_evictable(
        &mut self,
        caller: CallerId,
        key: EvictionKey,
    ) -> Option<Evictable> {
        let charges = self.evictable.get_mut(&caller)?;
        let charge = charges.remove(&key);
        if charges.is_empty() {
            self.evictable.remove(&caller);
        }
        charge
    }
}
