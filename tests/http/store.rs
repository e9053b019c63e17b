//! The bounds of the store in memory.

use mcp_fn::http::{Event, MemorySessions, SessionLimits, SessionStore};

fn event(number: u64, bytes: usize) -> Event {
    Event { stream: "s".into(), number, message: "x".repeat(bytes), is_last: false }
}

async fn numbers(store: &MemorySessions, id: &str) -> Vec<u64> {
    store.events(id, "s", 0).await.unwrap().iter().map(|event| event.number).collect()
}

#[tokio::test]
async fn the_oldest_events_give_way_in_a_session_and_across_sessions() {
    let (store, mut limits) = (MemorySessions::new(), SessionLimits::default());
    (limits.event_bytes, limits.memory_bytes) = (25_000, 35_000);
    for id in ["a", "b"] {
        assert!(store.create(id, "{}", &limits).await.unwrap());
        for number in 0..3 {
            store.append(id, &event(number, 10_000), &limits).await.unwrap();
        }
    }
    assert_eq!([numbers(&store, "a").await, numbers(&store, "b").await], [vec![2], vec![1, 2]]);
    store.append("b", &event(3, 30_000), &limits).await.unwrap();
    assert_eq!([numbers(&store, "a").await, numbers(&store, "b").await], [vec![2], vec![3]]);
    store.destroy("b").await.unwrap();
    store.append("b", &event(4, 1), &limits).await.unwrap();
    assert!(numbers(&store, "b").await.is_empty());
}

#[tokio::test]
async fn records_are_bounded_by_size_as_well_as_number() {
    let (store, mut limits) = (MemorySessions::new(), SessionLimits::default());
    limits.memory_bytes = 10;
    for id in ["a", "b", "c"] {
        assert!(store.create(id, "12345", &limits).await.unwrap());
        store.touch("a", true, &limits).await.unwrap();
    }
    assert!(store.get("b").await.unwrap().is_none());
    store.touch("c", true, &limits).await.unwrap();
    assert!(store.update("a", "12345", &"x".repeat(20), &limits).await.is_err());
    assert!(!store.update("a", "stale", "1", &limits).await.unwrap());
    assert_eq!(store.count().await.unwrap(), 2);
}
