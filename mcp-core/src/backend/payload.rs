//! Text of any size in a message between replicas.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Backend;
use crate::util::generate_random_id;

/// Larger text goes through the store. Messages have no flow control, so a backend drops a very
/// large one, and loses some of a burst of large ones.
const MAX_INLINE_BYTES: usize = 256 * 1024;
/// How long the store keeps text that its recipient does not take.
const RECORD_LIFETIME: Duration = Duration::from_secs(60);
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);
const LOAD_RETRY_DELAY: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Payload {
    Inline(String),
    /// Stored as the record of a finished task, under an id that no client receives.
    Stored {
        record_id: String,
    },
}

impl Payload {
    pub(crate) fn needs_store(text: &str) -> bool {
        text.len() > MAX_INLINE_BYTES
    }

    /// Stores `text` if it is large. If the store fails, the message still carries it.
    pub(crate) async fn from_text(backend: &dyn Backend, text: String) -> Self {
        if Self::needs_store(&text) {
            let record_id = generate_random_id();
            match backend.save_task(&record_id, &text, true, RECORD_LIFETIME).await {
                Ok(_) => return Self::Stored { record_id },
                Err(error) => tracing::warn!("cannot store a message to a replica: {error}"),
            }
        }
        Self::Inline(text)
    }

    /// Takes the text, and removes it from the store. `None` if the store has lost it, or stays
    /// unavailable.
    pub(crate) async fn into_text(self, backend: &dyn Backend) -> Option<String> {
        let record_id = match self {
            Self::Inline(text) => return Some(text),
            Self::Stored { record_id } => record_id,
        };
        let deadline = Instant::now() + LOAD_TIMEOUT;
        let text = loop {
            match backend.load_task(&record_id).await {
                Ok(text) => break text,
                Err(_) if Instant::now() < deadline => tokio::time::sleep(LOAD_RETRY_DELAY).await,
                Err(error) => {
                    tracing::warn!("cannot load a message from a replica: {error}");
                    return None;
                }
            }
        };
        Self::Stored { record_id }.discard(backend).await;
        text
    }

    /// Removes the text from the store. If that is unavailable, the record stays until it expires.
    pub(crate) async fn discard(self, backend: &dyn Backend) {
        if let Self::Stored { record_id } = self {
            let _ = backend.remove_task(&record_id).await;
        }
    }
}
