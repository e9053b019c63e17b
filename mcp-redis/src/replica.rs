//! The state of one replica's use of Redis, and the ways to run a command.
//!
//! A request's command is never sent twice: one that failed may still have been executed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::util::{generate_random_bytes, generate_random_id, lock};
use redis::aio::MultiplexedConnection;
use redis::{Client, ConnectionAddr, FromRedisValue, RedisResult, ScriptInvocation};
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use crate::journal::Journal;
use crate::pins::Pins;
use crate::pubsub::{Inbox, Outbox};
use crate::scripts::Scripts;
use crate::shared_reads::SharedReads;

/// The timeout of a command. The lease in `common.lua` follows from it and the heartbeat interval.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(2);
const BULK_TIMEOUT: Duration = Duration::from_secs(10);
/// Larger values use the bulk connection, so that they do not delay other requests.
pub(crate) const BULK_THRESHOLD_BYTES: usize = 64 * 1024;
/// How many bulk commands are in flight. Others wait, and their timeout starts afterwards.
pub(crate) const BULK_PERMITS: usize = 4;

/// What the last heartbeat returned.
#[derive(Clone)]
pub(crate) struct ClusterState {
    pub key: [u8; 32],
    /// Changes whenever Redis may have lost a write. The journal has been restored in this epoch.
    pub epoch: String,
    /// Whether keys are stored with no TTL.
    pub is_persistent: bool,
    /// The time of the heartbeat, on Redis's clock.
    pub heartbeat_time: u64,
}

impl ClusterState {
    pub(crate) fn new() -> Self {
        Self {
            key: generate_random_bytes(),
            epoch: String::new(),
            is_persistent: false,
            heartbeat_time: 0,
        }
    }
}

pub(crate) struct Replica {
    pub client: Client,
    pub scripts: Scripts,
    pub id: String,
    pub outbox: Outbox,
    pub inbox: Arc<Inbox>,
    /// `None` during an outage, so that requests fail immediately.
    pub connections: Mutex<Option<RequestConnections>>,
    pub bulk_permits: Semaphore,
    pub state: Mutex<ClusterState>,
    pub journal: Mutex<Journal>,
    pub pins: Pins,
    pub shared_reads: SharedReads,
    /// Wakes the maintenance loop.
    pub deletion_due: Notify,
}

#[derive(Clone)]
pub(crate) struct RequestConnections {
    pub commands: MultiplexedConnection,
    pub bulk: MultiplexedConnection,
}

impl Replica {
    pub(crate) fn new(client: Client, prefix: &str) -> Self {
        let replica_id = generate_random_id();
        Self {
            client,
            scripts: Scripts::new(prefix),
            outbox: Outbox::new(&replica_id),
            inbox: Arc::new(Inbox::new(&replica_id)),
            id: replica_id,
            connections: Mutex::new(None),
            bulk_permits: Semaphore::new(BULK_PERMITS),
            state: Mutex::new(ClusterState::new()),
            journal: Mutex::default(),
            pins: Pins::default(),
            shared_reads: SharedReads::default(),
            deletion_due: Notify::new(),
        }
    }

    pub(crate) fn address(&self) -> &ConnectionAddr {
        self.client.get_connection_info().addr()
    }

    pub(crate) fn get_state(&self) -> ClusterState {
        lock(&self.state).clone()
    }

    /// The channel of one replica, or of all. Unlike keys, channels span databases.
    pub(crate) fn format_channel(&self, replica_id: Option<&str>) -> String {
        let database = self.client.get_connection_info().redis_settings().db();
        format!("{}:{database}:to:{}", self.scripts.prefix, replica_id.unwrap_or("all"))
    }

    pub(crate) fn get_connection(&self) -> Result<RequestConnections, Unavailable> {
        lock(&self.connections).clone().ok_or_else(|| self.to_error("no connection"))
    }

    /// Runs one operation of a script, in one round trip.
    pub(crate) async fn invoke<T: FromRedisValue>(
        &self,
        invocation: &ScriptInvocation<'_>,
    ) -> Result<T, Unavailable> {
        self.run_with_timeout(invocation.invoke_async(&mut self.get_connection()?.commands)).await
    }

    /// As [`Self::invoke`], on the connection that suits a value of `byte_count` bytes.
    pub(crate) async fn invoke_sized<T: FromRedisValue>(
        &self,
        invocation: &ScriptInvocation<'_>,
        byte_count: usize,
    ) -> Result<T, Unavailable> {
        if byte_count <= BULK_THRESHOLD_BYTES {
            return self.invoke(invocation).await;
        }
        self.run_bulk(|mut bulk| async move { invocation.invoke_async(&mut bulk).await }).await
    }

    pub(crate) async fn run_bulk<T, F: Future<Output = RedisResult<T>>>(
        &self,
        command: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, Unavailable> {
        let _permit = self.bulk_permits.acquire().await.map_err(|error| self.to_error(error))?;
        self.apply_timeout(BULK_TIMEOUT, command(self.get_connection()?.bulk)).await
    }

    pub(crate) async fn run_with_timeout<T>(
        &self,
        command: impl Future<Output = RedisResult<T>>,
    ) -> Result<T, Unavailable> {
        self.apply_timeout(COMMAND_TIMEOUT, command).await
    }

    /// Runs a command that a service may forbid. `None` if Redis replies with an error.
    pub(crate) async fn run_optional<T>(
        &self,
        command: impl Future<Output = RedisResult<T>>,
    ) -> Result<Option<T>, Unavailable> {
        self.run_with_timeout(async {
            match command.await {
                Err(error) if error.is_io_error() => Err(error),
                outcome => Ok(outcome.ok()),
            }
        })
        .await
    }

    pub(crate) fn to_error(&self, cause: impl std::fmt::Display) -> Unavailable {
        Unavailable(format!("cannot use Redis at {}: {cause}", self.address()))
    }

    async fn apply_timeout<T>(
        &self,
        duration: Duration,
        command: impl Future<Output = RedisResult<T>>,
    ) -> Result<T, Unavailable> {
        match timeout(duration, command).await {
            Ok(outcome) => outcome.map_err(|error| self.to_error(error)),
            Err(_) => Err(self.to_error(format_args!("no reply within {duration:?}"))),
        }
    }
}
