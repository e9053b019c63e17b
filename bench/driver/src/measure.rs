//! One round of one workload on one server, and the median of several.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::check::{Checker, Expect};
use crate::client::Client;
use crate::process::{Process, add_http_arguments};
use crate::servers::Server;
use crate::workloads::{Call, Route, Workload};

/// The warm-up before a round, as a share of the round.
const WARM_UP: f64 = 0.15;

#[derive(Clone, Copy, Serialize)]
pub struct Figures {
    pub calls_per_second: f64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub peak_mb: f64,
}

impl Figures {
    pub fn new(mut latencies: Vec<Duration>, elapsed: Duration, peak_mb: f64) -> Self {
        let count = latencies.len();
        let mut percentile = |percent: usize| {
            let rank = (count * percent).div_ceil(100) - 1;
            latencies.select_nth_unstable(rank).1.as_secs_f64() * 1e6
        };
        Self {
            calls_per_second: count as f64 / elapsed.as_secs_f64(),
            p50_us: percentile(50),
            p99_us: percentile(99),
            peak_mb,
        }
    }

    /// Takes the median of each figure by itself.
    pub fn median(rounds: &[Self]) -> Option<Self> {
        let median = |figure: fn(&Self) -> f64| {
            let mut values: Vec<_> = rounds.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            let upper = values.get(values.len() / 2)?;
            Some(upper.midpoint(values[(values.len() - 1) / 2]))
        };
        Some(Self {
            calls_per_second: median(|round| round.calls_per_second)?,
            p50_us: median(|round| round.p50_us)?,
            p99_us: median(|round| round.p99_us)?,
            peak_mb: median(|round| round.peak_mb)?,
        })
    }
}

/// Passes `measure` a file for the servers' stderr, and adds its last line to an error.
pub fn run_with_log(measure: impl FnOnce(&File) -> Result<Figures>) -> Result<Figures> {
    let log = NamedTempFile::new()?;
    measure(log.as_file()).map_err(|error| {
        let log = fs::read_to_string(&log).unwrap_or_default();
        match log.lines().rfind(|line| !line.is_empty()) {
            Some(line) => anyhow!("{error:#}; its log ends: {line:.160}"),
            None => error,
        }
    })
}

/// Warms the server up, and then repeats `call` for `duration`.
pub fn measure_calls(
    process: &Process,
    client: &mut Client,
    call: &Call,
    in_flight: usize,
    duration: Duration,
) -> Result<Figures> {
    let request = client.request(call.method, &call.params);
    let mut checker = Checker::new(&call.expect);
    let mut drive = |time| client.drive(&request, &mut checker, in_flight, time);
    drive(duration.mul_f64(WARM_UP))?;
    let start = Instant::now();
    let latencies = drive(duration)?;
    Ok(Figures::new(latencies, start.elapsed(), process.peak_memory()?))
}

/// A workload, made ready to run.
pub struct Trial {
    workload: &'static Workload,
    call: Call,
    canned_result: NamedTempFile,
}

impl Trial {
    pub fn new(workload: &'static Workload) -> Result<Self> {
        let call = (workload.call)();
        let canned_result = NamedTempFile::new()?;
        fs::write(&canned_result, call.expect.sample().to_string())?;
        Ok(Self { workload, call, canned_result })
    }

    pub fn round(&self, server: &Server, duration: Duration) -> Result<Figures> {
        let extra_tools = match self.call.expect {
            Expect::Tools { extra } => extra,
            _ => 0,
        };
        run_with_log(|log| {
            let command = || {
                let mut command = server.command();
                command
                    .env("BENCH_TOOLS", extra_tools.to_string())
                    .env("BENCH_SERVICE", if self.call.needs_service() { "1" } else { "0" })
                    .env("BENCH_RESULT", self.canned_result.path())
                    .stderr(log.try_clone()?);
                Ok(command)
            };
            if self.workload.route == Route::Launch {
                return self.launches(command, duration);
            }
            let (process, mut client) = self.launch(command()?)?;
            measure_calls(&process, &mut client, &self.call, self.workload.in_flight, duration)
        })
    }

    fn launch(&self, mut command: Command) -> Result<(Process, Client)> {
        let is_http = self.workload.route == Route::Http;
        let endpoint = is_http.then(|| add_http_arguments(&mut command)).transpose()?;
        Process::launch(command, endpoint, self.workload.in_flight, self.workload.revision)
    }

    fn launches(
        &self,
        command: impl Fn() -> Result<Command>,
        duration: Duration,
    ) -> Result<Figures> {
        let mut checker = Checker::new(&self.call.expect);
        let mut launch = || -> Result<(Duration, f64)> {
            let command = command()?;
            let start = Instant::now();
            let (process, mut client) = self.launch(command)?;
            let request = client.request(self.call.method, &self.call.params);
            client.drive(&request, &mut checker, 1, Duration::ZERO)?;
            Ok((start.elapsed(), process.peak_memory()?))
        };
        // The first launch only warms the page cache.
        let (_, mut peak_mb) = launch()?;
        let mut latencies = Vec::new();
        let deadline = Instant::now() + duration;
        while latencies.is_empty() || Instant::now() < deadline {
            let (latency, memory) = launch()?;
            latencies.push(latency);
            peak_mb = peak_mb.max(memory);
        }
        // The time that it takes to end each server is left out.
        let elapsed = latencies.iter().sum();
        Ok(Figures::new(latencies, elapsed, peak_mb))
    }
}
