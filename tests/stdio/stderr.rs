//! The log, and a stderr that nobody reads.

use serde_json::json;

use crate::pipes::PipedServer;
use crate::support::{Process, assert_contains, get_text};
use crate::{create_command, start_server};

/// More lines of `log_lines` than a pipe and the log's queue hold together.
const OVERFLOW_LINE_COUNT: usize = 6000;

fn start_with_full_stderr(role: &str) -> PipedServer {
    let mut command = create_command(role);
    command.env("RUST_BACKTRACE", "1");
    let mut server = PipedServer::spawn(command);
    let result = server.call("log_lines", json!({ "count": OVERFLOW_LINE_COUNT }));
    assert_eq!(get_text(&result), "true");
    server
}

crate::tests!(
    fn a_full_stderr_stops_neither_calls_nor_panic_replies_nor_shutdown() {
        let mut server = start_with_full_stderr("short grace period");
        assert_eq!(server.call("raise_panic", json!({}))["isError"], true);
        server.start_call("block", json!({}));
        server.close_stdin();
        assert!(server.wait().success());
    }

    #[cfg(unix)]
    fn a_full_stderr_does_not_block_in_the_applications_panic_hook() {
        let mut server = start_with_full_stderr("own panic hook");
        assert_eq!(server.call("raise_panic", json!({}))["isError"], true);
        crate::send_signal(server.id(), "TERM");
        assert!(server.wait().success());
    }

    fn arguments_and_results_are_not_logged_at_trace_level() {
        let mut server = Process::spawn(create_command("default").env("RUST_LOG", "trace"));
        server.call_text("log_lines", json!({ "count": 1 }));
        server.call_text("accept_value", json!({ "value": "classified" }));
        server.call_error("repeat", json!({ "count": "classified" }));
        assert_eq!(
            server.call_text("echo_reversed", json!({ "text": "deifissalc" })),
            "classified"
        );
        server.send_raw(r#"{"params":{"arguments":"classified""#);
        server.shut_down();
        assert_contains(&server.stderr(), &["line 0", "tools/call log_lines"]);
        assert!(!server.stderr().contains("classified"), "{}", server.stderr());
    }

    fn the_applications_panic_hook_still_runs() {
        let mut server = start_server("own panic hook");
        server.call_error("raise_panic", "{}");
        server.wait_for_stderr("own hook");
    }

    fn every_log_line_is_written_or_counted_as_dropped() {
        let mut server = start_with_full_stderr("default");
        let stderr = server.take_stderr();
        let reader = std::thread::spawn(|| std::io::read_to_string(stderr).unwrap());
        server.close_stdin();
        let log = reader.join().unwrap();
        let dropped_count: usize = log
            .lines()
            .filter_map(|line| line.strip_prefix("mcp-fn: dropped ")?.split(' ').next())
            .map(|count| count.parse::<usize>().unwrap())
            .sum();
        assert!(dropped_count > 0);
        assert_eq!(log.matches("xxx\n").count() + dropped_count, OVERFLOW_LINE_COUNT);
        assert!(!log.contains('\x1b'));
    }

    fn the_log_is_flushed_when_a_handler_exits_the_process() {
        let mut server = start_server("default");
        server.start_call("log_and_exit", "{}");
        assert_eq!(server.wait().code(), Some(3));
        assert_contains(&server.stderr(), &["line 999 "]);
    }

    fn the_process_exits_while_the_applications_subscriber_blocks() {
        let mut server = PipedServer::spawn(create_command("own subscriber"));
        server.start_call("log_lines", json!({ "count": OVERFLOW_LINE_COUNT }));
        assert_eq!(get_text(&server.call("log_on_workers", json!({}))), "true");
        server.close_stdin();
        assert!(server.wait().success());
    }
);
