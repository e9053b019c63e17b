//! The harness of a test binary that also runs as the server, where libtest would write to stdout.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// A test's name and function.
pub type TestCase = (&'static str, fn());

/// Defines tests, and a `list_tests` function that returns them.
macro_rules! tests {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {
        pub fn list_tests() -> Vec<$crate::harness::TestCase> {
            vec![$($(#[$attribute])* (stringify!($name), || $body)),*]
        }
    };
}
pub(crate) use tests;

pub fn run_tests(modules: impl IntoIterator<Item = Vec<TestCase>>) -> ExitCode {
    let create_trial = |(name, test): TestCase| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = modules.into_iter().flatten().map(create_trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
