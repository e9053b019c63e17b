//! Lists whose cursors repeat or never end.

use std::time::Duration;

use mcp_fn::client::{Client, Error};
use serde_json::{Value, json};

use crate::mock::{MockServer, format_response};
use crate::tests;

fn create_page(name: &str, cursor: impl Into<Value>) -> Value {
    json!({ "tools": [{ "name": name, "inputSchema": {} }], "nextCursor": cursor.into() })
}

/// Starts a server that answers the `tools/list` request number `index` with `get_page(index)`.
fn serve_pages(get_page: impl Fn(usize) -> Value + Send + 'static) -> MockServer {
    let mut indexes = 0..;
    MockServer::start(move |seen| {
        seen.has_method("tools/list").then(|| seen.format_result(get_page(indexes.next().unwrap())))
    })
}

async fn list_names(mock: &MockServer) -> Result<Vec<String>, Error> {
    let tools = Client::http(&mock.url).await?.tools().await?;
    Ok(tools.into_iter().map(|tool| tool.name).collect())
}

tests! {
    async fn a_cursor_cycle_returns_each_item_once() {
        for cursor in ["", "again"] {
            assert_eq!(list_names(&serve_pages(move |_| create_page("a", cursor))).await.unwrap(), ["a"]);
        }
        let mock = serve_pages(|index| create_page(["a", "b"][index % 2], ["1", ""][index % 2]));
        assert_eq!(list_names(&mock).await.unwrap(), ["a", "b"]);
    }

    async fn a_repeated_cursor_is_followed_while_it_returns_new_items() {
        let mock = serve_pages(|index| create_page(["a", "b", "c"][index], (index < 2).then_some("")));
        assert_eq!(list_names(&mock).await.unwrap(), ["a", "b", "c"]);
    }

    async fn a_rejected_cursor_ends_the_list_only_if_it_is_empty() {
        for (cursor, is_end) in [("", true), ("2", false)] {
            let mock = MockServer::start(move |seen| {
                let error = json!({ "id": seen.body["id"], "error": { "code": -32602, "message": "?" } });
                if seen.body["params"]["cursor"] == cursor {
                    return Some(format_response(200, "", &error.to_string()));
                }
                seen.has_method("tools/list").then(|| seen.format_result(create_page("a", cursor)))
            });
            assert_eq!(list_names(&mock).await.is_ok(), is_end);
        }
    }

    async fn endless_cursors_are_an_error() {
        let mock = serve_pages(|index| create_page("a", (index < 1000).then(|| index.to_string())));
        let error = list_names(&mock).await.unwrap_err();
        assert!(error.to_string().contains("100 consecutive pages"), "{error}");
    }

    async fn message_values_covers_each_page_and_all_pages_together() {
        for item_count in [2000, 300] {
            let mock = serve_pages(move |index| {
                let mut page = create_page(&index.to_string(), (index < 9).then(|| index.to_string()));
                page["tools"][0]["inputSchema"]["enum"] = vec![0; item_count].into();
                page
            });
            let client = Client::builder().message_values(1000).http(&mock.url).await.unwrap();
            let error = client.tools().await.unwrap_err();
            assert!(error.to_string().contains("`message_values` = 1000"), "{error}");
        }
    }

    async fn total_timeout_covers_all_pages() {
        let mock = serve_pages(|index| {
            std::thread::sleep(Duration::from_millis(100));
            create_page(&index.to_string(), (index < 30).then(|| index.to_string()))
        });
        let timeout = Duration::from_secs(1);
        let client = Client::builder().total_timeout(timeout).http(&mock.url).await.unwrap();
        let outcome = client.tools().await;
        assert!(matches!(outcome, Err(Error::Timeout(_))), "{outcome:?}");
    }
}
