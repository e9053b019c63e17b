//! The results as a Markdown table.

use bench_driver::markdown::{align, number};

use crate::report::{Gap, Row};
use crate::servers::Role;

const HEADINGS: [&str; 9] = [
    "Workload (in flight)",
    "Server",
    "Calls/s",
    "Spread",
    "p50 µs",
    "p99 µs",
    "Peak MB",
    "Ratio",
    "Target",
];
const NUMBERS: std::ops::Range<usize> = 2..7;

type Line = [String; HEADINGS.len()];

pub fn render(rows: &[Row]) -> String {
    let mut lines = vec![HEADINGS.map(String::from)];
    for group in rows.chunk_by(|a, b| a.workload == b.workload) {
        let first = lines.len();
        lines.extend(group.iter().map(|row| line(row, group)));
        lines[first][0].clone_from(&group[0].title);
    }
    let mut table = align(lines, NUMBERS);
    for row in rows {
        if let Some(Gap::Failed(reason)) = &row.gap {
            table += &format!("\n- {} failed on {}: {reason}", row.server, row.workload);
        }
    }
    table
}

fn line(row: &Row, group: &[Row]) -> Line {
    let mut line = Line::default();
    let [_, server, rate, spread, p50, p99, memory, ratio, target] = &mut line;
    server.clone_from(&row.server);
    match row.gap {
        Some(Gap::StdioOnly) => *rate = "stdio only".into(),
        Some(Gap::OursOnly) => *rate = "ours only".into(),
        Some(Gap::Failed(_)) => *rate = "FAILED".into(),
        None => {}
    }
    if let Some(median) = row.median {
        let rates = row.rounds.iter().map(|round| round.calls_per_second);
        let range = rates.clone().fold(0.0, f64::max) - rates.fold(f64::MAX, f64::min);
        *rate = number(median.calls_per_second);
        *spread = format!("{:.0}%", 100.0 * range / median.calls_per_second);
        *p50 = number(median.p50_us);
        *p99 = number(median.p99_us);
        *memory = format!("{:.1}", median.peak_mb);
        let rmcp = group.iter().find(|row| row.server == "rmcp").and_then(|row| row.median);
        if row.role == Role::Ours && rmcp.is_some_and(|rmcp| median.peak_mb > rmcp.peak_mb) {
            memory.insert_str(0, "OVER rmcp: ");
        }
    }
    if let Some(ours) = &row.ratio {
        *ratio = format!("{:.2}× {}", ours.value, ours.over);
        *target = format!("{}× {}", ours.target, if ours.met { "met" } else { "MISSED" });
    }
    line
}
