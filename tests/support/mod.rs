//! Raw JSON-RPC clients for tests of the wire format. They are synchronous, so a test needs no
//! async runtime.

#![allow(dead_code, unused_imports, reason = "each test binary uses a subset")]

pub mod interaction;
mod log;
mod peer;
mod process;
pub mod tasks;

use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::log::read_log;
pub use self::peer::Peer;
pub use self::process::Process;

/// The timeout for an event that must occur.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `condition` returns true. Panics with `description` after [`TEST_TIMEOUT`].
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < TEST_TIMEOUT, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Returns the text of a tool result's first content block.
#[track_caller]
pub fn get_text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

/// Asserts that `text` contains each of `substrings`.
#[track_caller]
pub fn assert_contains(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert!(text.contains(substring), "`{substring}` is not in: {text}");
    }
}
