//! The party that a request comes from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::identity::{Access, Identity};

/// The narrowest party that a request is known to come from, for keeping per-caller state apart.
///
/// Two identities are the same caller if their issuer and subject are equal.
#[derive(Clone)]
#[non_exhaustive]
pub enum Caller {
    /// The user who started the process, on stdio or in process.
    Local,
    /// The HTTP session with this id. It belongs to at most one identity.
    Session(Arc<str>),
    /// A verified token, with no session.
    Identity(Arc<Identity>),
    /// Every remote client that has neither a token nor a session. They cannot be told apart.
    Anonymous,
}

impl Caller {
    fn get_key(&self) -> (std::mem::Discriminant<Self>, &str, &str) {
        let variant = std::mem::discriminant(self);
        match self {
            Self::Local | Self::Anonymous => (variant, "", ""),
            Self::Session(id) => (variant, id, ""),
            Self::Identity(identity) => (variant, &identity.issuer, &identity.subject),
        }
    }
}

/// The caller of a request that has no session.
impl From<&Access> for Caller {
    fn from(access: &Access) -> Self {
        match access {
            Access::Local => Self::Local,
            Access::Anonymous => Self::Anonymous,
            Access::Identified(identity) => Self::Identity(Arc::clone(identity)),
        }
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        self.get_key() == other.get_key()
    }
}

impl Eq for Caller {}

impl Hash for Caller {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.get_key().hash(state);
    }
}

impl fmt::Debug for Caller {
    /// Omits a session's id and a token's claims, which are secrets.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local => f.write_str("Local"),
            Self::Session(_) => f.debug_tuple("Session").finish_non_exhaustive(),
            Self::Identity(identity) => f.debug_tuple("Identity").field(&identity.key()).finish(),
            Self::Anonymous => f.write_str("Anonymous"),
        }
    }
}
