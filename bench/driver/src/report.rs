//! The results of a run, and our ratios to the targets.

use serde::Serialize;

use crate::measure::Figures;
use crate::servers::{Role, Server};
use crate::workloads::{Route, Target, Workload};

/// One server on one workload.
#[derive(Serialize)]
pub struct Row {
    pub workload: &'static str,
    pub title: String,
    pub server: String,
    pub role: Role,
    pub rounds: Vec<Figures>,
    pub median: Option<Figures>,
    pub gap: Option<Gap>,
    pub ratio: Option<Ratio>,
    #[serde(skip)]
    target: Option<Target>,
}

/// Why a row has no figures.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    StdioOnly,
    /// The workload compares two ways to write a handler in our SDK.
    OursOnly,
    Failed(String),
}

#[derive(Serialize)]
pub struct Ratio {
    pub value: f64,
    pub over: String,
    pub target: f64,
    pub met: bool,
}

impl Row {
    pub fn new(workload: &Workload, server: &Server) -> Self {
        let gap = if workload.route == Route::Http && !server.has_http {
            Some(Gap::StdioOnly)
        } else {
            (server.role != Role::Ours && (workload.call)().needs_service())
                .then_some(Gap::OursOnly)
        };
        let title = format!("{} ({})", workload.title, workload.in_flight);
        Self { gap, ..Self::from_labels(workload.name, title, server, Some(workload.target)) }
    }

    pub fn from_labels(
        workload: &'static str,
        title: String,
        server: &Server,
        target: Option<Target>,
    ) -> Self {
        Self {
            workload,
            title,
            server: server.name.clone(),
            role: server.role,
            rounds: Vec::new(),
            median: None,
            gap: None,
            ratio: None,
            target,
        }
    }

    /// One failed round voids the others.
    fn record(&mut self, round: anyhow::Result<Figures>) {
        match round {
            Ok(figures) => self.rounds.push(figures),
            Err(error) => {
                self.rounds.clear();
                self.gap = Some(Gap::Failed(format!("{error:#}")));
            }
        }
        self.median = Figures::median(&self.rounds);
    }

    fn rate(&self) -> Option<f64> {
        self.median.map(|figures| figures.calls_per_second)
    }

    fn compare(&self, rows: &[Self]) -> Option<Ratio> {
        let (base, over, target) = match self.target? {
            Target::BestPeer(target) => {
                let (rate, peer) = rows
                    .iter()
                    .filter(|row| row.workload == self.workload && row.role == Role::Peer)
                    .filter_map(|row| Some((row.rate()?, row)))
                    .max_by(|a, b| a.0.total_cmp(&b.0))?;
                (rate, peer.server.clone(), target)
            }
            Target::Own(name, target) => {
                let own =
                    rows.iter().find(|row| row.workload == name && row.server == self.server)?;
                (own.rate()?, format!("own {name}"), target)
            }
        };
        let value = self.rate()? / base;
        Some(Ratio { value, over, target, met: value >= target })
    }
}

/// Fills `rows` with the figures that `measure` returns for each index.
///
/// Each round visits every workload and server, so that a burst of other load on the machine costs
/// each of them one round and not all. Another server goes first each time.
pub fn run_rounds(
    rows: &mut [Row],
    round_count: usize,
    measure: impl Fn(usize) -> anyhow::Result<Figures>,
) {
    for round in 0..round_count {
        eprintln!("Round {} of {round_count}", round + 1);
        let mut first_index = 0;
        for group in rows.chunk_by_mut(|a, b| a.workload == b.workload) {
            let server_count = group.len();
            for offset in (round..round + server_count).map(|step| step % server_count) {
                if group[offset].gap.is_none() {
                    group[offset].record(measure(first_index + offset));
                }
            }
            first_index += server_count;
        }
    }
    add_ratios(rows);
}

fn add_ratios(rows: &mut [Row]) {
    for index in 0..rows.len() {
        if rows[index].role == Role::Ours {
            rows[index].ratio = rows[index].compare(rows);
        }
    }
}
