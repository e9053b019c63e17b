//! `call` on a terminal.

use crate::harness::tests;
#[cfg(unix)]
use crate::support::assert_contains;

/// Runs the server on a terminal where `keys` are typed. Gives its exit status and all that it showed.
#[cfg(unix)]
fn on_terminal(arguments: &[&str], keys: &str) -> (Option<i32>, String) {
    use std::fs::File;
    use std::io::{Read, Write};

    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let mut terminal = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let name = ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
    let end = || File::options().read(true).write(true).open(&name).unwrap();
    let home = crate::home::Home::new();
    let mut child =
        home.create_command(arguments).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    terminal.write_all(keys.as_bytes()).unwrap();
    let mut shown = Vec::new();
    // Linux ends a terminal's output with an error.
    let _ = terminal.read_to_end(&mut shown);
    (child.wait().unwrap().code(), String::from_utf8(shown).unwrap())
}

tests! {
    #[cfg(unix)]
    fn a_tool_cannot_drive_the_terminal() {
        let (_, shown) = on_terminal(&["call", "get_escapes", "fail=false"], "");
        assert_eq!(shown, "a\\u001b]0;title\\u0007\\u001b[2J\\u009b\\u000db\r\n");
    }

    #[cfg(unix)]
    fn progress_is_a_bar_that_is_gone_before_the_result() {
        let (_, shown) = on_terminal(&["call", "print_output"], "");
        assert_contains(&shown, &[r"[############------------]  50% a\u001b"]);
        assert!(shown.ends_with("\x1b[K\rresult\r\n"), "{shown:?}");
    }

    #[cfg(unix)]
    fn only_a_typed_yes_confirms() {
        for (keys, is_yes) in [("y\n", true), ("n\n", false), ("\n", false), ("\x04", false), ("ok\n\n", false)] {
            let (code, shown) = on_terminal(&["call", "wipe"], keys);
            assert_contains(&shown, &["Really wipe?", "y/N"]);
            assert_eq!((code == Some(0), shown.contains("wiped")), (is_yes, is_yes), "{shown}");
        }
    }

    #[cfg(unix)]
    fn a_field_is_asked_again_until_it_fits() {
        let (_, shown) = on_terminal(&["call", "book"], "007\nold\n300\n36\n");
        assert_eq!(shown.matches("does not fit").count(), 2, "{shown}");
        assert_contains(&shown, &["Who is it for?", "booked 007 aged 36"]);
    }
}
