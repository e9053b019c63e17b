//! What `install` and `uninstall` do with entries.

use std::path::Path;

use serde_json::json;

use crate::harness::tests;
use crate::home::{CommandOutput, Home};
use crate::serve::limits_of;
use crate::support::assert_contains;

pub const CURSOR: &str = ".cursor/mcp.json";
pub const CODEX: &str = ".codex/config.toml";

/// A host, its file, its key, and a file where `demo` is another program.
const SYNTAXES: [(&str, &str, &str, &str); 2] = [
    (
        "cursor",
        CURSOR,
        "mcpServers",
        r#"{"mcpServers":{"demo":{"command":"npx","env":{"K":"s3cret"}}}}"#,
    ),
    (
        "codex",
        CODEX,
        "mcp_servers",
        "[mcp_servers.demo]\ncommand = 'npx'\n[mcp_servers.demo.env]\nK = 's3cret'\n",
    ),
];

/// The arguments that choose each file, its place and its key.
fn places() -> Vec<(Vec<&'static str>, String, &'static str)> {
    let config = match std::env::consts::OS {
        "macos" => "Library/Application Support",
        "windows" => "AppData",
        _ => ".config",
    };
    let mut places = Vec::new();
    for (host, user, project, key) in [
        (
            "claude-desktop",
            &*format!("{config}/Claude/claude_desktop_config.json"),
            None,
            "mcpServers",
        ),
        ("claude-code", ".claude.json", Some(".mcp.json"), "mcpServers"),
        ("cursor", CURSOR, Some(CURSOR), "mcpServers"),
        ("vscode", &format!("{config}/Code/User/mcp.json"), Some(".vscode/mcp.json"), "servers"),
        ("codex", CODEX, Some(CODEX), "mcp_servers"),
        ("gemini", ".gemini/settings.json", Some(".gemini/settings.json"), "mcpServers"),
    ] {
        places.push((vec![host], user.into(), key));
        places
            .extend(project.map(|file| (vec![host, "--project"], format!("project/{file}"), key)));
    }
    places
}

tests! {
    fn each_hosts_entry_starts_the_server_from_an_awkward_path() {
        let mut home = Home::new();
        home.move_program(if cfg!(unix) { r#"my "odd" it's \ é/demo"# } else { "it's é/demo.exe" });
        for (choice, file, key) in places() {
            let settings = ["--env", "MCP_TASKS=5", "--", "serve", "--listeners", "6"];
            home.run(&[&["install"], &choice[..], &settings].concat()).expect_success();
            let entry = home.read_config(&file)[key]["demo"].take();
            assert!(choice[0] != "vscode" || entry["type"] == "stdio");

            let mut command = home.create_command_for(Path::new(entry["command"].as_str().unwrap()));
            command.args(entry["args"].as_array().unwrap().iter().flat_map(|word| word.as_str()));
            command.env("MCP_TASKS", entry["env"]["MCP_TASKS"].as_str().unwrap());
            assert_contains(&limits_of(&mut command), &["tasks: 5,", "listeners: 6,"]);

            home.run(&[&["uninstall"], &choice[..]].concat()).expect_success();
            assert!(!home.read(&file).contains("demo"));
        }
    }

    fn a_hosts_own_variable_moves_its_file() {
        let home = Home::new();
        for (host, variable, file) in [
            ("claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
            ("codex", "CODEX_HOME", "moved/config.toml"),
            ("gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
        ] {
            CommandOutput::from(home.create_command(&["install", host]).env(variable, home.resolve_path("moved"))).expect_success();
            assert_contains(&home.read(file), &["demo"]);
        }
    }

    fn another_program_of_the_same_name_stays_unless_forced() {
        for (host, file, key, theirs) in SYNTAXES {
            let home = Home::new();
            home.write(file, theirs);
            for command in ["install", "uninstall"] {
                let ran = home.run(&[command, host]).assert_exit(1, &["--force", "--name"]);
                assert!(!ran.stderr.contains("s3cret"));
                assert_eq!(home.read(file), theirs);
            }
            home.run(&["install", host, "--force"]).expect_success();
            assert_eq!(home.read_config(file)[key]["demo"]["command"], json!(home.program));
            assert!(!home.read(file).contains("s3cret"), "their secret is not passed to us");
        }
    }

    fn a_release_build_takes_over_from_the_debug_build_and_keeps_its_settings() {
        for (host, file, key, _) in SYNTAXES {
            let mut home = Home::new();
            home.write("target/CACHEDIR.TAG", "");
            home.move_program("target/debug/demo.exe");
            home.run(&["install", host, "--env", "A=1", "--env", "B=2"]).assert_exit(0, &["cargo clean"]);
            home.move_program("target/release/demo.exe");
            CommandOutput::from(home.create_command(&["install", host, "--env", "B"]).env("B", "3=4")).expect_success();
            let entry = home.read_config(file)[key]["demo"].take();
            assert_eq!(entry["command"], json!(home.program));
            assert_eq!(entry["env"], json!({ "A": "1", "B": "3=4" }));

            home.move_program("target/release/other.exe");
            home.run(&["install", host]).assert_exit(1, &["another program"]);
        }
    }

    fn an_upgrade_from_another_directory_keeps_the_settings() {
        for (host, file, key, _) in SYNTAXES {
            let mut home = Home::new();
            home.move_program("v1/demo.exe");
            home.run(&["install", host, "--env", "A=1", "--", "serve"]).expect_success();
            for program in ["v2/demo.exe", "downloads/demo-v2.1.0.exe", "bin/demo.exe"] {
                let previous = home.program.clone();
                home.move_program(program);
                assert_contains(&home.run(&["install", host]).expect_success(), &[previous.to_str().unwrap()]);
                let entry = home.read_config(file)[key]["demo"].take();
                assert_eq!(entry["command"], json!(home.program));
                assert_eq!(entry["env"], json!({ "A": "1" }));
                assert_eq!(entry["args"], json!(["serve"]));
            }
        }
    }

    fn the_programs_own_flags_are_never_dropped() {
        let home = Home::with_role("custom-flags");
        for arguments in [
            &["--words", "s3cret", "install", "cursor"][..],
            &["--words=s3cret", "install", "cursor", "--", "serve"],
            &["--words", "install", "install", "cursor"],
        ] {
            let output = home.run(arguments).assert_exit(2, &["--words", "install cursor --", "absolute"]);
            assert!(!output.stderr.contains("s3cret"));
        }
        home.run(&["--words", "a", "install", "cursor", "--db", "b", "--", "--words", "a"])
            .assert_exit(2, &["--db"]);
        assert!(!home.resolve_path(CURSOR).exists());

        home.run(&["--words", "a", "install", "cursor", "--", "--words=a"]).expect_success();
        assert_eq!(home.read_config(CURSOR)["mcpServers"]["demo"]["args"], json!(["--words=a"]));
    }

    fn a_relative_path_for_the_server_gets_a_warning() {
        let home = Home::new();
        home.write("project/data.db", "");
        home.run(&["install", "cursor", "--", "--db=data.db"]).assert_exit(0, &["relative path"]);
        home.run(&["install", "cursor", "--env", "DB=data.db"]).assert_exit(0, &["DB", "relative path"]);
        let output = home.run(&["install", "cursor", "--", "serve"]);
        assert!(!output.stderr.contains("relative path"), "{}", output.stderr);
    }

    fn percent_variables_need_consent_where_gemini_may_run_on_windows() {
        let home = Home::new();
        let install = ["install", "gemini", "--env", "DB=postgres://u:p%40ss%21@db"];
        home.run(&install).assert_exit(if cfg!(windows) { 2 } else { 0 }, &[]);
        home.run(&[&install[..], &["--project"]].concat()).assert_exit(2, &["DB", "--expand"]);
        home.run(&[&install[..], &["--project", "--expand"]].concat()).expect_success();
        home.run(&["install", "gemini", "--project", "--env", "DB=p%40ss@db/%-%%"]).expect_success();
    }

    fn a_dry_run_writes_nothing_and_shows_no_secret() {
        for (host, file, _, theirs) in SYNTAXES {
            let home = Home::new();
            home.write(file, theirs);
            let ran = home.run(&["install", host, "--name", "mine", "--env", "KEY=s3cret", "--dry-run"]);
            assert_contains(&ran.stdout, &["mine", "KEY", "command"]);
            assert!(!(ran.stdout + &ran.stderr).contains("s3cret"));
            assert_contains(&home.run(&["uninstall", host, "--force", "--dry-run"]).expect_success(), &["Would"]);
            assert_eq!(home.read(file), theirs);
        }
    }

    fn a_value_that_the_host_would_change_needs_consent() {
        let home = Home::new();
        home.run(&["install", "gemini", "--env", "KEY=pa$word"]).assert_exit(2, &["KEY", "--expand"]);
        home.run(&["install", "cursor", "--env", "KEY=${x}"]).assert_exit(2, &["KEY", "--expand"]);
        home.run(&["install", "cursor", "--env", "KEY=${x}", "--expand"]).expect_success();
        assert_eq!(home.read_config(CURSOR)["mcpServers"]["demo"]["env"]["KEY"], "${x}");
    }

    fn nothing_is_written_after_a_mistake() {
        let mut home = Home::new();
        home.run(&["install", "curser"]).assert_exit(2, &["cursor"]);
        home.run(&["install", "claude-desktop", "--project"]).assert_exit(2, &["no project file"]);
        home.run(&["install", "cursor", "--name", "a b"]).assert_exit(2, &["letters"]);
        home.run(&["install", "cursor", "--env", "UNSET"]).assert_exit(2, &["KEY=VALUE"]);
        assert_contains(&home.run(&["uninstall", "cursor"]).expect_success(), &["There is no demo"]);
        home.role = "duplicate-state";
        home.run(&["install", "cursor"]).assert_exit(1, &["state"]);
        assert!(!home.resolve_path(CURSOR).exists());
    }
}
