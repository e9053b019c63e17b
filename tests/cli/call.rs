//! `call`, `read` and `prompt`, with pipes for streams.

use std::fs::{self, File};

use serde_json::json;

use crate::harness::tests;
use crate::home::{CommandOutput, Home, run_command};
use crate::server::ESCAPE_SEQUENCES;

tests! {
    fn a_value_gets_the_type_of_its_parameter() {
        let shown = run_command(&["call", "show", "zip=007", "count=18446744073709551615", "flag=true"]);
        assert_eq!(shown.parse_json(), json!(["007", u64::MAX, null, true, null]));
        for text in ["true", "12", "null", "[1]", "\"quoted\"", "a=b", ""] {
            assert_eq!(run_command(&["call", "show", &format!("zip={text}")]).parse_json()[0], text);
        }
        for (text, value) in [("4", json!(4)), ("007", json!("007")), ("{}", json!({}))] {
            assert_eq!(run_command(&["call", "show", "zip=", &format!("any={text}")]).parse_json()[4], value);
        }
    }

    fn a_list_is_json_or_a_repeated_key() {
        let tags = |words: &[&str]| run_command(&[&["call", "show", "zip="], words].concat()).parse_json()[2].take();
        assert_eq!(tags(&["tags=1", "tags=a,b"]), json!(["1", "a,b"]));
        assert_eq!(tags(&["tags=1"]), json!(["1"]));
        assert_eq!(tags(&[r#"tags=["a","b"]"#]), json!(["a", "b"]));
    }

    fn arguments_can_be_json_on_the_line_or_on_stdin() {
        assert_eq!(run_command(&["call", "show", r#"{"zip":"1"}"#]).parse_json()[0], "1");
        let home = Home::new();
        home.write("input", "\u{feff}{\r\n\"zip\": \"2\"\r\n}\r\n");
        let input = File::open(home.resolve_path("input")).unwrap();
        assert_eq!(CommandOutput::from(home.create_command(&["call", "show", "-"]).stdin(input)).parse_json()[0], "2");
    }

    fn bad_usage_exits_with_2_and_the_nearest_name() {
        for (words, mention) in [
            (&["cal"][..], "call"),
            (&["call", "shwo"], "`show`"),
            (&["call", "show", "zip=1", "cuont=2"], "`count`"),
            (&["call", "show"], "zip"),
            (&["call", "show", "zip=1", "count=many"], "count"),
            (&["call", "show", "zip=1", "zip=2"], "more than once"),
            (&["call", "show", "zip"], "KEY=VALUE"),
            (&["call", "show", "{zip}"], "JSON"),
            (&["call", "print_output", "dry_run=true"], "dry_run"),
            (&["read", "blob://lgoo"], "blob://logo"),
            (&["prompt", "ntoes"], "`notes`"),
            (&["prompt", "notes", "version=1", "days=x"], "days"),
        ] {
            assert_eq!(run_command(words).assert_exit(2, &[mention]).stdout, "");
        }
    }

    fn a_tool_error_exits_with_1_and_goes_to_stderr_made_harmless() {
        let ran = run_command(&["call", "get_escapes", "fail=true"]).assert_exit(1, &[r"a\u001b]0;title\u0007"]);
        assert_eq!(ran.stdout, "");
        let ran = run_command(&["call", "get_escapes", "fail=true", "--json"]).assert_exit(1, &[]);
        assert!(ran.stdout.contains(r#""isError": true"#), "{}", ran.stdout);
    }

    fn stdout_has_the_result_and_nothing_else() {
        for role in ["default", "async"] {
            let ran = Home::with_role(role).run(&["call", "print_output"]);
            assert_eq!((&*ran.stdout, &*ran.stderr), ("result\n", "printed\n"));
        }
        assert_eq!(run_command(&["call", "get_escapes", "fail=false"]).expect_success(), format!("{ESCAPE_SEQUENCES}\n"));
        assert_eq!(run_command(&["call", "print_output", "--json"]).parse_json()["content"][0]["text"], "result");
    }

    fn a_question_with_no_terminal_is_declined_even_if_stdin_says_yes() {
        let home = Home::new();
        home.write("input", "y\ny\n");
        let input = File::open(home.resolve_path("input")).unwrap();
        let ran = CommandOutput::from(home.create_command(&["call", "wipe"]).stdin(input));
        assert_eq!(ran.assert_exit(1, &["Really wipe?", "no terminal"]).stdout, "");
    }

    fn a_task_is_followed_to_its_result() {
        assert_eq!(run_command(&["call", "run_task"]).expect_success(), "done\n");
    }

    fn a_timeout_ends_a_call() {
        run_command(&["call", "never_return", "--timeout", "200ms"]).assert_exit(1, &["200ms"]);
    }

    fn bytes_are_saved_when_told_where_and_overwrite_nothing() {
        let home = Home::new();
        assert_eq!(home.run(&["call", "get_image"]).assert_exit(0, &["--save"]).stdout, "");
        home.write("project/out/get_image-1.png", "earlier");
        home.run(&["call", "get_image", "--save", "out"]).assert_exit(0, &["get_image-2.png"]);
        assert_eq!(home.read("project/out/get_image-1.png"), "earlier");
        assert_eq!(fs::read(home.resolve_path("project/out/get_image-2.png")).unwrap(), b"\x89PNG");
    }

    fn a_pipe_gets_a_resource_exactly() {
        assert_eq!(run_command(&["read", "greeting://Ada"]).expect_success(), "Hello, Ada!");
        assert_eq!(run_command(&["read", "blob://logo"]).expect_success(), "\0\x01\x1b");
    }

    fn a_prompt_is_rendered() {
        assert_eq!(run_command(&["prompt", "notes", "version=1.10", "days=3"]).expect_success(), "1.10 in Some(3)\n");
    }
}
