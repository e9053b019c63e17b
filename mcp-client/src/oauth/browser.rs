//! Opens the authorization URL in the user's browser.

use std::io::{self, Write};
use std::process::{Command, Stdio};

const SYSTEM_OPENER: (&str, &[&str]) = if cfg!(target_os = "macos") {
    ("open", &[])
} else if cfg!(windows) {
    // `start` is a command of the shell, which would interpret the URL.
    ("rundll32", &["url.dll,FileProtocolHandler"])
} else {
    ("xdg-open", &[])
};

/// Prints `url` to stderr, and passes it as one argument to `$BROWSER` or the system's opener.
pub(super) fn open_browser(url: &str) {
    let _ = writeln!(io::stderr(), "To log in, open this URL in a browser:\n{url}");
    let mut command = match std::env::var_os("BROWSER").filter(|program| !program.is_empty()) {
        Some(program) => Command::new(program),
        None => {
            let mut command = Command::new(SYSTEM_OPENER.0);
            command.args(SYSTEM_OPENER.1);
            command
        }
    };
    // The standard streams of this process may carry MCP messages.
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    match command.spawn() {
        // The thread reaps the process, which may run for as long as the browser does.
        Ok(mut child) => drop(std::thread::Builder::new().spawn(move || child.wait())),
        Err(error) => tracing::debug!("cannot start a browser: {error}"),
    }
}
