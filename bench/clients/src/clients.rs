//! The clients that are compared, behind one method.

use anyhow::{Context, Result, ensure};
use mcp_fn_client::Client;
use mcp_fn_core::protocol::Revision;
use rmcp::model::CallToolRequestParams;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as Config;
use rmcp::transport::{StreamableHttpClientTransport as Http, TokioChildProcess};
use serde::Serialize;
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::bare::Bare;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ours,
    Rmcp,
    /// Its default HTTP client opens a connection for each request. This one keeps them.
    RmcpPooled,
    /// For one call at a time, on the stateless revision.
    Bare,
}

#[derive(Clone, Copy)]
pub enum Route<'a> {
    Stdio(&'a str),
    Http(&'a str),
}

pub enum Caller {
    Ours(Client),
    Rmcp(RunningService<RoleClient, ()>),
    Bare(Mutex<Bare>),
}

#[derive(Serialize)]
struct Terms {
    a: i64,
    b: i64,
}

impl Caller {
    pub async fn connect(kind: Kind, route: Route<'_>, revision: Revision) -> Result<Self> {
        let ours = Client::builder().revision(revision);
        let version = serde_json::from_value(revision.as_str().into())?;
        let mode = match revision.is_stateless() {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![version] },
            false => ClientLifecycleMode::Initialize,
        };
        let service = match (kind, route) {
            (Kind::Ours, Route::Stdio(path)) => {
                return Ok(Self::Ours(ours.spawn(Command::new(path)).await?));
            }
            (Kind::Ours, Route::Http(url)) => return Ok(Self::Ours(ours.http(url).await?)),
            (Kind::Bare, _) => return Ok(Self::Bare(Bare::connect(route).await?.into())),
            (_, Route::Stdio(path)) => {
                ().serve_with_lifecycle(TokioChildProcess::new(Command::new(path))?, mode).await?
            }
            (Kind::Rmcp, Route::Http(url)) => {
                ().serve_with_lifecycle(Http::from_uri(url), mode).await?
            }
            (Kind::RmcpPooled, Route::Http(url)) => {
                let http = reqwest::Client::builder().no_proxy().build()?;
                let config = Config::with_uri(url).max_concurrent_requests(64);
                ().serve_with_lifecycle(Http::with_client(http, config), mode).await?
            }
        };
        let spoken = service.peer_info().context("no server info")?.protocol_version.to_string();
        ensure!(spoken == revision.as_str(), "rmcp speaks {spoken}, not {revision}");
        Ok(Self::Rmcp(service))
    }

    pub async fn add(&self, a: i64, b: i64) -> Result<i64> {
        match self {
            Self::Ours(client) => Ok(client.call("add", Terms { a, b }).await?),
            Self::Bare(bare) => bare.lock().await.add(a, b).await,
            Self::Rmcp(service) => {
                let terms = [("a".to_owned(), Value::from(a)), ("b".to_owned(), b.into())];
                let call =
                    CallToolRequestParams::new("add").with_arguments(terms.into_iter().collect());
                let result = service.call_tool(call).await?;
                let text = result.content.first().and_then(|block| block.as_text());
                Ok(text.context("no text")?.text.parse()?)
            }
        }
    }

    pub async fn close(self) -> Result<()> {
        match self {
            Self::Ours(client) => client.close().await,
            Self::Rmcp(service) => drop(service.cancel().await?),
            Self::Bare(_) => {}
        }
        Ok(())
    }
}
