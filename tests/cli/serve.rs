//! Serving, the limits, and a user's own parser.

use std::process::Command;

use mcp_fn::{Limits, Revision};
use serde_json::json;

use crate::harness::tests;
use crate::home::{CommandOutput, Home, run_command};
use crate::support::{Process, assert_contains, get_text};

/// Starts a server as a host would, and gives its limits.
pub fn limits_of(command: &mut Command) -> String {
    let mut process = Process::spawn(command);
    process.open(Revision::LATEST_HANDSHAKE, json!({}));
    get_text(&process.call("get_limits", json!({}))).into()
}

tests! {
    fn every_limit_has_a_flag_and_a_variable() {
        let (home, defaults) = (Home::new(), format!("{:#?}", Limits::default()));
        let fields = defaults.lines().filter_map(|line| line.trim().split_once(": "));
        let (mut flags, mut variables) = (home.create_command(&["serve"]), home.create_command(&[]));
        let mut expected = Vec::new();
        for (index, (field, default)) in fields.enumerate() {
            let number = if field.ends_with("bytes") { 9000 } else { 100 } + index;
            let value = format!("{number}{}", if default.ends_with("s,") { "s" } else { "" });
            flags.args([&format!("--{}", field.replace('_', "-")), &value]);
            variables.env(format!("MCP_{}", field.to_uppercase()), &value);
            expected.push(format!("{field}: {value}"));
        }
        let expected = format!("Limits {{ {} }}", expected.join(", "));
        assert_eq!(limits_of(&mut flags), expected);
        assert_eq!(limits_of(&mut variables), expected);
    }

    fn a_flag_beats_a_variable_which_beats_the_code() {
        let home = Home::new();
        let mut command = home.create_command(&["serve", "--tasks", "1", "--held-bytes", "2MiB"]);
        command.envs([("MCP_TASKS", "2"), ("MCP_LISTENERS", "3"), ("MCP_PAGE_SIZE", "")]);
        let parts = ["tasks: 1,", "listeners: 3,", "page_size: 77,", "held_bytes: 2097152,"];
        assert_contains(&limits_of(&mut command), &parts);
    }

    fn a_bad_limit_is_named() {
        run_command(&["serve", "--grace-period", "5"]).assert_exit(2, &["--grace-period", "30s"]);
        CommandOutput::from(Home::new().create_command(&[]).env("MCP_NESTING", "deep")).assert_exit(2, &["MCP_NESTING"]);
    }

    #[cfg(not(feature = "http"))]
    fn http_without_its_feature_names_the_feature() {
        run(&["serve", "--http"]).ends(2, &[r#"features = ["http"]"#]);
    }

    fn the_commands_go_into_a_users_parser() {
        let home = Home::with_role("custom-flags");
        assert_eq!(home.run(&["--words", "Mine.", "manifest"]).parse_json()["instructions"], "Mine.");
        assert_contains(&limits_of(&mut home.create_command(&["--words", "Mine."])), &["page_size: 77"]);
    }

    fn the_parser_can_be_skipped() {
        let home = Home::with_role("no-parser");
        assert_contains(&limits_of(&mut home.create_command(&["--unknown", "list"])), &["page_size: 77"]);
    }
}
