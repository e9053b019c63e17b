//! Which session a store evicts at its limits.

use mcp_fn::http::SessionLimits;

use crate::{Replica, test_both_stores};

fn build_limits(count: usize) -> SessionLimits {
    let mut limits = SessionLimits::default();
    limits.count = count;
    limits
}

/// Creates a session and makes a call in it. False if the store rejects it.
async fn open_session(replica: &Replica, id: &str, owner: Option<&str>, limit: usize) -> bool {
    let record = serde_json::json!({ "owner": owner }).to_string();
    let limits = build_limits(limit);
    replica.sessions.create(id, &record, &limits).await.unwrap()
        && replica.sessions.touch(id, true, &limits).await.unwrap().is_some()
}

fn build_record(owner: &str, padding: usize) -> String {
    serde_json::json!({ "owner": owner, "values": "x".repeat(padding) }).to_string()
}

async fn list_sorted(replica: &Replica) -> Vec<String> {
    let mut ids = replica.sessions.list().await.unwrap();
    ids.sort();
    ids
}

test_both_stores! {
    async fn a_flood_evicts_only_its_own_callers_sessions([one, ..]) {
        for id in ["b1", "b2"] {
            assert!(open_session(&one, id, Some("b"), 4).await);
        }
        for index in 0..10 {
            assert!(open_session(&one, &format!("a{index}"), Some("a"), 4).await);
        }
        assert_eq!(list_sorted(&one).await, ["a8", "a9", "b1", "b2"]);
        assert_eq!(one.sessions.get("a0").await.unwrap(), None);
    }

    async fn a_lone_caller_fills_the_limit_and_is_evicted_for_another([one, ..]) {
        for id in ["a1", "a2", "a3"] {
            assert!(open_session(&one, id, Some("a"), 3).await);
        }
        one.sessions.touch("a1", true, &build_limits(3)).await.unwrap().unwrap();
        assert!(open_session(&one, "b1", Some("b"), 3).await);
        assert_eq!(list_sorted(&one).await, ["a1", "a3", "b1"]);
    }

    async fn a_flood_of_large_records_evicts_only_its_own_caller([one, ..]) {
        let mut limits = SessionLimits::default();
        limits.memory_bytes = 10_000;
        let small = build_record("b", 100);
        one.sessions.create("small", &small, &limits).await.unwrap();
        for index in 0..50 {
            let id = index.to_string();
            assert!(one.sessions.create(&id, &build_record("a", 1000), &limits).await.unwrap());
            one.sessions.touch(&id, true, &limits).await.unwrap();
        }
        assert!(one.sessions.update("small", &small, &build_record("b", 3000), &limits).await.unwrap());
        assert_eq!(list_sorted(&one).await, ["44", "45", "46", "47", "48", "49", "small"]);
    }

    async fn a_caller_with_only_active_sessions_is_rejected_and_evicts_nobody([one, ..]) {
        one.sessions.register_activity_probe(Box::new(|id| id.starts_with('a')));
        for (id, owner) in [("b1", "b"), ("a1", "a"), ("a2", "a"), ("a3", "a")] {
            assert!(open_session(&one, id, Some(owner), 4).await);
        }
        assert!(!open_session(&one, "a4", Some("a"), 4).await);
        assert_eq!(list_sorted(&one).await, ["a1", "a2", "a3", "b1"]);
    }

    async fn the_reserve_serves_a_new_caller_while_every_session_is_active([one, two, _]) {
        one.sessions.register_activity_probe(Box::new(|_| true));
        for id in ["a1", "a2", "a3"] {
            assert!(open_session(&one, id, Some("a"), 3).await);
        }
        assert!(open_session(&two, "b1", Some("b"), 3).await);
        assert_eq!(list_sorted(&two).await, ["a1", "a2", "a3", "b1"]);
    }

    async fn concurrent_handshakes_at_the_limit_do_not_evict_each_other([one, ..]) {
        for index in 0..32 {
            assert!(open_session(&one, &format!("old{index}"), None, 32).await);
        }
        for id in ["a", "b", "c", "d"] {
            assert!(one.sessions.create(id, "{}", &build_limits(32)).await.unwrap());
        }
        let ids = list_sorted(&one).await;
        assert_eq!(ids[..4], ["a", "b", "c", "d"]);
        assert_eq!(ids.len(), 32);
    }
}
