//! What reaches the standard streams.

use serde_json::{Value, json};

use crate::support::{Process, assert_contains};
use crate::{create_command, start_server};

crate::tests!(
    fn only_protocol_reaches_stdout_and_nothing_else_reads_stdin() {
        let mut server = start_server("default");
        assert_eq!(server.call_text("use_standard_streams", "{}"), "0");
        assert_eq!(server.shut_down(), [] as [Value; 0]);
        let noise = ["from Rust", "from the log", "from C", "a child read 0 bytes"];
        assert_contains(&server.stderr(), &noise);
    }

    fn a_byte_order_mark_crlf_blank_lines_and_no_last_newline_are_accepted() {
        let mut server = Process::spawn(&mut create_command("default"));
        let [a, b, c] = [1, 2, 3].map(|id| json!({ "jsonrpc": "2.0", "id": id, "method": "ping" }));
        server.write_stdin(format!("\u{feff}{a}\r\n\r\n\n \t\n{b}\n{c}"));
        let mut ids: Vec<_> = server.shut_down().iter().map(|reply| reply["id"].as_u64()).collect();
        ids.sort();
        assert_eq!(ids, [1, 2, 3].map(Some));
    }

    fn a_line_that_is_not_json_or_utf8_is_refused_and_the_next_is_served() {
        let mut server = start_server("default");
        for line in [&b"{\"cut"[..], b"\xff\xfe"] {
            server.send_raw(line);
            assert_eq!(server.receive()["error"]["code"], -32700);
        }
        assert_eq!(server.call_text("repeat", r#"{"count":2}"#), "xx");
    }

    fn a_panic_ends_one_call_and_its_reference_is_on_stderr() {
        let mut server = start_server("default");
        let error = server.call_error("raise_panic", "{}");
        server.wait_for_stderr(error.trim_end_matches('.').rsplit(' ').next().unwrap());
        assert_eq!(server.call_text("repeat", r#"{"count":1}"#), "x");
    }

    #[cfg(unix)]
    #[allow(unsafe_code)]
    fn started_in_a_terminal_it_says_what_it_waits_for() {
        use std::io::Write;
        use std::os::fd::FromRawFd;
        use std::ptr::null_mut;
        let mut ends = (0, 0);
        // SAFETY: `openpty` gives two open descriptors that nothing else owns.
        let [mut keyboard, terminal] = unsafe {
            assert_eq!(
                libc::openpty(&mut ends.0, &mut ends.1, null_mut(), null_mut(), null_mut()),
                0
            );
            [ends.0, ends.1].map(|end| std::fs::File::from_raw_fd(end))
        };
        keyboard.write_all(b"\x04").unwrap();
        let output = create_command("default").stdin(terminal).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(0), 0));
        assert_contains(&String::from_utf8_lossy(&output.stderr), &["is an MCP server", "Ctrl-D"]);
    }

    #[cfg(target_os = "linux")]
    fn the_first_message_starts_a_new_line_after_unread_earlier_output() {
        for (role, expected) in [("banner", &["Loading..."][..]), ("default", &[])] {
            let mut server = crate::pipes::PipedServer::spawn(create_command(role));
            server.send("ping", json!({}));
            server.close_stdin();
            assert!(server.wait().success());
            let stdout = server.read_stdout();
            let mut lines: Vec<_> = stdout.lines().collect();
            let reply: Value = serde_json::from_str(lines.pop().unwrap()).unwrap();
            assert_eq!(reply["id"], 1);
            assert_eq!(lines, expected);
        }
    }

    fn a_server_that_cannot_start_says_why_on_stderr_only() {
        let output = create_command("invalid limits").output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        assert_contains(&String::from_utf8_lossy(&output.stderr), &["error: ", "page_size"]);
    }
);
