//! Property tests, on random inputs from fixed seeds.

mod bytes;
mod mutations;
mod names;
mod values;

use fastrand::Rng;

/// Prints its seed if it is dropped during a panic.
struct SeedReporter(u64);

impl Drop for SeedReporter {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed with seed {}", self.0);
        }
    }
}

/// Runs `test_case` with each seed below `seed_count`.
fn run_with_seeds(seed_count: u64, mut test_case: impl FnMut(&mut Rng)) {
    for seed in 0..seed_count {
        let _reporter = SeedReporter(seed);
        test_case(&mut Rng::with_seed(seed));
    }
}

fn choose_one<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

/// Generates text that is biased towards JSON and URI syntax.
fn generate_edge_case_text(rng: &mut Rng) -> String {
    let tokens = ["null", "true", "4", "5.0", "[1]", "{}", "\"", "\\", "\n", "%2F", "+", " ", "a"];
    let generate_fragment = |_| match rng.u8(..4) {
        0 => rng.char('\u{1}'..).into(),
        1 => rng.char('!'..='~').into(),
        _ => choose_one(rng, &tokens).to_owned(),
    };
    let mut fragments: Vec<String> = (0..4).map(generate_fragment).collect();
    fragments.truncate(rng.usize(..=4));
    fragments.concat()
}
