//! The HTTP transport's `SessionStore`. The operations themselves are in `sessions.lua`.

use std::time::{Duration, UNIX_EPOCH};

use mcp_fn_core::backend::{StoreFuture, Unavailable};
use mcp_fn_core::util::lock;
use mcp_fn_http::{ActivityProbe, Event, SessionLimits, SessionStore, StoredSession};
use redis::{FromRedisValue, ScriptInvocation};

use crate::Redis;
use crate::journal::{JournalKey, JournalValue};
use crate::scripts::to_milliseconds;

const EVENT_FORMAT: &str = "1";

/// Sorts as text by stream, and then by number.
fn format_position(stream: &str, number: u64) -> String {
    format!("{stream}:{number:020}")
}

fn parse_event(member: &str) -> Option<Event> {
    let [stream, number, EVENT_FORMAT, is_last, message] =
        *member.splitn(5, ':').collect::<Vec<_>>()
    else {
        return None;
    };
    let (number, is_last) = (number.parse().ok()?, is_last.parse().ok()?);
    Some(Event { stream: stream.into(), number, message: message.into(), is_last })
}

fn to_saved((record, last_used_ms): (String, u64)) -> StoredSession {
    StoredSession {
        record: record.into(),
        last_used: UNIX_EPOCH + Duration::from_millis(last_used_ms),
    }
}

impl Redis {
    fn prepare_operation(&self, operation: &str, id: &str) -> ScriptInvocation<'static> {
        self.replica.scripts.prepare_session_operation(operation, id)
    }

    fn query_index<T: FromRedisValue + Send>(&self, operation: &str) -> StoreFuture<'_, T> {
        let invocation = self.replica.scripts.prepare_index_operation(operation);
        Box::pin(async move { self.replica.invoke(&invocation).await })
    }
}

impl SessionStore for Redis {
    fn create<'a>(
        &'a self,
        id: &'a str,
        record: &'a str,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let replica = &self.replica;
            // Checked first, so that no release is taken during an outage.
            replica.get_connection()?;
            let mut invocation = self.prepare_operation("create", id);
            invocation.arg((record, to_milliseconds(limits.idle_timeout)));
            invocation.arg((limits.count, limits.memory_bytes));
            invocation.arg((&replica.id, replica.pins.take_releases()));
            let (is_created, is_deletion_due) = replica.invoke(&invocation).await?;
            if is_deletion_due {
                replica.deletion_due.notify_one();
            }
            Ok(is_created)
        })
    }

    fn get<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        Box::pin(async move {
            let reply: Option<_> = self.replica.invoke(&self.prepare_operation("get", id)).await?;
            Ok(reply.map(to_saved))
        })
    }

    fn touch<'a>(
        &'a self,
        id: &'a str,
        is_call: bool,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, Option<StoredSession>> {
        Box::pin(async move {
            let replica = &self.replica;
            let sequence = replica.pins.allocate_sequence();
            let mut invocation = self.prepare_operation("touch", id);
            invocation.arg((is_call, to_milliseconds(limits.idle_timeout), &replica.id, sequence));
            let reply: Option<_> = replica.invoke(&invocation).await?;
            if reply.is_some() {
                replica.pins.insert(id, sequence);
            }
            Ok(reply.map(to_saved))
        })
    }

    fn update<'a>(
        &'a self,
        id: &'a str,
        old_record: &'a str,
        new_record: &'a str,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, bool> {
        let mut invocation = self.prepare_operation("update", id);
        invocation.arg((old_record, new_record, limits.memory_bytes));
        Box::pin(async move { self.replica.invoke_sized(&invocation, new_record.len()).await })
    }

    fn destroy<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let lifetime = self.replica.invoke(&self.prepare_operation("destroy", id)).await?;
            let key = JournalKey::Session(id.into());
            let lifetime = Duration::from_millis(lifetime);
            lock(&self.replica.journal).insert(key, JournalValue::Deleted, lifetime);
            Ok(())
        })
    }

    fn list(&self) -> StoreFuture<'_, Vec<String>> {
        self.query_index("list")
    }

    fn count(&self) -> StoreFuture<'_, usize> {
        self.query_index("count")
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        event: &'a Event,
        limits: &'a SessionLimits,
    ) -> StoreFuture<'a, ()> {
        let position = format_position(&event.stream, event.number);
        let member = format!("{position}:{EVENT_FORMAT}:{}:{}", event.is_last, event.message);
        let mut invocation = self.prepare_operation("append", id);
        invocation.arg((&event.stream, position, member, event.is_last, limits.event_bytes));
        invocation.arg(to_milliseconds(SessionLimits::OVERSIZED_EVENT_LIFETIME));
        Box::pin(async move { self.replica.invoke_sized(&invocation, event.message.len()).await })
    }

    fn events<'a>(
        &'a self,
        id: &'a str,
        stream: &'a str,
        first_number: u64,
    ) -> StoreFuture<'a, Vec<Event>> {
        Box::pin(async move {
            let mut invocation = self.prepare_operation("events", id);
            invocation.arg((format_position(stream, first_number), stream));
            // The size of the reply is not known beforehand.
            let members: Vec<String> = self.replica.invoke_sized(&invocation, usize::MAX).await?;
            let events = members.iter().map(|member| parse_event(member)).collect::<Option<_>>();
            events.ok_or_else(|| Unavailable(format!("an event is not in format {EVENT_FORMAT}")))
        })
    }

    fn register_activity_probe(&self, probe: ActivityProbe) {
        self.replica.pins.probes.register(probe);
    }
}
