//! Disk space.

use mcp_fn::prelude::*;

#[mcp_type]
pub struct DiskUsage {
    /// The path that was requested.
    pub path: String,
    /// The size of its file system, in units of 10^9 bytes.
    pub total_gb: f64,
    /// The space that an ordinary user can still fill.
    pub free_gb: f64,
    /// From 0 to 100. As in `df`, space reserved for the system is excluded.
    pub used_percent: f64,
}

/// Reports the size and free space of the file system that holds a path.
#[mcp_tool(read_only, open_world = false)]
pub fn disk_usage(
    /// Any file or directory on the server's machine.
    #[arg(default = "/")]
    path: String,
) -> Result<DiskUsage, ToolError> {
    let disk = fs4::statvfs(&path)
        .map_err(|error| ToolError::new(format!("Cannot measure {path}: {error}")))?;
    let used_bytes = disk.total_space().saturating_sub(disk.free_space()) as f64;
    let free_bytes = disk.available_space() as f64;
    Ok(DiskUsage {
        path,
        total_gb: round_to_hundredths(disk.total_space() as f64 / 1e9),
        free_gb: round_to_hundredths(free_bytes / 1e9),
        // A virtual file system such as /proc has no space at all.
        used_percent: round_to_hundredths(100.0 * used_bytes / (used_bytes + free_bytes).max(1.0)),
    })
}

fn round_to_hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
