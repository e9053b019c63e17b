//! The cache of an issuer's keys, and of the tokens that they have verified.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcp_fn_core::executor;
use mcp_fn_core::util::lock;
use tokio::sync::watch;

use super::claims::VerifiedToken;
use super::fetch::Issuer;
use super::key::Key;
use crate::auth::verifier::TokenDigest;

/// The maximum total length of the tokens whose verification is cached.
const MAX_CACHED_TOKEN_BYTES: usize = 2 * 1024 * 1024;

/// The keys from one fetch. It owns the cache of tokens that they verified, so no entry outlives
/// its key.
pub(super) struct KeySet {
    pub keys: Vec<Key>,
    fetched_at: Instant,
    token_cache: Mutex<TokenCache>,
}

#[derive(Default)]
struct TokenCache {
    tokens: HashMap<TokenDigest, Arc<VerifiedToken>>,
    byte_count: usize,
}

impl KeySet {
    pub fn get_cached_token(&self, digest: &TokenDigest) -> Option<Arc<VerifiedToken>> {
        lock(&self.token_cache).tokens.get(digest).cloned()
    }

    pub fn cache_token(&self, digest: TokenDigest, token_length: usize, token: Arc<VerifiedToken>) {
        let mut token_cache = lock(&self.token_cache);
        if token_cache.byte_count + token_length > MAX_CACHED_TOKEN_BYTES {
            *token_cache = TokenCache::default();
        }
        token_cache.byte_count += token_length;
        token_cache.tokens.insert(digest, token);
    }
}

#[derive(Clone, Default)]
pub(super) struct KeySnapshot {
    /// The keys from the last successful fetch.
    pub key_set: Option<Arc<KeySet>>,
    /// The error of the last fetch, if it failed.
    pub error: Option<Arc<str>>,
}

#[derive(Default)]
struct CacheState {
    snapshot: KeySnapshot,
    /// A channel that closes when the latest fetch ends.
    fetch_completion: Option<watch::Receiver<()>>,
    last_completed_at: Option<Instant>,
}

pub(super) struct KeyCache {
    pub issuer: Issuer,
    /// The age at which the keys are fetched again.
    pub max_age: Duration,
    /// The age at which the keys are discarded if they cannot be fetched again.
    pub lifetime: Duration,
    /// The minimum interval between fetches, regardless of the tokens received.
    pub min_fetch_interval: Duration,
    state: Arc<Mutex<CacheState>>,
}

impl KeyCache {
    pub fn new(issuer: Issuer) -> Self {
        Self {
            issuer,
            max_age: Duration::from_secs(300),
            lifetime: Duration::from_secs(3600),
            min_fetch_interval: Duration::from_secs(5),
            state: Arc::default(),
        }
    }

    /// Returns the keys, after refreshing them if they are older than `max_age`.
    pub async fn get_keys(&self) -> KeySnapshot {
        let snapshot = self.get_snapshot();
        match &snapshot.key_set {
            Some(key_set) if key_set.fetched_at.elapsed() < self.max_age.min(self.lifetime) => {
                snapshot
            }
            // While the issuer is unavailable, requests use the stale keys instead of waiting for
            // it.
            Some(_) if snapshot.error.is_some() => {
                self.start_fetch();
                snapshot
            }
            _ => self.refresh_keys().await,
        }
    }

    /// Returns the keys after a fetch, if one is in progress or `min_fetch_interval` allows one.
    pub async fn refresh_keys(&self) -> KeySnapshot {
        let _closed = self.start_fetch().changed().await;
        self.get_snapshot()
    }

    /// The result of the latest fetches, without keys that have outlived a failed refresh.
    fn get_snapshot(&self) -> KeySnapshot {
        let mut snapshot = lock(&self.state).snapshot.clone();
        if snapshot.error.is_some() {
            snapshot.key_set.take_if(|key_set| key_set.fetched_at.elapsed() >= self.lifetime);
        }
        snapshot
    }

    /// The fetch runs in its own task, so that one client's disconnect does not cancel it for the
    /// others.
    fn start_fetch(&self) -> watch::Receiver<()> {
        let mut state = lock(&self.state);
        let is_rate_limited = state
            .last_completed_at
            .is_some_and(|instant| instant.elapsed() < self.min_fetch_interval);
        if let Some(completion) = &state.fetch_completion
            && (is_rate_limited || completion.has_changed().is_ok())
        {
            return completion.clone();
        }
        let (completion_sender, completion) = watch::channel(());
        state.fetch_completion = Some(completion.clone());
        let issuer = self.issuer.clone();
        let state = Arc::clone(&self.state);
        executor::get_current_runtime().spawn(async move {
            let result = issuer.fetch_keys().await;
            if let Err(error) = &result {
                tracing::warn!("{error}");
            }
            let CacheState { snapshot, last_completed_at, .. } = &mut *lock(&state);
            *last_completed_at = Some(Instant::now());
            snapshot.error = result.as_ref().err().map(|error| error.as_str().into());
            if let Ok(keys) = result {
                let token_cache = Mutex::default();
                snapshot.key_set =
                    Some(Arc::new(KeySet { keys, fetched_at: Instant::now(), token_cache }));
            }
            drop(completion_sender);
        });
        completion
    }
}
