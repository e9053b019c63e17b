//! A server for whoever is on call: URL checks, disk usage, host facts and an incident prompt.

mod disk;
#[cfg(test)]
mod tests;
mod web;

use std::process::ExitCode;
use std::time::Duration;

use mcp_fn::prelude::*;

#[mcp_type]
struct Host {
    hostname: String,
    os: String,
    arch: String,
}

/// The name, operating system and processor of the machine that this server runs on.
#[mcp_resource(uri = "server://info")]
fn server_info() -> Host {
    Host {
        hostname: gethostname::gethostname().to_string_lossy().into(),
        os: std::env::consts::OS.into(),
        arch: std::env::consts::ARCH.into(),
    }
}

/// Investigates a failure and drafts an incident report.
#[mcp_prompt]
fn incident_report(
    /// The service that is failing.
    service: &str,
    /// What was seen, such as "checkout returns 502".
    symptom: &str,
) -> String {
    format!(
        "Draft an incident report.\n\nService: {service}\nSymptom: {symptom}\n\n\
         First gather evidence: check the service's URLs with `check_url`, look for a full disk \
         with `disk_usage`, and read `server://info` to see which machine that was.\n\
         Then write these sections: summary, impact, evidence, likely cause, next steps. \
         Keep what you measured apart from what you suspect."
    )
}

fn main() -> ExitCode {
    mcp_fn::server!()
        .state(web::create_agent_config(Duration::from_secs(10)).build().new_agent())
        .run()
}
