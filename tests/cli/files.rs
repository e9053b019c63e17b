//! What `install` does with each kind of file.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::tests;
use crate::home::Home;
use crate::install::{CODEX, CURSOR};
use crate::support::assert_contains;

tests! {
    fn an_empty_file_and_one_with_a_byte_order_mark_are_read() {
        for (host, file, key, text) in [
            ("cursor", CURSOR, "mcpServers", ""),
            ("cursor", CURSOR, "mcpServers", " \r\n"),
            ("cursor", CURSOR, "mcpServers", "\u{feff}{}"),
            ("codex", CODEX, "mcp_servers", ""),
            ("codex", CODEX, "mcp_servers", "\u{feff}model = 'm'"),
        ] {
            let home = Home::new();
            home.write(file, text);
            home.run(&["install", host]).expect_success();
            assert!(home.read_config(file)[key]["demo"].is_object());
            assert!(!home.read(file).starts_with('\u{feff}'));
        }
    }

    fn a_file_that_cannot_be_read_is_left_alone_and_not_quoted() {
        for (host, file, contents, cause) in [
            ("cursor", CURSOR, &b"{\n\"a\": \"s3cret\"\n\"b\": 1}"[..], "line 2"),
            ("cursor", CURSOR, b"{\n\"a\": s3cret}", "line 2"),
            ("cursor", CURSOR, b"[\"s3cret\"]", "no JSON object"),
            ("cursor", CURSOR, b"{\"mcpServers\": \"s3cret\"}", "must be an object"),
            ("cursor", CURSOR, b"{\"mcpServers\": {}, \"mcpServers\": {}}", "twice"),
            ("cursor", CURSOR, b"\xff\xfe{\0}\0", "UTF-8"),
            ("cursor", CURSOR, &b"[".repeat(100_000), "line 1"),
            ("codex", CODEX, b"a = 1\nkey = \"s3cret\nb = 2", "line 2"),
            ("codex", CODEX, b"mcp_servers = 's3cret'", "must be a table"),
        ] {
            let home = Home::new();
            home.write(file, contents);
            let ran = home.run(&["install", host]).assert_exit(1, &["left as it is", cause]);
            assert!(!ran.stderr.contains("s3cret"), "{}", ran.stderr);
            assert_eq!(fs::read(home.resolve_path(file)).unwrap(), contents);
        }
    }

    fn a_lone_surrogate_in_another_value_is_kept() {
        let home = Home::new();
        let original = r#"{"history":["\ud83d","\uDC00 \ud83d\ude00"],"\ud83d":1,"mcpServers":{}}"#;
        home.write(".claude.json", original);
        let output = home.run(&["install", "claude-code"]).assert_exit(0, &[]);
        assert!(!output.stderr.contains("plain JSON"), "{}", output.stderr);
        assert_contains(&home.read(".claude.json"), &["\"demo\""]);
        home.run(&["uninstall", "claude-code"]).expect_success();
        assert_eq!(home.read(".claude.json"), original);
    }

    fn null_counts_as_absent() {
        for servers in ["null", r#"{"demo":null}"#] {
            let home = Home::new();
            home.write(CURSOR, format!(r#"{{"a":1,"mcpServers":{servers}}}"#));
            assert_contains(&home.run(&["uninstall", "cursor"]).expect_success(), &["There is no demo"]);
            home.run(&["install", "cursor"]).expect_success();
            home.write(CURSOR, home.read(CURSOR).replace(r#""type""#, r#""env":null,"type""#));
            home.run(&["install", "cursor", "--env", "A=1"]).expect_success();
            assert_eq!(home.read_config(CURSOR)["mcpServers"]["demo"]["env"]["A"], "1");
            assert_eq!(home.read_config(CURSOR)["a"], 1);
        }
    }

    fn the_layout_of_a_json_file_is_kept() {
        for original in [
            r#"{"a":[1,2],"mcpServers":{"x":{"command":"x"}},"b":{}}"#,
            r#"{ "mcpServers": { "x": {}, }, "b": 1 }"#,
            "{\n\n\t\"mcpServers\": {\n\n\t\t\"x\": {} // x \n\n\t}\n\n}",
            "{\"mcpServers\": {\n  \"x\": {}}}",
            "{\r\n  \"mcpServers\": {}\r\n}\r\n",
        ] {
            let home = Home::new();
            home.write(CURSOR, original);
            home.run(&["install", "cursor", "--env", "A=1", "--", "serve"]).expect_success();
            assert_eq!(home.read(CURSOR).contains('\n'), original.contains('\n'));
            home.run(&["uninstall", "cursor"]).expect_success();
            assert_eq!(home.read(CURSOR), original);
        }
    }

    fn a_comment_that_the_host_cannot_read_is_kept_with_a_warning() {
        let home = Home::new();
        home.write(".claude.json", "{\n// mine\n}");
        home.run(&["install", "claude-code"]).assert_exit(0, &["plain JSON", "line 2"]);
        assert_contains(&home.read(".claude.json"), &["// mine"]);
    }

    fn comments_around_an_entry_outlive_it() {
        let home = Home::new();
        let (above, below) = ("a = 1\n\n# [mcp_servers.off]\n# command = 'x'\n", "\n# next\n[b]\n");
        home.write(CODEX, format!("{above}[mcp_servers.demo]\ncommand = 'x'\n{below}"));
        home.run(&["uninstall", "codex", "--force"]).expect_success();
        assert_eq!(home.read(CODEX), format!("{above}{below}"));

        let (above, below) = ("{\"mcpServers\": {\n  // \"off\": {},\n", "  // next\n  \"b\": {}\n}}");
        home.write(CURSOR, format!("{above}  \"demo\": {{}},\n{below}"));
        home.run(&["uninstall", "cursor", "--force"]).expect_success();
        assert_eq!(home.read(CURSOR), format!("{above}{below}"));
    }

    fn servers_in_an_inline_table_or_on_one_line_are_kept() {
        for (host, file, key, text) in [
            ("codex", CODEX, "mcp_servers", "a.b = 1\nmcp_servers = { x = { command = 'x' } }\na.c = 2\n"),
            ("cursor", CURSOR, "mcpServers", r#"{"a":[1,2],"mcpServers":{"x":{"command":"x"}}}"#),
        ] {
            let home = Home::new();
            home.write(file, text);
            let before = home.read_config(file);
            home.run(&["install", host, "--env", "A=1"]).expect_success();
            assert_eq!(home.read_config(file)[key]["demo"]["env"]["A"], "1");
            home.run(&["uninstall", host]).expect_success();
            assert_eq!(home.read_config(file), before);
        }
    }

    #[cfg(unix)]
    fn a_new_file_is_private_and_an_old_one_keeps_its_permissions() {
        let home = Home::new();
        let mode = || fs::metadata(home.resolve_path(CURSOR)).unwrap().permissions().mode() & 0o777;
        let set_mode = |mode| fs::set_permissions(home.resolve_path(CURSOR), PermissionsExt::from_mode(mode));
        home.run(&["install", "cursor"]).expect_success();
        assert_eq!(mode(), 0o600);
        set_mode(0o664).unwrap();
        home.run(&["install", "cursor", "--env", "A=1"]).assert_exit(0, &["others can read"]);
        assert_eq!(mode(), 0o664);
        set_mode(0o444).unwrap();
        home.run(&["uninstall", "cursor"]).assert_exit(1, &["read-only"]);
        assert_eq!(fs::read_dir(home.resolve_path(".cursor")).unwrap().count(), 1);
    }

    #[cfg(unix)]
    fn a_symlink_stays_even_if_it_leads_to_no_file_yet() {
        let home = Home::new();
        symlink("../dotfiles/mcp.json", home.create_parent(CURSOR)).unwrap();
        for name in ["one", "two"] {
            home.run(&["install", "cursor", "--name", name]).expect_success();
            assert!(home.resolve_path(CURSOR).is_symlink());
            assert!(home.read_config("dotfiles/mcp.json")["mcpServers"][name].is_object());
        }
    }
}
