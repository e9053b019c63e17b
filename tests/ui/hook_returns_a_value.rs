fn main() {
    let _ = mcp_fn::server!().on_start(async |_| mcp_fn::tokio::spawn(async {}));
}
