//! Locks and futures.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use futures_lite::future::or as race;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Ignores poisoning, since no critical section in this crate leaves its data inconsistent.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
