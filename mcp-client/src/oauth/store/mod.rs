//! Where tokens are stored.

mod file;
mod memory;

use std::any::Any;
use std::io;
use std::pin::Pin;

pub use self::file::FileStore;
pub use self::memory::MemoryStore;

/// The future that a method of [`TokenStore`] returns.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// The guard of a lock in a [`TokenStore`]. Dropping it releases the lock.
pub type StoreLock = Box<dyn Any + Send>;

/// Storage for tokens, such as a keychain or a database. The default is [`FileStore`].
///
/// A key is at most 100 characters of `a-z`, `0-9` and `-`. A record is versioned JSON that contains
/// secrets, and that the store need not parse. Clients that share a store share their logins, so
/// each user needs a separate one.
pub trait TokenStore: Send + Sync + 'static {
    /// Returns the record with `key`, if there is one. It is also called without the lock.
    fn load<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>>;

    /// Replaces the record with `key`, atomically and durably. The caller holds the lock `key`.
    fn save<'a>(&'a self, key: &'a str, record: &'a [u8]) -> StoreFuture<'a, ()>;

    /// Removes the record with `key`, if there is one. The caller holds the lock `key`.
    fn remove<'a>(&'a self, key: &'a str) -> StoreFuture<'a, ()>;

    /// Waits for the lock `key`, which excludes every other user of the store, in any process. It
    /// must be released if its holder's process ends. The future may be dropped before it resolves.
    fn lock<'a>(&'a self, key: &'a str) -> StoreFuture<'a, StoreLock>;

    /// Describes where the record with `key` is, for error messages.
    fn describe_location(&self, key: &str) -> String {
        format!("the token record {key}")
    }
}
