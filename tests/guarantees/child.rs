//! Runs a test again in a child process, for tests that need their own environment.

use std::process::Command;

const CHILD_VARIABLE: &str = "GUARANTEES_TEST_CHILD";

/// The command that runs only the current test, or `None` if this process is that child.
pub fn create_child_command() -> Option<Command> {
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(CHILD_VARIABLE, "1");
    Some(command)
}
