//! Which hooks each command runs, and how it reports their failures.

use std::process::Command;

use mcp_fn::Revision;
use serde_json::json;

use crate::harness::tests;
use crate::server::{ALL_EVENTS, create_command, parse_events, spawn_server};
use crate::support::assert_contains;

/// Returns the exit code, stdout and stderr. Stdin is empty.
fn run_to_end(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

tests! {
    fn commands_that_run_no_handler_only_load() {
        for name in ["list", "manifest", "check"] {
            let (code, stdout, stderr) = run_to_end(&mut create_command("fail-initialize", &[name]));
            assert_eq!((code, parse_events(&stderr)), (0, vec!["load", "unload"]), "{name}: {stderr}");
            assert!(name == "check" || stdout.contains("loaded"), "{stdout}");
        }
    }

    fn install_and_uninstall_run_no_hook() {
        let home = tempfile::tempdir().unwrap();
        for name in ["install", "uninstall"] {
            let mut command = create_command("", &[name, "cursor"]);
            let (code, _, stderr) = run_to_end(command.env("HOME", home.path()).env("USERPROFILE", home.path()).current_dir(&home));
            assert_eq!((code, parse_events(&stderr)), (0, vec![]), "{name}: {stderr}");
        }
    }

    fn commands_that_run_a_handler_run_every_hook() {
        let (code, stdout, stderr) = run_to_end(&mut create_command("", &["call", "get_name"]));
        assert_eq!((code, stdout.trim(), parse_events(&stderr)), (0, "orders", ALL_EVENTS.to_vec()));
        for arguments in [["call", "unknown"], ["read", "unknown://"], ["prompt", "unknown"]] {
            let (code, _, stderr) = run_to_end(&mut create_command("", &arguments));
            assert_eq!((code, parse_events(&stderr)), (2, ALL_EVENTS.to_vec()), "{stderr}");
        }
    }

    fn a_failed_start_exits_with_its_cause_and_only_unloads() {
        let launches: [(&str, &[&str]); 4] =
            [("", &[]), ("no-cli", &[]), ("", &["serve", "--http", "0"]), ("", &["call", "get_name"])];
        let hooks = ["`on_load` hook", "initializer of `State<lifecycle::server::Database>`", "`on_start` hook"];
        for (launcher, arguments) in launches {
            for (index, hook) in hooks.into_iter().enumerate() {
                let stage = ALL_EVENTS[index];
                for (behaviour, cause) in [("fail", "disk full".into()), ("panic", format!("panicked: no {stage} today"))] {
                    let options = format!("{launcher} {behaviour}-{stage}");
                    let (code, stdout, stderr) = run_to_end(&mut create_command(&options, arguments));
                    assert_eq!((code, &*stdout), (1, ""), "{options}: {stderr}");
                    assert_contains(&stderr, &[&format!("error: the {hook} (tests"), &format!(") failed: {cause}")]);
                    assert_eq!(parse_events(&stderr), [&ALL_EVENTS[..=index], &["unload"]].concat());
                    assert!(!stderr.contains("listening"), "{stderr}");
                }
            }
        }
    }

    fn requests_that_precede_a_slow_start_and_eof_are_served() {
        for options in ["slow-initialize", "slow-initialize no-cli"] {
            let mut process = spawn_server(options, &[]);
            process.open(Revision::LATEST, json!({}));
            process.start_call("block_briefly", "{}");
            assert_contains(&json!(process.shut_down()).to_string(), &["finished"]);
            let expected = ["load", "initialize", "start", "call", "return", "shutdown", "unload"];
            assert_eq!(parse_events(&process.stderr()), expected);
        }
    }

    fn a_failed_or_blocked_shutdown_hook_fails_the_process_and_later_hooks_run() {
        for (options, cause) in [("fail-shutdown", "disk full"), ("hang-shutdown", "`shutdown_timeout` (1s)")] {
            let (code, _, stderr) = run_to_end(create_command(options, &[]).env("MCP_SHUTDOWN_TIMEOUT", "1s").stdin(std::process::Stdio::null()));
            assert_eq!((code, parse_events(&stderr)), (1, ALL_EVENTS.to_vec()), "{stderr}");
            assert_contains(&stderr, &["error: the `on_shutdown` hook", cause]);
        }
    }
}
