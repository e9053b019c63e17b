//! Our SDK alone, on many kinds of input, down every route and at two sizes.
//!
//! The program starts itself again for each row and each server, so that each has its own peak
//! of memory.

mod cases;
mod report;
mod rig;
mod server;
mod services;
mod usage;
mod work;

use std::env;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::cases::{CASES, Case};
use crate::report::Row;
use crate::rig::{Figures, REPLY_TIMEOUT, Rig, Route};
use crate::usage::Usage;

/// The variable that gives a child its part. Its arguments are left to the server's command line.
const PART: &str = "BENCH_WIDE_PART";

#[derive(Serialize, Deserialize)]
enum Part {
    Server { case: String, size: usize },
    Row { case: String, route: Route, size: usize },
}

impl Part {
    fn command(&self) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.env(PART, serde_json::to_string(self)?);
        Ok(command)
    }

    fn play(self) -> Result<ExitCode> {
        let find = |name| CASES.iter().find(|case| case.name == name).context("no such case");
        match self {
            Self::Server { case, size } => {
                let status = server::build(find(case)?.setup, size).run();
                eprintln!("{}", Usage::of_this_process()?.peak_mb);
                Ok(status)
            }
            Self::Row { case, route, size } => {
                println!("{}", serde_json::to_string(&work(find(case)?, route, size)?)?);
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

#[tokio::main]
async fn work(case: &'static Case, route: Route, size: usize) -> Result<Figures> {
    let rig = Rig::new(case, route, size).await?;
    tokio::time::timeout(REPLY_TIMEOUT, (case.work)(&rig)).await?
}

/// The middle one of three runs, by the time that they took.
fn measure(case: &Case, route: Route, size: usize) -> Result<Figures> {
    let mut runs = (0..3).map(|_| run(case, route, size)).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| a.wall_us.total_cmp(&b.wall_us));
    Ok(runs.swap_remove(1))
}

fn run(case: &Case, route: Route, size: usize) -> Result<Figures> {
    let output = Part::Row { case: case.name.into(), route, size }.command()?.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn main() -> Result<ExitCode> {
    if let Ok(part) = env::var(PART) {
        return serde_json::from_str::<Part>(&part)?.play();
    }
    let all = || CASES.iter().flat_map(|case| case.routes.iter().map(move |&route| (case, route)));
    let names = |(case, route): (&Case, Route)| {
        [case.name.into(), route.name(), format!("{}/{}", case.name, route.name())]
    };
    let chosen: Vec<_> = env::args().skip(1).collect();
    if let Some(other) = chosen.iter().find(|name| !all().any(|row| names(row).contains(name))) {
        println!("Usage: bench/wide [CASE | ROUTE | CASE/ROUTE]...\n");
        for case in CASES {
            let routes: Vec<_> = case.routes.iter().map(|route| route.name()).collect();
            println!("  {:18} {}: {}", case.name, report::title(case), routes.join(", "));
        }
        ensure!(other == "--help", "there is no row `{other}`");
        return Ok(ExitCode::SUCCESS);
    }

    let (mut rows, mut status) = (Vec::new(), ExitCode::SUCCESS);
    let is_chosen = |row: &_| chosen.is_empty() || names(*row).iter().any(|n| chosen.contains(n));
    for (case, route) in all().filter(is_chosen) {
        let measured = measure(case, route, case.size).and_then(|full| {
            let tenth = case.growth.map(|_| measure(case, route, case.size / 10)).transpose()?;
            Ok(Row { case, route, full, tenth })
        });
        match measured {
            Ok(row) => rows.push(row),
            Err(error) => {
                println!("- {}/{} FAILED: {error}\n", case.name, route.name());
                status = ExitCode::FAILURE;
            }
        }
    }
    print!("{}\n{}", report::costs(&rows), report::growth(&rows));
    Ok(status)
}
