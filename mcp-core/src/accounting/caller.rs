//! The party that a resource is charged to.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// Identifies a caller within this process: an issuer and subject or, with no token, a session or a
/// connection.
///
/// It is a keyed hash, and decides only how a limit is shared. Never base access on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallerId(u64);

impl CallerId {
    /// The id that equal keys share, such as a session id.
    pub fn from_key(key: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(key))
    }

    /// A new id, for a connection that has neither a token nor a session.
    pub fn unique() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

/// A map by caller. A client cannot choose its id, so one multiplication is enough of a hash.
pub(super) type CallerMap<T> = HashMap<CallerId, T, BuildHasherDefault<CallerHasher>>;

#[derive(Default)]
pub(super) struct CallerHasher(u64);

impl Hasher for CallerHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a `CallerId` is hashed as one `u64`");
    }

    fn write_u64(&mut self, id: u64) {
        // Fibonacci hashing, which spreads the consecutive ids of `CallerId::unique`.
        self.0 = id.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }
}
