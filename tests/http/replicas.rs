//! Two replicas that share a store, with each request sent to the one that makes it hardest.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use mcp_fn::http::{Event, Http, MemorySessions, SessionLimits, SessionStore, StoredSession};
use mcp_fn::replicas::{Backend, MemoryBackend, StoreFuture, Unavailable};
use serde_json::json;

use crate::client::{
    Client, HANDSHAKE_REVISION, build_call_params, build_cancellation, build_name_response,
    build_request,
};
use crate::server::{RUNTIME, RunningServer, create_builder, start_server_with};
use crate::support::assert_contains;

/// Counts its trips, and can be down.
#[derive(Default)]
struct Remote {
    sessions: MemorySessions,
    trips: AtomicUsize,
    is_down: AtomicBool,
}

macro_rules! trips {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name<'a>(&'a self, $($argument: $type),*) -> StoreFuture<'a, $output> {
            self.trips.fetch_add(1, SeqCst);
            match self.is_down.load(SeqCst) {
                true => Box::pin(async { Err(Unavailable("it is down".into())) }),
                false => self.sessions.$name($($argument),*),
            }
        }
    )*};
}

impl SessionStore for Remote {
    trips! {
        create(id: &'a str, record: &'a str, limits: &'a SessionLimits) -> bool;
        get(id: &'a str) -> Option<StoredSession>;
        touch(id: &'a str, is_call: bool, limits: &'a SessionLimits) -> Option<StoredSession>;
        update(id: &'a str, old: &'a str, new: &'a str, limits: &'a SessionLimits) -> bool;
        destroy(id: &'a str) -> ();
        list() -> Vec<String>;
        count() -> usize;
        append(id: &'a str, event: &'a Event, limits: &'a SessionLimits) -> ();
        events(id: &'a str, stream: &'a str, from: u64) -> Vec<Event>;
    }
}

struct Pair {
    a: RunningServer,
    b: RunningServer,
    /// One session, as it is reached on each.
    on_a: Client,
    on_b: Client,
    store: Arc<Remote>,
}

fn pair() -> Pair {
    let (first, store) = (MemoryBackend::new(), Arc::new(Remote::default()));
    let [a, b] = [first.sibling(), first].map(|backend| {
        let brief =
            create_builder().limits(|limits| limits.grace_period = Duration::from_millis(50));
        start_server_with(
            brief.backend(Arc::new(backend)),
            Http::new().session_store(store.clone()),
        )
    });
    let on_a = a.client.open_session(HANDSHAKE_REVISION);
    Pair { on_b: on_a.with_url(&b.client.url), on_a, a, b, store }
}

#[test]
fn values_are_shared() {
    let pair = pair();
    let counts =
        [&pair.on_a, &pair.on_b, &pair.on_a].map(|on| on.call("increment", json!({})).read_text());
    assert_eq!(counts, ["tester 1", "tester 2", "tester 3"]);
}

#[test]
fn an_answer_reaches_the_replica_that_asked() {
    let pair = pair();
    let mut stream = pair.on_a.call("greet", json!({}));
    assert_eq!(
        pair.on_b.post(&build_name_response(&stream.expect_method("elicitation/create"))).status,
        202
    );
    assert_eq!(stream.read_text(), "Hello, Ada");
}

#[test]
fn a_cancellation_reaches_the_replica_that_runs_the_call() {
    let pair = pair();
    let _stream =
        pair.on_a.post(&build_request(4, "tools/call", build_call_params("block", json!({}))));
    pair.on_b.post(&build_cancellation(4));
    pair.a.blocked_calls.wait_until_cancelled();
}

#[test]
fn delete_ends_the_calls_and_streams_of_every_replica() {
    let pair = pair();
    let (mut changes, _held) = (pair.on_a.get(), pair.on_a.call("block", json!({})));
    assert_eq!(pair.on_b.send("DELETE", "").status, 204);
    assert_eq!(changes.read_message(), None);
    pair.a.blocked_calls.wait_until_cancelled();
}

#[test]
fn subscriptions_and_log_levels_reach_the_replica_that_has_the_stream() {
    let pair = pair();
    let (mut changes, mut held) = (pair.on_a.get(), pair.on_a.call("block", json!({})));
    pair.on_b.request("resources/subscribe", json!({ "uri": "notes://a" }));
    pair.on_b.request("logging/setLevel", json!({ "level": "debug" }));
    pair.b.server.resource_updated("notes://other");
    pair.b.server.resource_updated("notes://a");
    assert_eq!(
        changes.expect_method("notifications/resources/updated")["params"]["uri"],
        "notes://a"
    );
    pair.a.blocked_calls.release();
    held.expect_method("notifications/progress");
    assert_eq!(held.expect_method("notifications/message")["params"]["level"], "debug");
}

#[test]
fn a_stream_is_resumed_on_another_replica() {
    let pair = pair();
    let mut first = pair.on_a.call("block", json!({}));
    first.expect_method("notifications/progress");
    let rest = pair.on_b.resume_stream(&first);
    assert_eq!(first.read_message(), None);
    pair.a.blocked_calls.release();
    assert_eq!(rest.read_text(), "released");
}

#[test]
fn a_stream_whose_holder_has_died_ends_with_an_error() {
    let pair = pair();
    let mut first =
        pair.on_a.post(&build_request(4, "tools/call", build_call_params("block", json!({}))));
    first.expect_method("notifications/progress");
    // A replica in this process cannot be killed, so the id is made to name one that is gone.
    let (alive, dead) = (pair.a.server.backend().replica(), MemoryBackend::new());
    first.last_event_id = first.last_event_id.map(|id| id.replace(alive, dead.replica()));
    let reply = pair.on_b.resume_stream(&first).read_reply();
    assert_eq!(reply["id"], 4);
    assert_contains(&reply["error"].to_string(), &["was lost"]);
}

#[test]
fn a_call_that_a_stopping_replica_gives_up_ends_with_an_error() {
    let mut pair = pair();
    let mut first = pair.on_a.call("block", json!({}));
    first.expect_method("notifications/progress");
    let rest = pair.on_b.resume_stream(&first);
    pair.a.start_shutdown();
    assert_contains(&rest.read_reply()["error"].to_string(), &["stopped"]);
}

#[test]
fn a_stateless_call_makes_no_trip_and_a_plain_one_in_a_session_makes_one() {
    let pair = pair();
    pair.a.blocked_calls.release();
    let before = pair.store.trips.load(SeqCst);
    assert_eq!(pair.on_a.call_stateless("block", json!({})).read_text(), "released");
    assert_eq!(pair.store.trips.load(SeqCst), before);
    assert_eq!(pair.on_b.call("add", json!({ "a": 1, "b": 1 })).read_text(), "2");
    assert_eq!(pair.store.trips.load(SeqCst), before + 1);
}

#[test]
fn a_store_that_is_down_means_503_and_loses_no_session_or_reply() {
    let pair = pair();
    let mut held = pair.on_a.call("block", json!({}));
    held.expect_method("notifications/progress");
    let away = pair.on_b.with_header("last-event-id", held.last_event_id.as_ref().unwrap());
    pair.store.is_down.store(true, SeqCst);
    let (on, fresh) = (&pair.on_b, &pair.b.client);
    for answer in [
        on.call("increment", json!({})),
        on.get(),
        on.send("DELETE", ""),
        fresh.initialize(HANDSHAKE_REVISION),
    ] {
        assert_eq!(answer.read_error(), (503, -31001));
    }
    assert_eq!(fresh.call_add().read_text(), "5");
    pair.a.blocked_calls.release();
    assert_eq!(held.read_text(), "released");
    pair.store.is_down.store(false, SeqCst);
    assert_eq!(away.get().read_text(), "released");
}

#[test]
fn a_record_of_another_format_is_refused_and_not_misread() {
    let pair = pair();
    RUNTIME.block_on(async {
        let id = &pair.store.list().await.unwrap()[0];
        let old = pair.store.get(id).await.unwrap().unwrap().record;
        let new = old.replace("\"format\":1", "\"format\":2");
        assert!(pair.store.update(id, &old, &new, &SessionLimits::default()).await.unwrap());
    });
    assert_eq!(pair.on_b.call("increment", json!({})).status, 503);
}
