//! One set of tests for the stores in memory and on Redis.

mod backend;
mod eviction;
mod sessions;

use std::sync::Arc;
use std::time::{Duration, Instant};

use mcp_fn::http::{MemorySessions, SessionStore};
use mcp_fn::redis::{ConnectError, Redis};
use mcp_fn::replicas::{Backend, MemoryBackend};

const TEST_TIMEOUT: Duration = Duration::from_secs(60);
const SHORT_DURATION: Duration = Duration::from_millis(50);

/// One replica's handles to the shared stores.
struct Replica {
    backend: Arc<dyn Backend>,
    sessions: Arc<dyn SessionStore>,
}

fn create_memory_replicas() -> [Replica; 3] {
    let first = MemoryBackend::new();
    let sessions = Arc::new(MemorySessions::new());
    [first.sibling(), first.sibling(), first]
        .map(|backend| Replica { backend: Arc::new(backend), sessions: sessions.clone() })
}

async fn create_redis_replicas() -> [Replica; 3] {
    let url = std::env::var("TEST_REDIS_URL").expect("TEST_REDIS_URL names a scratch Redis");
    let prefix = format!("test-{}", fastrand::u64(..));
    let connect_replica = async || {
        let redis = Redis::connect(&url, &prefix).await.unwrap();
        assert!(!format!("{redis:?}").contains('@'));
        Replica { backend: redis.clone(), sessions: redis }
    };
    [connect_replica().await, connect_replica().await, connect_replica().await]
}

async fn wait_until(description: &str, condition: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + TEST_TIMEOUT;
    while !condition().await {
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        tokio::time::sleep(SHORT_DURATION).await;
    }
}

/// Runs each function, which takes three replicas, on the memory store and on Redis.
macro_rules! test_both_stores {
    ($(async fn $name:ident($replicas:pat) $body:block)*) => {$(
        async fn $name($replicas: [crate::Replica; 3]) $body

        mod $name {
            #[tokio::test]
            async fn in_memory() {
                super::$name(crate::create_memory_replicas()).await;
            }

            #[tokio::test]
            #[ignore = "needs Redis: `tests/interop/run redis-stores` starts one and runs this"]
            async fn on_redis() {
                super::$name(crate::create_redis_replicas().await).await;
            }
        }
    )*};
}
use test_both_stores;

#[tokio::test]
async fn a_url_that_cannot_be_read_is_refused_without_being_repeated() {
    let faulty = [
        "hunter2",
        "http://:hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1:port",
        "redis://:hunter2@127.0.0.1/first",
        "redis://:hunter2/x@127.0.0.1",
        "redis://127.0.0.1:0#hunter2@127.0.0.1",
    ];
    for url in faulty {
        let error = Redis::connect(url, "test").await.unwrap_err();
        assert!(matches!(error, ConnectError::Url), "{url}: {error}");
    }
    assert!(matches!(Redis::connect("", "").await, Err(ConnectError::Prefix)));
}

#[test]
fn parsed_commands_do_not_show_the_password() {
    use mcp_fn::cli::Commands;
    use mcp_fn::cli::clap::{Command, FromArgMatches, Subcommand};

    let words = ["server", "serve", "--http", "--redis", "redis://:hunter2@127.0.0.1"];
    let matches = Commands::augment_subcommands(Command::new("server")).get_matches_from(words);
    let shown = format!("{:?}", Commands::from_arg_matches(&matches).unwrap());
    assert!(shown.contains("serve") && !shown.contains("hunter2"), "{shown}");
}
