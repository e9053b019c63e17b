//! Budgets: no permit is lost or granted twice, whatever races with its release.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Waker};
use std::time::Instant;

use shuttle::future::block_on;
use shuttle::sync::atomic::AtomicUsize;
use shuttle::thread;

use crate::accounting::{Budget, CallerId};
use crate::check_schedules;

#[test]
fn one_caller_never_holds_more_than_the_limit_and_every_waiter_is_served() {
    check_schedules(|| {
        let budget = Budget::new("permits", 2);
        let caller = CallerId::unique();
        let holder_count = Arc::new(AtomicUsize::new(0));
        let threads = [(); 4].map(|()| {
            let budget = budget.clone();
            let holder_count = Arc::clone(&holder_count);
            thread::spawn(move || {
                let _permit = block_on(budget.acquire(caller));
                assert!(holder_count.fetch_add(1, SeqCst) < 2);
                holder_count.fetch_sub(1, SeqCst);
            })
        });
        for thread in threads {
            thread.join().unwrap();
        }
        assert_eq!(budget.total(), 0);
    });
}

#[test]
fn a_cancelled_waiter_passes_its_permit_on() {
    check_schedules(|| {
        let budget = Budget::new("permits", 1);
        let caller = CallerId::unique();
        let permit = budget.try_charge(caller, 1).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = pin!(budget.acquire(caller)).poll(&mut Context::from_waker(Waker::noop()));
            });
            scope.spawn(|| drop(block_on(budget.acquire(caller))));
            drop(permit);
        });
        assert_eq!(budget.total(), 0);
    });
}

#[test]
fn a_second_caller_is_admitted_while_the_first_races_for_the_limit() {
    check_schedules(|| {
        let budget = Budget::new("permits", 2);
        let flood = CallerId::unique();
        let _held = budget.try_charge(flood, 1).unwrap();
        thread::scope(|scope| {
            let attempts = [(); 2].map(|()| scope.spawn(|| budget.try_charge(flood, 1)));
            let _other = budget.try_charge(CallerId::unique(), 1).unwrap();
            let charges = attempts.map(|attempt| attempt.join().unwrap());
            assert_eq!(charges.iter().flatten().count(), 1);
        });
    });
}

#[test]
fn an_eviction_that_races_with_a_release_counts_once() {
    check_schedules(|| {
        let budget = Budget::new("bytes", 100);
        let eviction_count = Arc::new(AtomicUsize::new(0));
        let mut charge = budget.try_charge(CallerId::unique(), 80).unwrap();
        let counter = Arc::clone(&eviction_count);
        charge.on_eviction(move || {
            counter.fetch_add(1, SeqCst);
        });
        charge.mark_idle_from(Instant::now());
        thread::scope(|scope| {
            scope.spawn(move || {
                let _ = charge.try_grow(10);
                charge.shrink(5);
            });
            for _ in 0..2 {
                scope.spawn(|| drop(budget.try_charge(CallerId::unique(), 50).unwrap()));
            }
        });
        assert!(eviction_count.load(SeqCst) <= 1);
        assert_eq!(budget.total(), 0);
    });
}
