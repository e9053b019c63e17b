//! A child process: how it starts, dies and is seen out.

use std::process::Command;
use std::time::Duration;

use mcp_fn::Revision;
use mcp_fn::client::{Client, Error};

use crate::{create_server_command, tests, wait_until};

/// A shell script as a server. `welcome` answers `initialize`, with `$name` as the server's name.
fn script(body: &str) -> Command {
    const WELCOME: &str = r#"welcome() {
        id=${1#*\"id\":}
        printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18",' "${id%%,*}"
        printf '"capabilities":{},"serverInfo":{"name":"%s","version":"1"}}}\n' "$name"
    }"#;
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{WELCOME}\n{body}")]);
    command
}

/// One that ignores its input and SIGTERM, and has a child. Its name is their process ids.
async fn stubborn() -> (Client, String) {
    let body = r#"trap '' TERM; sleep 600 & name="$$,$!"; read -r line; welcome "$line"; wait"#;
    let client =
        Client::builder().revision(Revision::V2025_06_18).spawn(script(body)).await.unwrap();
    let ids = client.server().implementation.name.clone();
    assert_eq!(running(&ids), 2);
    (client, ids)
}

fn running(ids: &str) -> usize {
    let states = Command::new("ps").args(["-o", "stat=", "-p", ids]).output().unwrap().stdout;
    String::from_utf8_lossy(&states).lines().filter(|state| !state.trim().starts_with('Z')).count()
}

tests! {
    async fn a_child_that_dies_gives_its_status_and_last_words() {
        let client = Client::spawn(create_server_command()).await.unwrap();
        for tool in ["crash", "count_hanging_calls"] {
            let error = client.call_tool(tool, ()).await.unwrap_err();
            let Error::Exited { status, stderr } = &error else { panic!("{error}") };
            assert_eq!(status.code(), Some(7));
            assert!(stderr.ends_with("fatal test error"), "{stderr}");
        }
    }

    async fn only_the_end_of_a_long_stderr_is_kept() {
        let error = Client::spawn(script("yes noise | head -n 50000 >&2; echo why >&2; exit 3")).await;
        let Err(Error::Exited { stderr, .. }) = error else { panic!("{error:?}") };
        assert!(stderr.starts_with("noise\n") && stderr.ends_with("why") && stderr.len() < 5000);
    }

    async fn a_missing_program_is_named() {
        let error = Client::spawn(Command::new("/no/such/server")).await.unwrap_err();
        assert!(error.to_string().contains("cannot start /no/such/server"), "{error}");
    }

    async fn an_older_server_is_found_however_it_takes_the_probe() {
        let refuse = r#"echo '{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"?"}}'"#;
        for reaction in [refuse, "exit 1", "echo this is not JSON"] {
            let body = format!(
                r#"while read -r line; do case $line in
                    *server/discover*) {reaction};; *'"initialize"'*) welcome "$line";;
                esac; done"#
            );
            let client = Client::spawn(script(&body)).await.unwrap();
            assert_eq!(client.server().revision, Revision::V2025_06_18);
        }
    }

    async fn an_error_without_an_id_ends_discovery_and_no_other_request() {
        let body = r#"while read -r line; do case $line in
            *'"initialize"'*|*tools/list*) welcome "$line";;
            *) echo '{"jsonrpc":"2.0","id":null,"error":{"code":-32022,"message":"?",
                "data":{"supported":["2025-06-18"]}}}' | tr -d '\n'; echo;;
        esac; done"#;
        let builder = Client::builder().timeout(Duration::from_secs(10));
        let error = builder.revision(Revision::LATEST).spawn(script(body)).await.unwrap_err();
        assert_eq!(error.code(), Some(-32022), "{error}");
        // `notifications/initialized` gets the error while `tools/list` is in flight.
        assert_eq!(Client::spawn(script(body)).await.unwrap().tools().await.unwrap(), []);
    }

    async fn a_reply_that_is_not_json_fails_its_request_without_a_timeout() {
        let replies = [
            r#"{"id":2,"result":{"text":"\001"}}"#,
            r#"{"result":{"text":"\001","id":7},"jsonrpc":"2.0","id":2}"#,
            r#"{"result":{"text":"a\nb"},"id":2}"#,
            r#"{"result":{"value":NaN},"id":2}"#,
            r#"{"id":2,"result":{"text":"\377"}}"#,
            r#"{"id":2,"result":{"text":"#,
            r#"{"id":2,"result":{},"result":{}}"#,
        ];
        for reply in replies {
            let body = format!(
                r#"read -r line; welcome "$line"; read -r line; read -r line
                printf '{reply}\n'; cat >/dev/null"#
            );
            let builder = Client::builder().revision(Revision::V2025_06_18).timeout(Duration::from_secs(10));
            let error = builder.spawn(script(&body)).await.unwrap().call_tool("any", ()).await.unwrap_err();
            assert!(matches!(error, Error::Unexpected(_)), "{error} for {reply}");
        }
    }

    async fn line_separators_in_a_request_are_escaped() {
        let body = r#"read -r line; case $line in *'a\u2028\u2029\u0085'*) name=escaped;; esac
            welcome "$line"; cat >/dev/null"#;
        let builder = Client::builder().revision(Revision::V2025_06_18).info("a\u{2028}\u{2029}\u{85}", "1");
        assert_eq!(builder.spawn(script(body)).await.unwrap().server().implementation.name, "escaped");
    }

    async fn closing_ends_a_stubborn_child_and_its_own() {
        let (client, ids) = stubborn().await;
        client.close().await;
        wait_until(async || running(&ids) == 0).await;
    }

    async fn dropping_ends_a_stubborn_child_and_its_own() {
        let (_, ids) = stubborn().await;
        wait_until(async || running(&ids) == 0).await;
    }

    async fn the_end_of_the_runtime_ends_a_stubborn_child_and_its_own() {
        let in_own_runtime = || tokio::runtime::Runtime::new().unwrap().block_on(stubborn());
        let (_client, ids) = std::thread::spawn(in_own_runtime).join().unwrap();
        wait_until(async || running(&ids) == 0).await;
    }
}
