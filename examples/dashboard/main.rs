//! Disk use as a chart, on hosts that have MCP Apps. Other hosts get the same figures as JSON.

use std::path::{Path, PathBuf};

use mcp_fn::prelude::*;
use sysinfo::Disks;

#[mcp_type]
struct Usage {
    mounts: Vec<Mount>,
}

#[mcp_type]
struct Mount {
    /// The mount point, or the path that was requested.
    name: String,
    total_bytes: u64,
    used_bytes: u64,
}

/// Shows how full the disks are.
#[mcp_tool(read_only, open_world = false, view = "ui://dashboard/disks")]
fn disk_chart(
    /// Directories whose disks to show. Omit it for every mounted disk.
    paths: Option<Vec<PathBuf>>,
) -> Result<Usage, ToolError> {
    let list_mount_points =
        || Disks::new_with_refreshed_list().iter().map(|disk| disk.mount_point().into()).collect();
    let mounts = paths
        .unwrap_or_else(list_mount_points)
        .iter()
        .map(|path| measure_mount(path))
        .collect::<Result<_, _>>()?;
    Ok(Usage { mounts })
}

fn measure_mount(path: &Path) -> Result<Mount, ToolError> {
    let name = path.display().to_string();
    let disk = fs4::statvfs(path).map_err(|error| format!("Cannot measure {name}: {error}"))?;
    let total_bytes = disk.total_space();
    Ok(Mount { name, total_bytes, used_bytes: total_bytes.saturating_sub(disk.free_space()) })
}

/// Draws the result of `disk_chart`.
#[mcp_resource(uri = "ui://dashboard/disks", prefers_border)]
fn chart() -> &'static str {
    include_str!("chart.html")
}

fn main() -> std::process::ExitCode {
    mcp_fn::server!().run()
}
