//! Reading hosts' configuration files.

use std::path::Path;

use mcp_fn::proxy::{Config, ConfigError, Source};

use crate::harness::tests;
use crate::*;

fn read_config(directory: &Path, contents: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    let path = directory.join(".vscode/mcp.json");
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, contents).unwrap();
    Config::from_path(path)
}

tests! {
    fn a_file_with_comments_and_variables_starts_its_servers() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("mcp-fn.txt"), "from_file").unwrap();
        std::fs::write(directory.path().join(".env"), "# Comment\r\nFROM_ENV_FILE=\"a b\"\r\n").unwrap();
        let program = json!(std::env::current_exe().unwrap());
        let text = format!(
            r#"{{ // Comment
              "servers": {{
                "my server": {{
                  "command": {program}, "args": ["${{UNSET_IN_THIS_TEST:---upstream}}"], /* comment */
                  "env": {{ "TOOL_NAME_FILE": "${{workspaceFolder}}/${{env:CARGO_PKG_NAME}}.txt", "PORT": 1 }},
                  "envFile": ".env",
                }},
                "off": {{ "command": "${{UNSET_IN_THIS_TEST}}", "disabled": true }},
              }},
            }}"#
        );
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [format!("\u{feff}{text}").into_bytes(), utf16] {
            let mut config = read_config(directory.path(), contents).unwrap();
            let entry = config.entries.pop().filter(|_| config.entries.is_empty()).unwrap();
            let Source::Proxy(proxy) = entry.source else { panic!("not a proxy") };
            block_on(async {
                let gateway = start_server(create_gateway_builder().mount_as(entry.prefix, *proxy)).await;
                let client = connect(&gateway, STATELESS).await;
                wait_until(async || list_tool_names(&client).await.contains(&"my_server_from_file".into())).await;
                let names: Vec<String> = client.call("my_server_list_variables", ()).await.unwrap();
                assert!(names.contains(&"FROM_ENV_FILE".into()) && names.contains(&"PORT".into()));
            });
        }
    }

    fn urls_and_apis_are_read_and_unsupported_or_recursive_entries_are_skipped() {
        let directory = tempfile::tempdir().unwrap();
        let servers = json!({ "mcpServers": {
            "api": { "openapi": "api.yaml", "baseUrl": "http://127.0.0.1:1", "headers": { "x-key": "k" } },
            "itself": { "command": "mcp-fn", "args": ["--config", "${workspaceFolder}/.vscode/mcp.json"] },
            "legacy": { "type": "sse", "url": "http://127.0.0.1:1/sse" },
            "remote": { "httpUrl": "http://127.0.0.1:1/mcp" },
        } });
        let config = read_config(directory.path(), servers.to_string()).unwrap();
        let [api, remote] = &config.entries[..] else { panic!("{config:?}") };
        let (Source::OpenApi(api), Source::Proxy(remote)) = (&api.source, &remote.source) else { panic!("{config:?}") };
        assert_eq!(Path::new(&api.document), directory.path().join("api.yaml"));
        assert_eq!(api.base_url.as_deref(), Some("http://127.0.0.1:1"));
        assert_eq!(api.headers, [("x-key".into(), "k".into())]);
        assert_eq!(remote.get_url(), Some("http://127.0.0.1:1/mcp"));
        assert_eq!(config.warnings.len(), 2);
    }

    fn an_invalid_file_gets_an_error_that_names_the_cause() {
        let directory = tempfile::tempdir().unwrap();
        for (text, expected) in [
            ("", "no enabled server"),
            ("{\n\"servers\": }", "line 2"),
            (r#"{"servers": []}"#, "must be an object"),
            (r#"{"servers": {"a": 1}}"#, "`a`: it needs exactly one of"),
            (r#"{"servers": {"a": {"command": "x", "args": "y"}}}"#, "`args` must be an array"),
            (r#"{"servers": {"a": {"url": "${UNSET_IN_THIS_TEST}"}}}"#, "`UNSET_IN_THIS_TEST` is not set"),
            (r#"{"servers": {"a": {"url": "${input:key}"}}}"#, "only VS Code can prompt"),
            (r#"{"servers": {"a b": {"command": "x"}, "a.b": {"command": "x"}}}"#, "the prefix `a_b`"),
            (&"[".repeat(100_000), "line 1"),
        ] {
            let error = read_config(directory.path(), text).unwrap_err().to_string();
            assert!(error.contains(expected) && error.contains("mcp.json"), "{error}");
        }
    }

    fn an_invalid_setting_fails_the_build() {
        for (proxy, expected) in [
            (Proxy::url("example"), "its URL must be"),
            (Proxy::url("http://127.0.0.1:1").env("A", "b"), "`env` applies only to a command"),
            (Proxy::command("x").header("a", "b"), "`header` applies only to a URL"),
            (Proxy::command("x").max_connections(0), "`max_connections` must be"),
        ] {
            let error = create_gateway_builder().mount(proxy).build().unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
        assert!(Proxy::command_line("server 'unclosed").is_err() && Proxy::command_line(" ").is_err());
    }
}
