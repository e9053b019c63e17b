//! The standard streams, isolated from the server's code, and escaping for terminal output.

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use serde_json::Value;

/// The original stdin and stdout. Once they are captured, `println!` writes to stderr.
pub(crate) struct Console {
    pub input: File,
    output: File,
}

impl Console {
    pub fn capture_streams() -> io::Result<Self> {
        mcp_fn_stdio::take_streams().map(|(input, output)| Self { input, output })
    }

    /// Prints `text` with a trailing line break.
    pub fn print(&self, text: &str) -> io::Result<()> {
        self.write(text)?;
        if text.ends_with('\n') { Ok(()) } else { self.write("\n") }
    }

    /// Writes `text` unchanged to a file or a pipe, and escaped to a terminal.
    pub fn write(&self, text: &str) -> io::Result<()> {
        if self.is_terminal() {
            self.write_bytes(escape_control_characters(text).as_bytes())
        } else {
            self.write_bytes(text.as_bytes())
        }
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> io::Result<()> {
        match (&self.output).write_all(bytes) {
            // A reader such as `head` may close the pipe early.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }

    /// Prints JSON with its keys sorted, whichever features serde_json has.
    pub fn print_json(&self, mut json: Value) -> io::Result<()> {
        json.sort_all_objects();
        self.print(&format!("{json:#}"))
    }

    pub fn is_terminal(&self) -> bool {
        self.output.is_terminal()
    }
}

/// Prints a line on stderr, if that is open.
pub(crate) fn print_to_stderr(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", escape_control_characters(text.as_ref()));
}

/// Escapes control characters other than line feed and tab, and bidirectional overrides.
pub(crate) fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let is_bidi_control =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_bidi_control || (character.is_control() && !matches!(character, '\n' | '\t')) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
