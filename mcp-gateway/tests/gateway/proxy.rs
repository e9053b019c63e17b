//! `--command`, `--url` and `--config`. The upstream is another `mcp-fn`, which serves the API.

use mcp_fn::serde_json::json;

use crate::harness::{
    Api, Home, collect_tool_names, request_over_stdio, run_failing, run_successfully,
};
use crate::install::{create_host_command, read_entries};

const BINARY: &str = env!("CARGO_BIN_EXE_mcp-fn");

#[test]
fn an_installed_command_works_from_another_directory_and_has_secrets_only_in_env() {
    let api = Api::start();
    let home = Home::new(0);
    let upstream = format!(
        "'{BINARY}' --openapi api.json --base-url {} --credential token=secret-word --header-env X-A=A",
        api.url
    );
    let flags = ["--command", &upstream, "--child-env", "A=secret-variable", "--read-only"];
    run_successfully(home.create_command(&flags).args(["install", "cursor"]));

    let entry = &read_entries(&home)["mcp-fn"];
    assert!(!entry["args"].to_string().contains("secret"), "{entry}");
    let list = request_over_stdio(&mut create_host_command(entry), "tools/list", json!({}));
    assert_eq!(collect_tool_names(&list), ["noteList", "userList"]);
    request_over_stdio(
        &mut create_host_command(entry),
        "tools/call",
        json!({ "name": "noteList" }),
    );
    assert_eq!(api.list_header_values("authorization"), ["Bearer secret-word"]);
    assert_eq!(api.list_header_values("x-a"), ["secret-variable"]);
}

#[test]
fn an_installed_config_serves_each_working_entry_under_its_name() {
    let api = Api::start();
    let home = Home::new(0);
    let arguments =
        json!(["--openapi", "api.json", "--base-url", api.url, "--include", "userList"]);
    let config = json!({ "mcpServers": {
        "api": { "openapi": "api.json", "baseUrl": api.url, "headers": { "X-A": "${KEY}" } },
        "broken": { "command": "./missing" },
        "child": { "command": BINARY, "args": arguments, "cwd": "." },
    } });
    std::fs::write(home.path().join("servers.json"), config.to_string()).unwrap();
    let flags = ["--config", "servers.json", "--read-only", "install", "cursor"];
    run_successfully(home.create_command(&flags).env("KEY", "secret"));

    let entry = &read_entries(&home)["mcp-fn"];
    let list = request_over_stdio(&mut create_host_command(entry), "tools/list", json!({}));
    assert_eq!(collect_tool_names(&list), ["api_noteList", "api_userList", "child_userList"]);
    for name in ["api_noteList", "child_userList"] {
        request_over_stdio(&mut create_host_command(entry), "tools/call", json!({ "name": name }));
    }
    assert_eq!(api.list_header_values("x-a"), ["secret", ""]);
}

#[test]
fn an_invalid_source_is_reported_with_its_cause() {
    let home = Home::new(0);
    for (arguments, exit_code, expected) in [
        (&["--command", "server 'unclosed"][..], 2, "unclosed quote"),
        (&["--command", "./missing", "list"], 1, "cannot start"),
        (&["--command", "server", "--header", "A: b"], 2, "cannot be used with"),
        (&["--command", "server", "--watch", "missing", "list"], 1, "cannot watch"),
        (&["--url", "example.com"], 2, "--url takes a URL"),
        (&["--config", "missing.json", "list"], 1, "cannot read missing.json"),
        (&["--config", "missing.json", "login"], 2, "`login` needs `--url URL`"),
    ] {
        let stderr = run_failing(&mut home.create_command(arguments), exit_code);
        assert!(stderr.contains(expected), "{stderr}");
    }
}
