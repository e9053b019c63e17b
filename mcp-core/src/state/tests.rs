//! Unit tests of the tables.

use std::cell::RefCell;
use std::future::Ready;
use std::pin::{Pin, pin};
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use super::{InputRequestTable, KeyReuse, SubscriberRegistry, SuspendedCallTable, TaskTable};
use crate::accounting::CallerId;
use crate::limits::Limits;
use crate::protocol::{Capability, Change, InputRequest};

fn create_runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn create_request() -> InputRequest {
    InputRequest::new("key", Capability::Roots, "{}".into())
}

fn send_requests(table: &InputRequestTable) -> Vec<String> {
    table.collect_for_sending().into_iter().map(|request| request.key).collect()
}

fn deliver_response(table: &InputRequestTable, key: &str) {
    table.deliver_responses(serde_json::from_str(&format!(r#"{{"{key}":{{}}}}"#)).unwrap());
}

#[test]
fn suspended_calls_evict_the_oldest_at_the_count_limit() {
    let runtime = create_runtime();
    let table = SuspendedCallTable::new(&Limits { suspended_calls: 2, ..Limits::default() });
    let caller = CallerId::unique();
    let ids = [1, 2, 3].map(|waiter| table.insert(waiter, caller, 1, runtime.handle()).unwrap());
    assert_eq!(ids.map(|id| table.remove(id)), [None, Some(2), Some(3)]);
    assert_eq!(table.remove(ids[1]), None);
}

#[test]
fn suspended_call_is_dropped_after_the_timeout() {
    let runtime = create_runtime();
    let limits = Limits { answer_timeout: Duration::from_millis(1), ..Limits::default() };
    let table = SuspendedCallTable::new(&limits);
    let (sender, receiver) = oneshot::channel::<()>();
    let id = table.insert(sender, CallerId::unique(), 1, runtime.handle()).unwrap();
    let outcome =
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(30), receiver).await });
    assert!(matches!(outcome, Ok(Err(_))));
    assert!(table.remove(id).is_none());
}

#[test]
fn task_is_evicted_only_after_its_result_is_fetched() {
    let table = TaskTable::new(&Limits { tasks: 1, ..Limits::default() });
    let caller = CallerId::unique();
    let (registration, charges) = table.admit("first".into(), (), caller, 1).unwrap();
    assert!(table.get_running_task("first").is_some());
    let (sender, evicted_ids) = mpsc::channel();
    table.finish("first", charges, 1, move |id| sender.send(id).unwrap());
    drop(registration);
    assert!(table.list_running().is_empty());
    assert!(table.admit("second".into(), (), caller, 1).is_err());

    table.mark_fetched("first");
    assert!(table.admit("second".into(), (), caller, 1).is_ok());
    assert_eq!(evicted_ids.try_recv().unwrap(), "first");
}

#[test]
fn input_request_fails_unless_enabled() {
    let table = InputRequestTable::default();
    let outcome = poll_once(pin!(table.request_input(create_request())));
    assert!(matches!(outcome, Poll::Ready(Err(_))));
}

#[test]
fn concurrent_input_requests_form_one_batch_with_distinct_keys() {
    let table = InputRequestTable::default();
    table.enable_requests(KeyReuse::AfterResponse);
    let mut first = pin!(table.request_input(create_request()));
    let mut second = pin!(table.request_input(create_request()));
    assert!(poll_once(first.as_mut()).is_pending());
    assert!(poll_once(second.as_mut()).is_pending());
    assert!(!table.has_pending());
    assert!(poll_once(first.as_mut()).is_pending());
    assert_eq!(send_requests(&table), ["key", "key-2"]);

    table.close();
    assert!(matches!(poll_once(first), Poll::Ready(Err(_))));
}

#[test]
fn task_ignores_an_early_response_and_never_reuses_a_key() {
    let table = InputRequestTable::default();
    table.enable_requests(KeyReuse::Never);
    for expected_key in ["key", "key-2"] {
        let mut response = pin!(table.request_input(create_request()));
        assert!(poll_once(response.as_mut()).is_pending());
        deliver_response(&table, expected_key);
        assert!(poll_once(response.as_mut()).is_pending());
        assert_eq!(send_requests(&table), [expected_key]);
        deliver_response(&table, expected_key);
        assert!(matches!(poll_once(response), Poll::Ready(Ok(json)) if json == "{}"));
    }
}

#[test]
fn subscriber_receives_each_matching_change_once() {
    let registry = SubscriberRegistry::default();
    let subscription =
        registry.subscribe(crate::caller::Caller::Local, |change| *change != Change::Prompts);
    for change in [Change::Tools, Change::Prompts, Change::Tools] {
        registry.publish(&change);
    }
    let received = RefCell::new(Vec::new());
    let record_change = |change: &Change| received.borrow_mut().push(change.clone());
    assert!(
        poll_once(pin!(subscription.deliver(|| None::<Ready<()>>, record_change))).is_pending()
    );
    assert!(*received.borrow() == [Change::Tools]);
}
