//! A budget, with an index of the entries that can be evicted from it.
//!
//! [`Budget`]'s own eviction does not fit sessions: it lets a caller whose charges are all active
//! evict a smaller holder's idle ones, and it scans every holder, of which each anonymous session
//! is one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use mcp_fn_core::accounting::{Budget, CallerId, Charge, Exhausted};

/// The amount that a holder has, the sequence number of its oldest candidate, and the holder.
type Rank = (Reverse<usize>, u64, CallerId);

pub(super) struct Pool {
    budget: Budget,
    holders: HashMap<CallerId, Holder>,
    /// The holders that have a candidate, in eviction order.
    ranking: BTreeSet<Rank>,
}

#[derive(Default)]
struct Holder {
    held_amount: usize,
    /// The session id of each evictable entry, by its sequence number.
    candidates: BTreeMap<u64, Arc<str>>,
}

impl Holder {
    fn get_rank(&self, caller: CallerId) -> Option<Rank> {
        Some((Reverse(self.held_amount), *self.candidates.first_key_value()?.0, caller))
    }
}

impl Pool {
    pub(super) fn new(setting: &'static str, limit: usize) -> Self {
        let budget = Budget::new(setting, limit);
        Self { budget, holders: HashMap::new(), ranking: BTreeSet::new() }
    }

    /// Whether `amount` more exceeds the limit, and evictions could change that.
    pub(super) fn needs_eviction(&self, amount: usize) -> bool {
        amount <= self.budget.limit() && self.budget.total() + amount > self.budget.limit()
    }

    pub(super) fn get_held_amount(&self, caller: CallerId) -> usize {
        self.holders.get(&caller).map_or(0, |holder| holder.held_amount)
    }

    pub(super) fn try_charge(
        &mut self,
        caller: CallerId,
        amount: usize,
    ) -> Result<Charge, Exhausted> {
        let charge = self.budget.try_charge(caller, amount)?;
        self.update_holder(caller, |holder| holder.held_amount += amount);
        Ok(charge)
    }

    pub(super) fn try_resize(
        &mut self,
        charge: &mut Charge,
        new_amount: usize,
    ) -> Result<(), Exhausted> {
        let old_amount = charge.amount();
        if new_amount > old_amount {
            charge.try_grow(new_amount - old_amount)?;
        } else {
            charge.shrink(old_amount - new_amount);
        }
        self.update_holder(charge.caller(), |holder| {
            holder.held_amount = holder.held_amount - old_amount + new_amount;
        });
        Ok(())
    }

    pub(super) fn release(&mut self, charge: Charge) {
        self.update_holder(charge.caller(), |holder| holder.held_amount -= charge.amount());
    }

    pub(super) fn insert_candidate(&mut self, caller: CallerId, sequence: u64, id: &Arc<str>) {
        self.update_holder(caller, |holder| {
            holder.candidates.insert(sequence, Arc::clone(id));
        });
    }

    pub(super) fn remove_candidate(&mut self, caller: CallerId, sequence: u64) {
        self.update_holder(caller, |holder| {
            holder.candidates.remove(&sequence);
        });
    }

    /// The oldest candidate of the largest holder, if that holds over `margin` more than `caller`.
    /// Otherwise the oldest of `caller` itself.
    pub(super) fn select_victim(&self, caller: CallerId, margin: usize) -> Option<Arc<str>> {
        let &(Reverse(held_amount), _, largest) = self.ranking.first()?;
        let holder =
            if held_amount > self.get_held_amount(caller) + margin { largest } else { caller };
        self.holders.get(&holder)?.candidates.values().next().cloned()
    }

    fn update_holder(&mut self, caller: CallerId, change: impl FnOnce(&mut Holder)) {
        let holder = self.holders.entry(caller).or_default();
        if let Some(rank) = holder.get_rank(caller) {
            self.ranking.remove(&rank);
        }
        change(holder);
        self.ranking.extend(holder.get_rank(caller));
        if holder.held_amount == 0 && holder.candidates.is_empty() {
            self.holders.remove(&caller);
        }
    }
}
