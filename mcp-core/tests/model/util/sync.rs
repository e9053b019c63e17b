//! The library's synchronization primitives, on shuttle.

use std::time::Duration;

pub use shuttle::sync::{Condvar, Mutex, MutexGuard};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap()
}

/// shuttle has no clock, so the wait ends after any number of other steps, as a timeout or not.
pub fn wait_timeout<'a, T>(
    _condvar: &Condvar,
    mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
    _timeout: Duration,
) -> (MutexGuard<'a, T>, bool) {
    use shuttle::rand::Rng;
    drop(guard);
    shuttle::thread::yield_now();
    (lock(mutex), shuttle::rand::thread_rng().gen_bool(0.5))
}
