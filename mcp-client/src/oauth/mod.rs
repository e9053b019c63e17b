//! OAuth for a server behind a URL: discovery, login, refresh and the token store.
//!
//! Start with [`OAuth`].

// The modules are listed by layer, lowest first.

mod browser;
mod challenge;
mod error;
mod store;

mod fetch;
mod record;

mod callback;
mod discovery;

mod assertion;
mod settings;

mod registration;
mod token;

mod account;
mod login;

mod authorizer;

pub(crate) use authorizer::Authorizer;
pub(crate) use challenge::Challenge;
pub use error::Error;
pub use settings::OAuth;
pub use store::{FileStore, MemoryStore, StoreFuture, StoreLock, TokenStore};
