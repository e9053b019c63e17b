//! The identity and the authorization context of a caller.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::accounting::CallerId;
use crate::protocol::JsonObject;

/// A caller whose token has been verified. Take it as a parameter, or take an `Option` of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(alias = "Principal")]
pub struct Identity {
    /// The issuer of the token.
    pub issuer: String,
    /// The caller's id at that issuer.
    pub subject: String,
    /// The scopes that the token grants.
    pub scopes: BTreeSet<String>,
    /// The token's other claims.
    pub claims: JsonObject,
}

impl Identity {
    /// Creates an identity with no scopes and no claims.
    pub fn new(issuer: impl Into<String>, subject: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            subject: subject.into(),
            scopes: BTreeSet::new(),
            claims: JsonObject::new(),
        }
    }

    /// Adds scopes.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Whether the caller has `scope`. In a handler or a filter, implied scopes count.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.contains(scope)
    }

    /// When the caller's token expires, from its `exp` claim.
    pub fn expires_at(&self) -> Option<SystemTime> {
        let seconds = self.claims.get("exp")?.as_f64()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)
    }

    /// A key that uniquely identifies this caller and is stable across tokens.
    pub fn key(&self) -> String {
        json!([self.issuer, self.subject]).to_string()
    }
}

/// The authorization context of a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Access {
    /// From the user who started the process. Scopes do not apply.
    Local,
    /// Over a network, with no token. It has no scopes.
    Anonymous,
    /// With a verified token. [`resolve_access`](crate::Server::resolve_access) creates this variant.
    Identified(Arc<Identity>),
}

impl Access {
    /// The verified caller, if there is one.
    pub fn identity(&self) -> Option<&Identity> {
        match self {
            Self::Identified(identity) => Some(identity),
            Self::Local | Self::Anonymous => None,
        }
    }

    /// The id that a verified caller's resources are charged to.
    pub fn caller_id(&self) -> Option<CallerId> {
        self.identity().map(|identity| CallerId::from_key((&identity.issuer, &identity.subject)))
    }
}
