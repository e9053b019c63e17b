//! Explores thread interleavings of the concurrent modules with shuttle.
//!
//! The modules' own source files are compiled here against `util/sync.rs`, so the library
//! needs no test configuration.

#[allow(dead_code, unused_imports, reason = "the models use a part of it")]
#[path = "../../src/accounting/mod.rs"]
mod accounting;
mod admission;
mod call;
mod executor;

/// Runs `model` on 2,000 seeded random schedules and 2,000 of probabilistic concurrency testing.
fn check_schedules(model: impl Fn() + Clone + Send + Sync + 'static) {
    use shuttle::scheduler::{PctScheduler, RandomScheduler};
    use shuttle::{Config, Runner};
    const SEED: u64 = 1;
    const SCHEDULE_COUNT: usize = 2000;
    let random = RandomScheduler::new_from_seed(SEED, SCHEDULE_COUNT);
    Runner::new(random, Config::new()).run(model.clone());
    Runner::new(PctScheduler::new_from_seed(SEED, 3, SCHEDULE_COUNT), Config::new()).run(model);
}

/// Stands in for the library's module of the same name.
mod util {
    pub mod sync;
}

/// The one type that a call's state machine takes from the library's module of this name.
mod state {
    use crate::accounting::Charge;

    pub enum Admitted {
        #[allow(dead_code, reason = "the models start in the queue")]
        Running(Charge),
        Queued(Charge),
    }
}
