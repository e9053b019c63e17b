//! The terminal while a request runs: a progress bar, log lines and input prompts, all on stderr.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::Mutex;

use mcp_fn_client::Progress;
use mcp_fn_core::util::lock;

use crate::console::{escape_control_characters, print_to_stderr};

const BAR_WIDTH: usize = 24;
/// With the bar, a message of this many columns fits a terminal of 80.
const MESSAGE_WIDTH: usize = 46;

pub(super) struct Terminal {
    /// `None` if stdin or stderr is not a terminal. It is locked during an elicitation.
    input_reader: Option<Mutex<BufReader<File>>>,
    bar_state: Mutex<ProgressBarState>,
}

#[derive(Clone, Copy, PartialEq)]
enum ProgressBarState {
    Hidden,
    Visible,
    Disabled,
}

/// Exclusive access to terminal input, for the duration of one elicitation.
pub(super) struct LineReader<'a>(&'a mut BufReader<File>);

impl Terminal {
    pub fn new(input: File) -> Self {
        let is_terminal = io::stderr().is_terminal();
        Self {
            input_reader: (is_terminal && input.is_terminal())
                .then(|| BufReader::new(input).into()),
            bar_state: Mutex::new(if is_terminal {
                ProgressBarState::Hidden
            } else {
                ProgressBarState::Disabled
            }),
        }
    }

    pub fn show_progress(&self, progress: &Progress) {
        let is_prompting =
            self.input_reader.as_ref().is_some_and(|input_reader| input_reader.try_lock().is_err());
        let mut bar_state = lock(&self.bar_state);
        if *bar_state != ProgressBarState::Disabled && !is_prompting {
            *bar_state = ProgressBarState::Visible;
            overwrite_line(&format_progress(progress));
        }
    }

    pub fn print_message(&self, text: &str) {
        self.clear_progress_bar(ProgressBarState::Hidden);
        print_to_stderr(text);
    }

    pub fn close(&self) {
        self.clear_progress_bar(ProgressBarState::Disabled);
    }

    /// Prints `message` and calls `read_response`, which blocks. `None` if there is no terminal.
    pub fn prompt_user<T>(
        &self,
        message: &str,
        read_response: impl FnOnce(LineReader) -> T,
    ) -> Option<T> {
        let mut input_reader = lock(self.input_reader.as_ref()?);
        self.print_message(message);
        Some(read_response(LineReader(&mut input_reader)))
    }

    fn clear_progress_bar(&self, next_state: ProgressBarState) {
        let mut bar_state = lock(&self.bar_state);
        if *bar_state == ProgressBarState::Visible {
            overwrite_line("");
        }
        if *bar_state != ProgressBarState::Disabled {
            *bar_state = next_state;
        }
    }
}

impl LineReader<'_> {
    /// Prints `label` and reads one line. `None` at the end of input.
    pub fn prompt_line(&mut self, label: &str) -> Option<String> {
        write!(io::stderr(), "{}: ", escape_control_characters(label)).ok()?;
        let mut line = String::new();
        if self.0.read_line(&mut line).unwrap_or(0) == 0 {
            print_to_stderr("");
            return None;
        }
        Some(line.trim_end_matches(['\r', '\n']).into())
    }
}

/// Erases the line, writes `text`, and returns the cursor to the first column.
fn overwrite_line(text: &str) {
    let _ = io::stderr().write_all(format!("\r\x1b[K{text}\r").as_bytes());
}

fn format_progress(progress: &Progress) -> String {
    let prefix = match (progress.done, progress.total) {
        (Some(done), Some(total)) if total > 0.0 => {
            let fraction = (done / total).clamp(0.0, 1.0);
            let filled = "#".repeat((fraction * BAR_WIDTH as f64) as usize);
            format!("[{filled:-<BAR_WIDTH$}] {:3.0}% ", (fraction * 100.0).floor())
        }
        (Some(done), _) => format!("[{done}] "),
        (None, _) => String::new(),
    };
    let message = escape_control_characters(progress.message.as_deref().unwrap_or_default())
        .replace(['\n', '\t'], " ");
    let mut column_count = 0;
    let truncated_message = message.chars().take_while(|character| {
        column_count += if character.is_ascii() { 1 } else { 2 };
        column_count <= MESSAGE_WIDTH
    });
    prefix.chars().chain(truncated_message).collect()
}
