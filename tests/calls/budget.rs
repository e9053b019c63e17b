//! The order in which a budget serves waiters and evicts charges.

use std::collections::HashMap;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use mcp_fn_core::accounting::{Budget, CallerId, Charge};
use mcp_fn_core::util::BoxFuture;

fn poll_permit(waiter: &mut BoxFuture<Charge>) -> Option<Charge> {
    match waiter.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(permit) => Some(permit),
        Poll::Pending => None,
    }
}

fn start_waiting(budget: &Budget, caller: CallerId) -> BoxFuture<'_, Charge> {
    let mut waiter: BoxFuture<Charge> = Box::pin(budget.acquire(caller));
    assert!(poll_permit(&mut waiter).is_none());
    waiter
}

#[test]
fn a_released_permit_goes_to_the_oldest_waiter_of_the_callers_that_hold_the_fewest() {
    const LIMIT: usize = 64;
    let mut random = fastrand::Rng::with_seed(1);
    let budget = Budget::new("permits", LIMIT);
    let callers = [(); 4].map(|()| CallerId::unique());
    let mut permits: Vec<_> =
        (0..LIMIT).map(|index| budget.try_charge(callers[index % 4], 1).unwrap()).collect();
    // With a waiter at all times, every caller holds too much to use the reserve.
    let mut waiters = Vec::new();
    for _ in 0..2000 {
        while waiters.len() < 40 {
            let caller = callers[random.usize(..callers.len())];
            waiters.push((caller, start_waiting(&budget, caller)));
        }
        drop(waiters.remove(random.usize(..waiters.len())));
        drop(permits.swap_remove(random.usize(..LIMIT)));
        let mut held = HashMap::<_, usize>::new();
        for permit in &permits {
            *held.entry(permit.caller()).or_default() += 1;
        }
        let expected_index = (0..waiters.len()).min_by_key(|&index| held[&waiters[index].0]);
        let (_, mut waiter) = waiters.remove(expected_index.unwrap());
        permits.push(poll_permit(&mut waiter).expect("another waiter was served"));
    }
}

/// A scan of all waiting callers on each release would take billions of steps.
#[test]
fn many_waiting_callers_are_served_in_order_of_arrival() {
    let budget = Budget::new("permits", 1);
    let [_reserved, mut permit] =
        [(); 2].map(|()| budget.try_charge(CallerId::unique(), 1).unwrap());
    let waiters: Vec<_> = (0..50_000).map(|_| start_waiting(&budget, CallerId::unique())).collect();
    for mut waiter in waiters {
        drop(permit);
        permit = poll_permit(&mut waiter).unwrap();
    }
}

#[test]
fn an_overdraft_evicts_the_least_recently_active_charge_and_not_the_largest() {
    let budget = Budget::new("bytes", 100);
    let (sender, evicted_names) = mpsc::channel();
    let charge = |name: usize, amount| {
        let mut charge = budget.charge(CallerId::unique(), amount);
        let sender = sender.clone();
        charge.on_eviction(move || sender.send(name).unwrap());
        charge.mark_idle_from(Instant::now());
        charge
    };
    let mut large = [charge(1000, 1000), charge(500, 500)];
    let mut stalled = Vec::new();
    for index in 0..15 {
        for charge in &mut large {
            charge.mark_idle_from(Instant::now());
        }
        stalled.push(charge(index, 10));
    }
    assert_eq!(Vec::from_iter(evicted_names.try_iter()), [0, 1, 2, 3, 4]);
}

#[test]
fn an_overcommit_is_bounded_by_twice_the_limit_and_the_reserve() {
    let budget = Budget::new("tasks", 64);
    let fill_share = |_| {
        let caller = CallerId::unique();
        Vec::from_iter(std::iter::from_fn(|| budget.try_overcommit(caller, 1).ok()))
    };
    let shares: Vec<_> = (0..8).map(fill_share).collect();
    assert_eq!(Vec::from_iter(shares.iter().map(Vec::len)), [64, 63, 2, 2, 2, 2, 1, 0]);
    assert_eq!(budget.total(), 2 * 64 + 8);
}
