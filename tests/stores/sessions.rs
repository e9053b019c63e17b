use mcp_fn::http::{Event, SessionLimits};

use crate::{Replica, SHORT_DURATION, test_both_stores, wait_until};

fn event(stream: &str, number: u64, message: &str) -> Event {
    Event { stream: stream.into(), number, message: message.into(), is_last: number == 11 }
}

async fn numbers(replica: &Replica, stream: &str) -> Vec<u64> {
    let events = replica.sessions.events("a", stream, 0).await.unwrap();
    events.iter().map(|event| event.number).collect()
}

async fn ids(replica: &Replica) -> Vec<String> {
    let mut ids = replica.sessions.list().await.unwrap();
    assert_eq!(replica.sessions.count().await.unwrap(), ids.len());
    ids.sort();
    ids
}

test_both_stores! {
    async fn a_session_is_seen_everywhere_until_it_is_destroyed([one, two, _]) {
        let limits = SessionLimits::default();
        assert!(one.sessions.create("a", "é", &limits).await.unwrap());
        let created = two.sessions.get("a").await.unwrap().unwrap();
        tokio::time::sleep(SHORT_DURATION).await;
        assert_eq!(two.sessions.get("a").await.unwrap().unwrap(), created);
        let touched = two.sessions.touch("a", true, &limits).await.unwrap().unwrap();
        assert!(&*touched.record == "é" && touched.last_used > created.last_used);
        one.sessions.append("a", &event("f", 0, "x"), &limits).await.unwrap();
        two.sessions.destroy("a").await.unwrap();
        one.sessions.append("a", &event("f", 1, "x"), &limits).await.unwrap();
        assert!(!one.sessions.update("a", "é", "new", &limits).await.unwrap());
        assert_eq!(one.sessions.touch("a", true, &limits).await.unwrap(), None);
        assert!(ids(&one).await.is_empty() && numbers(&one, "f").await.is_empty());
    }

    async fn only_one_of_two_changes_to_the_same_record_is_made([one, two, _]) {
        let limits = SessionLimits::default();
        one.sessions.create("a", "old", &limits).await.unwrap();
        let (first, second) = tokio::join!(
            one.sessions.update("a", "old", "first", &limits),
            two.sessions.update("a", "old", "second", &limits),
        );
        let record = one.sessions.get("a").await.unwrap().unwrap().record;
        assert_eq!((first.unwrap(), second.unwrap()), (&*record == "first", &*record == "second"));
        assert_ne!(&*record, "old");
    }

    async fn the_oldest_session_with_no_call_is_evicted_first([one, two, _]) {
        let mut limits = SessionLimits::default();
        limits.count = 3;
        for id in ["d", "c", "b", "a"] {
            assert!(one.sessions.create(id, "{}", &limits).await.unwrap());
            one.sessions.touch(id, id == "d", &limits).await.unwrap();
        }
        assert_eq!(ids(&two).await, ["a", "b", "d"]);
    }

    async fn an_idle_session_goes_with_its_events_and_frees_its_place([one, ..]) {
        let mut limits = SessionLimits::default();
        limits.count = 1;
        one.sessions.create("a", "{}", &limits).await.unwrap();
        one.sessions.append("a", &event("f", 0, "x"), &limits).await.unwrap();
        let mut hasty = limits.clone();
        hasty.idle_timeout = SHORT_DURATION;
        one.sessions.touch("a", true, &hasty).await.unwrap();
        wait_until("it expires", async || one.sessions.get("a").await.unwrap().is_none()).await;
        assert!(numbers(&one, "f").await.is_empty());
        assert!(one.sessions.create("b", "{}", &limits).await.unwrap());
        assert_eq!(ids(&one).await, ["b"]);
    }

    async fn a_streams_events_come_back_as_they_were_and_in_order([one, two, _]) {
        let limits = SessionLimits::default();
        one.sessions.create("a", "{}", &limits).await.unwrap();
        let own = |number| event("f", number, ["", "a:b é\n"][number as usize % 2]);
        for number in 0..12 {
            for event in [own(number), event("f0", number, "other"), event("e", number, "other")] {
                one.sessions.append("a", &event, &limits).await.unwrap();
            }
        }
        assert_eq!(two.sessions.events("a", "f", 8).await.unwrap(), [8, 9, 10, 11].map(own));
    }

    async fn the_oldest_events_give_way_but_never_the_newest([one, ..]) {
        let mut limits = SessionLimits::default();
        limits.event_bytes = 25_000;
        one.sessions.create("a", "{}", &limits).await.unwrap();
        for (stream, number) in [("f", 0), ("e", 0), ("f", 1)] {
            let event = event(stream, number, &"x".repeat(10_000));
            one.sessions.append("a", &event, &limits).await.unwrap();
        }
        assert_eq!([numbers(&one, "e").await, numbers(&one, "f").await], [[0], [1]]);
        one.sessions.append("a", &event("f", 2, &"x".repeat(50_000)), &limits).await.unwrap();
        assert_eq!([numbers(&one, "e").await, numbers(&one, "f").await], [vec![], vec![2]]);
    }
}
