use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::timeout;

use crate::{Replica, SHORT_DURATION, TEST_TIMEOUT, test_both_stores, wait_until};

fn listen(replica: &Replica) -> UnboundedReceiver<String> {
    let (sender, receiver) = unbounded_channel();
    replica.backend.listen("news", Box::new(move |message| drop(sender.send(message.into()))));
    receiver
}

async fn next(messages: &mut UnboundedReceiver<String>) -> String {
    timeout(TEST_TIMEOUT, messages.recv()).await.unwrap().unwrap()
}

test_both_stores! {
    async fn replicas_have_one_key_and_names_of_their_own([one, two, _]) {
        assert_eq!(one.backend.sealing_key(), two.backend.sealing_key());
        assert_ne!(one.backend.replica(), two.backend.replica());
    }

    async fn a_nonce_is_spent_by_only_one_replica([one, two, three]) {
        for _ in 0..20 {
            let nonce = one.backend.nonce().unwrap();
            let (second, third) = tokio::join!(
                two.backend.spend(&nonce, TEST_TIMEOUT),
                three.backend.spend(&nonce, TEST_TIMEOUT),
            );
            assert_ne!(second.unwrap(), third.unwrap());
            assert!(!one.backend.spend(&nonce, TEST_TIMEOUT).await.unwrap());
        }
    }

    async fn a_spent_nonce_is_forgotten_in_time([one, ..]) {
        let nonce = one.backend.nonce().unwrap();
        assert!(one.backend.spend(&nonce, SHORT_DURATION).await.unwrap());
        wait_until("it goes", async || one.backend.spend(&nonce, SHORT_DURATION).await.unwrap()).await;
    }

    async fn a_task_changes_until_it_has_ended([one, two, _]) {
        assert_eq!(two.backend.load_task("t").await.unwrap(), None);
        let steps = [("a", false, "a"), ("b", true, "b"), ("c", false, "b"), ("d", true, "b")];
        for (record, has_ended, kept) in steps {
            let is_saved = one.backend.save_task("t", record, has_ended, TEST_TIMEOUT).await.unwrap();
            assert_eq!(is_saved, record == kept);
            assert_eq!(two.backend.load_task("t").await.unwrap().unwrap(), kept);
        }
    }

    async fn a_task_expires([one, ..]) {
        assert!(one.backend.save_task("t", "a", true, SHORT_DURATION).await.unwrap());
        wait_until("it goes", async || one.backend.load_task("t").await.unwrap().is_none()).await;
    }

    async fn only_a_replica_that_has_stopped_is_dead([one, two, three]) {
        let stopped = three.backend.replica().to_owned();
        assert!(one.backend.is_alive(&stopped).await.unwrap());
        drop(three);
        wait_until("it is missed", async || {
            assert!(!matches!(one.backend.is_alive(two.backend.replica()).await, Ok(false)));
            matches!(one.backend.is_alive(&stopped).await, Ok(false))
        })
        .await;
        assert!(one.backend.is_alive(one.backend.replica()).await.unwrap());
    }

    async fn messages_reach_those_addressed_in_order([one, two, three]) {
        let [mut own, mut second, mut third] = [&one, &two, &three].map(listen);
        let message = |number: usize| format!("{number} é\n{}", " ".repeat(number));
        one.backend.publish(None, "other", "for another topic".into());
        for number in 0..2000 {
            let to = (number % 2 == 1).then_some(two.backend.replica());
            one.backend.publish(to, "news", message(number));
        }
        for number in 0..2000 {
            assert_eq!(next(&mut second).await, message(number));
            if number % 2 == 0 {
                assert_eq!(next(&mut third).await, message(number));
            }
        }
        two.backend.publish(None, "news", String::new());
        assert_eq!(next(&mut own).await, "");
    }
}
