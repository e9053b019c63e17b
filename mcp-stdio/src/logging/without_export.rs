//! What replaces `export.rs` without the feature `otel`.

/// Does nothing.
pub fn start_export(_server_name: &str, _is_serving: bool) -> std::io::Result<()> {
    Ok(())
}

/// Does nothing.
pub fn stop_export() {}
