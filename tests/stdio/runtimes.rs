//! `run()` inside the application's tokio runtime.

use crate::pipes::PipedServer;
use crate::support::assert_contains;
use crate::{create_command, start_server};

crate::tests!(
    fn run_on_the_only_thread_of_a_runtime_is_an_error_that_names_run_async() {
        for role in ["run in current_thread", "commands in current_thread"] {
            let mut server = PipedServer::spawn(create_command(role));
            assert_eq!(server.wait().code(), Some(1));
            assert_contains(&server.read_stderr(), &["run_async"]);
        }
    }

    fn run_serves_where_another_thread_drives_the_runtime() {
        for role in ["run in spawn_blocking", "run in multi_thread"] {
            let mut server = start_server(role);
            assert_eq!(server.call_text("sleep_briefly", "{}"), "true");
            server.shut_down();
        }
    }
);
