//! Opens the connections to Redis, runs the background loops on them, and reconnects.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use mcp_fn_core::backend::Unavailable;
use mcp_fn_core::util::{lock, race};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, PushInfo, PushKind, RedisError, Value};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::error::ConnectError;
use crate::heartbeat::Heartbeat;
use crate::replica::{BULK_PERMITS, Replica, RequestConnections};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// How long messages stay queued after an outage, for the other replicas to subscribe again.
const RESUBSCRIBE_GRACE_PERIOD: Duration = Duration::from_secs(3);
/// The channel that a replica subscribes to after its first heartbeat. Subscriptions do not survive
/// a restart, so a subscriber proves that this Redis process has received a heartbeat.
const VERIFIED_CHANNEL: &str = "verified";

pub(crate) struct Connections {
    requests: RequestConnections,
    /// Separate, since Redis disconnects a subscriber that has much pending output.
    messages: MultiplexedConnection,
    heartbeat: Heartbeat,
    closed: Arc<Notify>,
}

impl Replica {
    /// Connects, subscribes and sends a heartbeat, and only then accepts requests.
    pub(crate) async fn open(self: &Arc<Self>) -> Result<Connections, ConnectError> {
        let closed = Arc::new(Notify::new());
        // `commands` is first, so a heartbeat on it proves that all three reach one Redis process.
        let commands = self.open_connection(&closed).await?;
        let bulk = self.open_connection(&closed).await?;
        let mut messages = self.open_connection(&closed).await?;
        self.subscribe_to_channel(&mut messages, None).await?;
        self.subscribe_to_channel(&mut messages, Some(&self.id)).await?;
        let verified_count = self.count_subscribers(&commands, Some(VERIFIED_CHANNEL)).await?;
        let mut heartbeat = Heartbeat::new(Arc::clone(self), commands.clone(), verified_count > 0);
        heartbeat.send().await?;
        self.subscribe_to_channel(&mut messages, Some(VERIFIED_CHANNEL)).await?;
        let requests = RequestConnections { commands, bulk };
        *lock(&self.connections) = Some(requests.clone());
        Ok(Connections { requests, messages, heartbeat, closed })
    }

    /// Runs the background loops, and reconnects after each failure.
    pub(crate) async fn supervise(self: Arc<Self>, mut connections: Connections) -> Infallible {
        let mut subscriber_count = 0;
        let reconnect_loop = async {
            loop {
                let Err(cause) = self.run_connections(connections, &mut subscriber_count).await;
                *lock(&self.connections) = None;
                connections = self.reconnect(cause).await;
            }
        };
        race(reconnect_loop, self.run_maintenance()).await
    }

    /// Sends heartbeats and messages until a connection fails. It updates `subscriber_count`.
    async fn run_connections(
        &self,
        connections: Connections,
        subscriber_count: &mut usize,
    ) -> Result<Infallible, ConnectError> {
        let Connections { requests, messages, mut heartbeat, closed } = connections;
        let disconnection = async {
            closed.notified().await;
            Err(self.to_error("the connection was closed").into())
        };
        let publishing = self.publish_messages(&requests.commands, *subscriber_count);
        let heartbeats = async {
            loop {
                *subscriber_count = self.count_subscribers(&requests.commands, None).await?;
                sleep(HEARTBEAT_INTERVAL).await;
                heartbeat.send().await?;
                self.send_ping(&messages).await?;
                if self.bulk_permits.available_permits() == BULK_PERMITS {
                    self.send_ping(&requests.bulk).await?;
                }
            }
        };
        race(disconnection, race(heartbeats, publishing)).await
    }

    async fn reconnect(self: &Arc<Self>, mut cause: ConnectError) -> Connections {
        let mut logged_at: Option<Instant> = None;
        loop {
            if logged_at.is_none_or(|time| time.elapsed() > LOG_INTERVAL) {
                tracing::warn!("reconnecting: {}", cause.describe_cause());
                logged_at = Some(Instant::now());
            }
            sleep(RETRY_DELAY).await;
            match self.open().await {
                Ok(connections) => {
                    tracing::info!("reconnected to Redis at {}", self.address());
                    return connections;
                }
                Err(error) => cause = error,
            }
        }
    }

    async fn open_connection(
        &self,
        closed: &Arc<Notify>,
    ) -> Result<MultiplexedConnection, ConnectError> {
        let closed = Arc::clone(closed);
        let inbox = Arc::clone(&self.inbox);
        let on_push = move |push: PushInfo| {
            match (push.kind, push.data.as_slice()) {
                (PushKind::Message, [_, Value::BulkString(message)]) => {
                    inbox.dispatch_message(message)
                }
                (PushKind::Disconnection, _) => closed.notify_one(),
                _ => {}
            }
            Ok::<_, Infallible>(())
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None)
            .set_push_sender(on_push);
        // An error reply may quote the command, and this one has the password.
        let redact_error = |error: RedisError| match error.code() {
            Some(code) => {
                std::io::Error::other(format!("the connection was rejected with {code}")).into()
            }
            None => error,
        };
        let connecting = self.client.get_multiplexed_async_connection_with_config(&config);
        let outcome = self.run_with_timeout(async { connecting.await.map_err(redact_error) }).await;
        outcome.map_err(|cause| ConnectError::Unreachable(cause.0))
    }

    async fn subscribe_to_channel(
        &self,
        messages: &mut MultiplexedConnection,
        recipient: Option<&str>,
    ) -> Result<(), Unavailable> {
        self.run_with_timeout(messages.subscribe(self.format_channel(recipient))).await
    }

    /// Zero if Redis forbids `PUBSUB`.
    async fn count_subscribers(
        &self,
        connection: &MultiplexedConnection,
        recipient: Option<&str>,
    ) -> Result<usize, Unavailable> {
        let mut command = redis::cmd("PUBSUB");
        command.arg("NUMSUB").arg(self.format_channel(recipient));
        let reply: Option<(String, usize)> =
            self.run_optional(command.query_async(&mut connection.clone())).await?;
        Ok(reply.map_or(0, |(_, count)| count))
    }

    async fn send_ping(&self, connection: &MultiplexedConnection) -> Result<(), Unavailable> {
        self.run_with_timeout(redis::cmd("PING").exec_async(&mut connection.clone())).await
    }

    async fn publish_messages(
        &self,
        commands: &MultiplexedConnection,
        expected_subscribers: usize,
    ) -> Result<Infallible, ConnectError> {
        let deadline = Instant::now() + RESUBSCRIBE_GRACE_PERIOD;
        while Instant::now() < deadline
            && self.count_subscribers(commands, None).await? < expected_subscribers
        {
            sleep(RETRY_DELAY).await;
        }
        loop {
            let batch = self.outbox.wait_for_batch().await;
            self.run_with_timeout(batch.exec_async(&mut commands.clone())).await?;
            self.outbox.remove_oldest(batch.len());
        }
    }
}
