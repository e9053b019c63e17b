//! A background job that notifies clients when another program changes the schema.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Context as _;
use mcp_fn::tokio::task::{JoinHandle, spawn_blocking};
use mcp_fn::tokio::time::timeout;
use mcp_fn::{Kind, Server, State, tokio, tracing};

use crate::explorer::Explorer;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Holds the job from `on_start` until `on_shutdown`.
#[derive(Default)]
pub struct SchemaWatcher {
    job: Mutex<Option<JoinHandle<()>>>,
}

impl SchemaWatcher {
    pub async fn start(&self, server: Server) -> anyhow::Result<()> {
        let explorer = server.state::<Explorer>().context("the server has no `Explorer`")?;
        let version = read_schema_version(explorer.clone()).await?;
        *self.job.lock().unwrap() = Some(tokio::spawn(watch_schema(server, explorer, version)));
        Ok(())
    }

    /// Waits for the job, so that the process does not exit during a query.
    pub async fn join(&self) -> anyhow::Result<()> {
        let job = self.job.lock().unwrap().take().context("the job was not started")?;
        Ok(job.await?)
    }
}

async fn watch_schema(server: Server, explorer: State<Explorer>, mut known_version: i64) {
    while timeout(POLL_INTERVAL, server.wait_for_shutdown()).await.is_err() {
        match read_schema_version(explorer.clone()).await {
            Ok(version) if version == known_version => {}
            Ok(version) => {
                known_version = version;
                server.list_changed(Kind::Resource);
            }
            Err(error) => tracing::warn!("cannot read the schema version: {error:#}"),
        }
    }
}

/// A handler may block, but a tokio task must not.
async fn read_schema_version(explorer: State<Explorer>) -> anyhow::Result<i64> {
    Ok(spawn_blocking(move || explorer.database.get_schema_version()).await??)
}
