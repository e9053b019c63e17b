//! A limit that callers share, and the guards that are charged against it.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::CallerId;
use super::usage::{Activity, Evictable, EvictionKey, UsageTable};
use crate::util::sync::{Mutex, lock};

/// A charge did not fit in its budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The server is busy: limit reached (`{setting}` = {limit}). Retry later.")]
pub struct Exhausted {
    setting: &'static str,
    limit: usize,
}

/// A limit on a count or on bytes, shared fairly between callers. Clones share it.
#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    setting: &'static str,
    limit: usize,
    usage: Mutex<UsageTable>,
}

impl Budget {
    /// A budget of `limit` units. Errors name `setting` as the way to change it.
    pub fn new(setting: &'static str, limit: usize) -> Self {
        Self(Arc::new(Shared { setting, limit, usage: Mutex::new(UsageTable::new(limit)) }))
    }

    /// The amount that a lone caller can hold.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// The sum of all charges.
    pub fn total(&self) -> usize {
        lock(&self.0.usage).total()
    }

    /// The error for work that this budget rejects.
    pub fn to_error(&self) -> Exhausted {
        Exhausted { setting: self.0.setting, limit: self.0.limit }
    }

    /// Charges `amount` for new work, with the evictions that the [module](super) describes.
    pub fn try_charge(&self, caller: CallerId, amount: usize) -> Result<Charge, Exhausted> {
        {
            let usage = &mut lock(&self.0.usage);
            if usage.fits_limit(amount) {
                usage.add(caller, amount);
                return Ok(self.create_guard(caller, amount));
            }
        }
        let mut charge = self.create_guard(caller, 0);
        charge.try_grow(amount).map(|()| charge)
    }

    /// As [`try_charge`](Self::try_charge), for a resource that is held long and is not evictable.
    ///
    /// The largest holder does not count against the other callers, so it cannot lock them out. The
    /// total can therefore reach twice the limit, plus the reserve.
    pub fn try_overcommit(&self, caller: CallerId, amount: usize) -> Result<Charge, Exhausted> {
        self.try_charge(caller, amount).or_else(|exhausted| {
            let mut usage = lock(&self.0.usage);
            // A charge may have been released since the first attempt.
            if !usage.fits(caller, amount) && !usage.fits_without_largest_holder(caller, amount) {
                return Err(exhausted);
            }
            usage.add(caller, amount);
            Ok(self.create_guard(caller, amount))
        })
    }

    /// Charges `amount` for work that has already run, and so cannot be rejected.
    ///
    /// Past twice the limit, other charges are evicted, but four of any size always fit.
    pub fn charge(&self, caller: CallerId, amount: usize) -> Charge {
        let mut charge = self.create_guard(caller, 0);
        charge.grow(amount);
        charge
    }

    /// Charges `amount` for work that has already run, and evicts nothing.
    pub fn charge_over_limit(&self, caller: CallerId, amount: usize) -> Charge {
        lock(&self.0.usage).add(caller, amount);
        self.create_guard(caller, amount)
    }

    /// Evicts idle charges while the total is above the limit.
    pub fn evict_idle(&self) {
        self.update(|usage, evicted| usage.evict_idle(None, 0, evicted));
    }

    /// Waits for one unit. Units go to the waiting caller that holds the fewest, and then by arrival.
    pub async fn acquire(&self, caller: CallerId) -> Charge {
        let (sender, receiver) = oneshot::channel();
        let _registration = {
            let mut usage = lock(&self.0.usage);
            if usage.fits(caller, 1) {
                usage.add(caller, 1);
                return self.create_guard(caller, 1);
            }
            let held = usage.get_held(caller);
            let id = usage.waiters.push(caller, held, sender);
            WaiterRegistration { budget: self, caller, id }
        };
        receiver.await.expect("a registered sender is removed only to send a permit")
    }

    /// Whether `caller` may start work whose size is not known yet. Evicts idle charges if needed.
    pub fn has_capacity(&self, caller: CallerId) -> bool {
        self.update(|usage, evicted| {
            usage.evict_idle(Some(caller), 1, evicted);
            usage.fits(caller, 1)
        })
    }

    /// Evicts the least recently used evictable charge of `caller`. False if it has none.
    pub fn evict_oldest(&self, caller: CallerId) -> bool {
        self.update(|usage, evicted| {
            evicted.extend(usage.evict_first(caller));
            !evicted.is_empty()
        })
    }

    fn create_guard(&self, caller: CallerId, amount: usize) -> Charge {
        Charge { budget: self.clone(), caller, amount, eviction_key: None }
    }

    /// Applies `change` under the lock. Eviction callbacks and wake-ups follow outside it.
    fn update<T>(&self, change: impl FnOnce(&mut UsageTable, &mut Vec<Evictable>) -> T) -> T {
        let mut evicted = Vec::new();
        let mut granted = Vec::new();
        let mut usage = lock(&self.0.usage);
        let output = change(&mut usage, &mut evicted);
        while let Some((caller, sender)) = usage.take_next_waiter() {
            usage.add(caller, 1);
            granted.push((sender, self.create_guard(caller, 1)));
        }
        drop(usage);
        for charge in evicted {
            (charge.callback)();
        }
        for (sender, permit) in granted {
            // If the waiter has been dropped, so is its permit, which passes it on.
            let _ = sender.send(permit);
        }
        output
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Budget")
            .field("setting", &self.0.setting)
            .field("limit", &self.0.limit)
            .field("total", &self.total())
            .finish()
    }
}

/// Removes a waiter from the queue when its future is dropped.
struct WaiterRegistration<'a> {
    budget: &'a Budget,
    caller: CallerId,
    id: u64,
}

impl Drop for WaiterRegistration<'_> {
    fn drop(&mut self) {
        let _sender = lock(&self.budget.0.usage).waiters.remove(self.caller, self.id);
    }
}

/// An amount that one caller holds of a [`Budget`]. Dropping it releases the amount.
#[derive(Debug)]
#[must_use = "dropping a charge releases it"]
pub struct Charge {
    budget: Budget,
    caller: CallerId,
    amount: usize,
    /// Set once the charge is evictable. It has been evicted if the table lacks this key.
    eviction_key: Option<EvictionKey>,
}

impl Charge {
    /// The caller that it is charged to.
    pub fn caller(&self) -> CallerId {
        self.caller
    }

    /// The amount that was charged. An eviction does not change it.
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Adds `amount` as [`Budget::try_charge`] does. It fails if the charge has been evicted.
    pub fn try_grow(&mut self, amount: usize) -> Result<(), Exhausted> {
        let caller = self.caller;
        let has_grown = self.resize(self.amount.saturating_add(amount), |usage, evicted| {
            usage.evict_idle(Some(caller), amount, evicted);
            usage.fits(caller, amount) || usage.evict_larger_holders(caller, amount, evicted)
        });
        if has_grown { Ok(()) } else { Err(self.budget.to_error()) }
    }

    /// Adds `amount` as [`Budget::charge`] does.
    pub fn grow(&mut self, amount: usize) {
        self.resize(self.amount + amount, |usage, evicted| {
            usage.evict_overdraft(amount, evicted);
            true
        });
    }

    /// Releases up to `amount`.
    pub fn shrink(&mut self, amount: usize) {
        self.resize(self.amount.saturating_sub(amount), |_, _| true);
    }

    /// Sets the amount if `make_capacity` succeeds and this charge has not been evicted.
    fn resize(
        &mut self,
        new_amount: usize,
        make_capacity: impl FnOnce(&mut UsageTable, &mut Vec<Evictable>) -> bool,
    ) -> bool {
        let Self { budget, caller, amount, eviction_key } = self;
        budget.update(|usage, evicted| {
            let was_evicted =
                eviction_key.is_some_and(|key| usage.get_evictable(*caller, key).is_none());
            if was_evicted || !make_capacity(usage, evicted) {
                return false;
            }
            if let Some(key) = *eviction_key {
                // `make_capacity` may have chosen this very charge.
                let Some(entry) = usage.get_evictable(*caller, key) else { return false };
                entry.amount = new_amount;
            }
            match new_amount.checked_sub(*amount) {
                Some(increase) => usage.add(*caller, increase),
                None => usage.subtract(*caller, *amount - new_amount),
            }
            *amount = new_amount;
            true
        })
    }

    /// Makes the charge evictable, and active. An eviction releases the amount at once, and then
    /// runs `callback`, which must free the resource.
    ///
    /// `callback` runs on the thread that charges this budget, so it must not block, or take a lock
    /// that is held around such a call. A second call of this method has no effect.
    pub fn on_eviction(&mut self, callback: impl FnOnce() + Send + 'static) {
        if self.eviction_key.is_none() {
            let entry = Evictable { amount: self.amount, callback: Box::new(callback) };
            let usage = &mut lock(&self.budget.0.usage);
            self.eviction_key = Some(usage.insert_evictable(self.caller, Activity::Active, entry));
        }
    }

    /// Marks an evictable charge as idle from `start` on. From then on any caller can evict it.
    pub fn mark_idle_from(&mut self, start: Instant) {
        self.set_activity(Activity::IdleFrom(start));
    }

    /// Marks an evictable charge as active and most recently used.
    pub fn mark_active(&mut self) {
        self.set_activity(Activity::Active);
    }

    fn set_activity(&mut self, activity: Activity) {
        let Some(key) = self.eviction_key else { return };
        let usage = &mut lock(&self.budget.0.usage);
        if let Some(entry) = usage.remove_evictable(self.caller, key) {
            self.eviction_key = Some(usage.insert_evictable(self.caller, activity, entry));
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.eviction_key.is_none() {
            let mut usage = lock(&self.budget.0.usage);
            // With nobody to wake, as for most calls, this is all that a release takes.
            if usage.waiters.is_empty() {
                return usage.subtract(self.caller, self.amount);
            }
        }
        // Returned, so that what the callback has captured is dropped outside the lock.
        let _entry = self.budget.update(|usage, _| {
            let entry = match self.eviction_key {
                Some(key) => Some(usage.remove_evictable(self.caller, key)?),
                None => None,
            };
            usage.subtract(self.caller, self.amount);
            entry
        });
    }
}
