//! The core's `Backend`. The operations themselves are in `replicas.lua`.

use std::time::Duration;

use mcp_fn_core::backend::{Backend, Listener, StoreFuture, Unavailable};
use mcp_fn_core::util::generate_random_id;

use crate::Redis;
use crate::scripts::to_milliseconds;
use crate::tasks::LOST_REPLICA;

impl Backend for Redis {
    fn replica(&self) -> &str {
        &self.replica.id
    }

    fn sealing_key(&self) -> [u8; 32] {
        self.replica.get_state().key
    }

    fn nonce(&self) -> Result<String, Unavailable> {
        // An outage may change the epoch, which would invalidate the nonce after the user has
        // responded.
        self.replica.get_connection()?;
        Ok(format!("{}.{}", self.replica.get_state().epoch, generate_random_id()))
    }

    fn spend<'a>(&'a self, nonce: &'a str, lifetime: Duration) -> StoreFuture<'a, bool> {
        let (epoch, id) = nonce.split_once('.').unwrap_or_default();
        let mut invocation = self.replica.scripts.prepare_replica_operation("spend");
        invocation.arg((epoch, id, to_milliseconds(lifetime)));
        Box::pin(async move { self.replica.invoke(&invocation).await })
    }

    fn save_task<'a>(
        &'a self,
        id: &'a str,
        record: &'a str,
        has_ended: bool,
        lifetime: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(self.replica.save_task(id, record, has_ended, lifetime))
    }

    fn load_task<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<String>> {
        Box::pin(self.replica.load_task(id))
    }

    fn remove_task<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(self.replica.remove_task(id))
    }

    fn is_alive<'a>(&'a self, replica_id: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            if replica_id == self.replica() {
                return Ok(true);
            }
            if replica_id == LOST_REPLICA {
                return Ok(false);
            }
            let mut invocation = self.replica.scripts.prepare_replica_operation("is_alive");
            let liveness: Option<bool> = self.replica.invoke(invocation.arg(replica_id)).await?;
            liveness.ok_or_else(|| Unavailable("a replica may still be reconnecting".into()))
        })
    }

    fn publish(&self, recipient: Option<&str>, topic: &'static str, message: String) {
        self.replica.outbox.enqueue_message(
            self.replica.format_channel(recipient),
            topic,
            &message,
        );
    }

    fn listen(&self, topic: &'static str, listener: Listener) {
        self.replica.inbox.add_listener(topic, listener);
    }
}
