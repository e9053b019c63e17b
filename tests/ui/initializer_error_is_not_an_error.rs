struct Database;

#[derive(Debug)]
struct Refused;

fn main() {
    let _ = mcp_fn::server!().state_with(async || Err::<Database, _>(Refused));
}
