//! What `install` records.

use std::process::Command;

use mcp_fn::serde_json::{self, Value, json};

use crate::harness::{
    Api, Home, collect_tool_names, request_over_stdio, run_failing, run_successfully,
};

pub fn read_entries(home: &Home) -> Value {
    let text = std::fs::read_to_string(home.path().join(".cursor/mcp.json")).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["mcpServers"].take()
}

/// Starts `entry` as a host does: in another directory, with only its own variables.
pub fn create_host_command(entry: &Value) -> Command {
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.current_dir("/").env_clear();
    command.args(entry["args"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()));
    let variables = entry["env"].as_object().into_iter().flatten();
    command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
    command
}

#[test]
fn the_entry_works_from_another_directory_and_has_secrets_only_in_env() {
    let api = Api::start();
    let home = Home::new(0);
    std::fs::write(home.path().join("key"), "secret-file").unwrap();
    let base_url = format!("{}/?key=secret-query", api.url);
    let mut command = home.create_command(&["--openapi", "api.json", "--base-url", &base_url]);
    command.args(["--read-only", "--exclude=admin", "--credential", "token=secret-token"]);
    command.args([
        "--header",
        "X-A: secret-flag",
        "--header-env",
        "X-B=B",
        "--header-file",
        "X-C=key",
    ]);
    run_successfully(command.args(["install", "cursor"]).env("B", "secret-variable"));

    let entry = &read_entries(&home)["mcp-fn"];
    assert!(!entry["args"].to_string().contains("secret"), "{entry}");
    assert!(!entry.to_string().contains("secret-file"), "{entry}");
    let list = request_over_stdio(&mut create_host_command(entry), "tools/list", json!({}));
    assert_eq!(collect_tool_names(&list), ["noteList"]);
    let params = json!({ "name": "noteList" });
    let result = request_over_stdio(&mut create_host_command(entry), "tools/call", params);
    assert!(result["content"][0]["text"].as_str().unwrap().starts_with("/notes?key="), "{result}");
    for (header, expected) in [
        ("authorization", "Bearer secret-token"),
        ("x-a", "secret-flag"),
        ("x-b", "secret-variable"),
        ("x-c", "secret-file"),
    ] {
        assert_eq!(api.list_header_values(header), [expected]);
    }
}

#[test]
fn another_source_does_not_replace_an_entry() {
    let api = Api::start();
    let home = Home::new(0);
    std::fs::copy(home.path().join("api.json"), home.path().join("other.json")).unwrap();
    for host in ["codex", "cursor"] {
        let create_command = |document, flags: &[&str]| {
            let mut command = home.create_command(&["--openapi", document, "--base-url", &api.url]);
            command.args(flags).args(["install", host]);
            command
        };
        run_successfully(&mut create_command("api.json", &[]));
        assert!(
            run_successfully(&mut create_command("api.json", &["--read-only"])).contains("Updated")
        );
        let error = run_failing(&mut create_command("other.json", &[]), 1);
        assert!(error.contains("has another source. Choose another --name"), "{error}");
        run_successfully(create_command("other.json", &[]).args(["--name", "other"]));
    }
    let entries = read_entries(&home);
    assert!(entries["mcp-fn"]["args"][1].as_str().unwrap().ends_with("api.json"));
    assert!(entries["other"]["args"][1].as_str().unwrap().ends_with("other.json"));

    run_successfully(&mut home.create_command(&["uninstall", "cursor", "--name", "other"]));
    assert_eq!(read_entries(&home).get("other"), None);
}

#[test]
fn tool_names_fit_beside_a_long_entry_name() {
    let api = Api::start();
    let home = Home::new(0);
    let path = home.path().join("api.json");
    let document = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, document.replace("noteList", &"n".repeat(50))).unwrap();
    for (entry_name, expected_length) in [("mcp-fn", 50), ("notes-of-the-whole-team", 34)] {
        let mut command = home.create_command(&["--openapi", "api.json", "--base-url", &api.url]);
        run_successfully(command.args(["install", "cursor", "--name", entry_name]));
        let mut command = create_host_command(&read_entries(&home)[entry_name]);
        let names = collect_tool_names(&request_over_stdio(&mut command, "tools/list", json!({})));
        assert_eq!(names.iter().map(String::len).max(), Some(expected_length));
    }
}
