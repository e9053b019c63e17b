//! Calls a second of our client beside rmcp's, against the same server. See `bench/client`.

mod bare;
mod clients;

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clients::{Caller, Kind, Route};
use mcp_fn_core::protocol::Revision;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;

const ROUNDS: usize = 11;
const WARM_UP: Duration = Duration::from_millis(50);
const MEASURED: Duration = Duration::from_millis(250);
const TARGET: f64 = 2.0;

/// Keeps `in_flight` calls going, each with terms of its own, and checks every sum.
async fn rate(caller: &Arc<Caller>, in_flight: i64, time: Duration) -> Result<f64> {
    let (start, mut loops) = (Instant::now(), JoinSet::new());
    for lane in 0..in_flight {
        let caller = Arc::clone(caller);
        loops.spawn(async move {
            let (base, mut calls) = (lane << 32, 0);
            while start.elapsed() < time {
                let sum = caller.add(base, calls).await?;
                ensure!(sum == base + calls, "{base} + {calls} came back as {sum}");
                calls += 1;
            }
            Ok(calls)
        });
    }
    let calls: i64 = loops.join_all().await.into_iter().sum::<Result<_>>()?;
    Ok(calls as f64 / start.elapsed().as_secs_f64())
}

/// The median rate of each kind of client. They take turns within a round.
async fn medians(
    kinds: &[Kind],
    route: Route<'_>,
    revision: Revision,
    in_flight: i64,
) -> Result<Vec<f64>> {
    let mut rates = vec![Vec::new(); kinds.len()];
    for _ in 0..ROUNDS {
        for (&kind, rates) in kinds.iter().zip(&mut rates) {
            let caller = Arc::new(Caller::connect(kind, route, revision).await?);
            rate(&caller, in_flight, WARM_UP).await?;
            rates.push(rate(&caller, in_flight, MEASURED).await?);
            Arc::into_inner(caller).context("a call is still running")?.close().await?;
        }
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    Ok(rates.iter().map(|rates| rates[ROUNDS / 2]).collect())
}

async fn serve_http(path: &str) -> Result<(Child, String)> {
    let address = TcpListener::bind("127.0.0.1:0").await?.local_addr()?;
    let mut command = Command::new(path);
    command.args(["serve", "--http", &address.to_string()]).stdin(Stdio::null());
    let mut server = command.kill_on_drop(true).spawn()?;
    while TcpStream::connect(address).await.is_err() {
        ensure!(server.try_wait()?.is_none(), "the server ended before it listened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok((server, format!("http://{address}/mcp")))
}

#[tokio::main]
async fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: bench-clients SERVER")?;
    #[allow(deprecated, reason = "rmcp's client needs a provider, though nothing here uses TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (_server, url) = serve_http(&path).await?;
    let routes: [(_, _, &[Kind]); 2] = [
        ("stdio", Route::Stdio(&path), &[Kind::Ours, Kind::Rmcp]),
        ("HTTP", Route::Http(&url), &[Kind::Ours, Kind::Rmcp, Kind::RmcpPooled]),
    ];
    println!(
        "| Transport | Revision | In flight | Ours | rmcp | rmcp, tuned | Bare | Ratio to the faster |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|---|");
    for (transport, route, kinds) in routes {
        for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
            for in_flight in [1, 64] {
                let bare = (in_flight == 1 && revision.is_stateless()).then_some(Kind::Bare);
                let kinds: Vec<_> = kinds.iter().copied().chain(bare).collect();
                let rates = medians(&kinds, route, revision, in_flight).await?;
                let rates = [Kind::Ours, Kind::Rmcp, Kind::RmcpPooled, Kind::Bare].map(|kind| {
                    kinds.iter().position(|&one| one == kind).map_or(0.0, |at| rates[at])
                });
                let ratio = rates[0] / rates[1].max(rates[2]);
                let verdict = if ratio < TARGET { "MISSED" } else { "met" };
                let [ours, rmcp, tuned, bare] =
                    rates.map(|rate| if rate > 0.0 { format!("{rate:.0}") } else { String::new() });
                println!(
                    "| {transport} | {revision} | {in_flight} | {ours} | {rmcp} | {tuned} | {bare} | \
                     {ratio:.2}× ({TARGET}× {verdict}) |"
                );
            }
        }
    }
    Ok(())
}
