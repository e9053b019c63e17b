//! Restarts the upstream when a watched file changes.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use mcp_fn_core::ToolError;
use tokio::time::sleep;

use super::{KINDS, Upstream};

/// Polling follows a file that a linker replaces, and works on every file system.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The modification time and size of each file. `None` while one is missing.
type Fingerprint = Option<Vec<(SystemTime, u64)>>;

fn read_fingerprint(paths: &[PathBuf]) -> Fingerprint {
    let read_one = |path: &PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    };
    paths.iter().map(read_one).collect()
}

pub(super) fn start_watching(upstream: &Arc<Upstream>) -> Result<(), ToolError> {
    let paths = upstream.pool.settings.watched_paths.clone();
    if let Some(path) = paths.iter().find(|path| !path.is_file()) {
        return Err(ToolError::new(format!("cannot watch {}: it is not a file", path.display())));
    }
    if !paths.is_empty() {
        let initial = read_fingerprint(&paths);
        upstream.pool.spawn(watch_files(Arc::downgrade(upstream), paths, initial));
    }
    Ok(())
}

async fn watch_files(upstream: Weak<Upstream>, paths: Vec<PathBuf>, mut loaded: Fingerprint) {
    let mut previous = loaded.clone();
    loop {
        sleep(POLL_INTERVAL).await;
        let current = read_fingerprint(&paths);
        // A file that changed since the previous poll may still be being written.
        if current.is_some() && current == previous && current != loaded {
            let Some(upstream) = upstream.upgrade() else { return };
            upstream.restart().await;
            loaded.clone_from(&current);
        }
        previous = current;
    }
}

impl Upstream {
    /// Replaces every connection. Calls in flight finish on their old process.
    async fn restart(&self) {
        let name = &self.pool.settings.name;
        tracing::info!(upstream = name, "restarting, since a watched file has changed");
        for connection in self.pool.retire_all() {
            if connection.get_idle_start().is_some() {
                connection.wait_for_exit().await;
            }
        }
        if let Err(error) = self.load().await {
            return tracing::warn!(upstream = name, "cannot restart: {error}");
        }
        // A caller's own lists may have changed even if the registered ones have not.
        if let Some(mount) = self.pool.mount.upgrade() {
            KINDS.into_iter().for_each(|kind| mount.server().list_changed(kind));
        }
    }
}
