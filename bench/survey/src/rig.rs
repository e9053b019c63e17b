//! A server at the end of a route, and the measuring of what is sent down it.

use std::cell::Cell;
use std::net::SocketAddr;
use std::process::Stdio as Pipe;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use mcp_fn::client::{Answer, Client, Form};
use mcp_fn::{ResourceResult, Revision, Server, ToolInfo, ToolResult};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;

use crate::cases::Case;
use crate::services::{self, Service};
use crate::usage::{Usage, cpu_us_of_ended_children};
use crate::{Part, server};

pub const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
pub const USER: &str = "ann";
const WARM_UP: Duration = Duration::from_millis(100);
const MEASURED: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Route {
    Stdio,
    Stdio2026,
    Http,
    Http2026,
    HttpJwt,
    HttpRedis,
    /// The client, with the server in its process.
    InProcess,
    /// The methods of `Server`.
    Direct,
    /// A run of the server's command line for each operation.
    Command,
}

impl Route {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The times are for one operation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub wall_us: f64,
    pub server_cpu_us: f64,
    /// `None` if the server's figures include the client's.
    pub client_cpu_us: Option<f64>,
    pub peak_mb: f64,
}

pub struct Rig {
    pub size: usize,
    pub route: Route,
    case: &'static Case,
    server: Option<Server>,
    client: Option<Client>,
    address: Option<SocketAddr>,
    token: Option<String>,
    command_peak_mb: Cell<f64>,
    services: Vec<Service>,
}

impl Rig {
    pub async fn new(case: &'static Case, route: Route, size: usize) -> Result<Self> {
        let (server, client, address, token, command_peak_mb, services) = Default::default();
        let mut rig =
            Self { size, case, route, server, client, address, token, command_peak_mb, services };
        match route {
            Route::Stdio | Route::Stdio2026 | Route::Command => {}
            Route::InProcess | Route::Direct => {
                rig.server = Some(server::build(case.setup, size).build()?);
            }
            Route::Http | Route::Http2026 | Route::HttpJwt | Route::HttpRedis => rig.listen()?,
        }
        if !matches!(route, Route::Direct | Route::Command) {
            rig.client = Some(rig.connect().await?);
        }
        Ok(rig)
    }

    fn command(&self) -> Result<std::process::Command> {
        Part::Server { case: self.case.name.into(), size: self.size }.command()
    }

    fn listen(&mut self) -> Result<()> {
        self.address = Some(services::free_address()?);
        let mut command = self.command()?;
        command.args(["serve", "--http", &self.address()?.to_string()]);
        if self.route == Route::HttpJwt {
            let (issuer, token) = services::issuer(&self.url()?)?;
            command.args(["--oauth-issuer", &issuer, "--public-url", &self.url()?]);
            self.token = Some(token);
        }
        if self.route == Route::HttpRedis {
            let (redis, url) = services::redis()?;
            command.args(["--redis", &url]);
            self.services.push(redis);
        }
        self.services.insert(0, Service::start(command, self.address()?)?);
        Ok(())
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.address.context("this route is not HTTP")
    }

    fn url(&self) -> Result<String> {
        Ok(format!("http://{}/mcp", self.address()?))
    }

    pub fn client(&self) -> Result<&Client> {
        self.client.as_ref().context("this route has no client")
    }

    /// One more client. On stdio it has a server of its own.
    pub async fn connect(&self) -> Result<Client> {
        let revision = match self.route {
            Route::Stdio2026 | Route::Http2026 => Revision::V2026_07_28,
            _ => Revision::V2025_11_25,
        };
        let builder = Client::builder().revision(revision).on_form(async |form: Form| {
            let fields = form.schema["properties"].as_object().into_iter().flatten();
            Answer::Accept(fields.map(|(key, _)| (key, USER)).collect())
        });
        let builder = self.token.iter().fold(builder, |builder, token| builder.bearer(token));
        Ok(match (&self.server, self.address) {
            (Some(server), _) => builder.in_process(server).await?,
            (_, Some(_)) => builder.http(&self.url()?).await?,
            _ => builder.spawn(self.command()?).await?,
        })
    }

    pub async fn call<T: DeserializeOwned>(&self, tool: &str, arguments: &RawValue) -> Result<T> {
        let result = self.call_tool(tool, arguments).await?;
        ensure!(!result.is_error, "the tool failed: {:.200}", result.text());
        Ok(result.value()?)
    }

    pub async fn call_tool(&self, tool: &str, arguments: &RawValue) -> Result<ToolResult> {
        match (&self.client, &self.server) {
            (Some(client), _) => Ok(client.call_tool(tool, arguments).await?),
            (_, Some(server)) => Ok(server.call_tool(tool, arguments).await?),
            _ => self.run(&["call", tool, "-"], arguments.get()).await,
        }
    }

    pub async fn read(&self, uri: &str) -> Result<ResourceResult> {
        match (&self.client, &self.server) {
            (Some(client), _) => Ok(client.read_resource(uri).await?),
            (_, Some(server)) => Ok(server.read_resource(uri).await?),
            _ => self.run(&["read", uri], "").await,
        }
    }

    pub async fn tools(&self) -> Result<Vec<ToolInfo>> {
        #[derive(Deserialize)]
        struct Listed {
            tools: Vec<ToolInfo>,
        }
        match (&self.client, &self.server) {
            (Some(client), _) => Ok(client.tools().await?),
            (_, Some(server)) => Ok(server.tools()),
            _ => Ok(self.run::<Listed>(&["list"], "").await?.tools),
        }
    }

    async fn run<T: DeserializeOwned>(&self, arguments: &[&str], input: &str) -> Result<T> {
        let mut command = tokio::process::Command::from(self.command()?);
        command.args(arguments).arg("--json").kill_on_drop(true);
        let mut child =
            command.stdin(Pipe::piped()).stdout(Pipe::piped()).stderr(Pipe::piped()).spawn()?;
        child.stdin.take().context("no pipe")?.write_all(input.as_bytes()).await?;
        let output = child.wait_with_output().await?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let (true, Ok(peak_mb)) = (output.status.success(), errors.trim().parse()) else {
            bail!("the command ended with {}: {errors:.200}", output.status);
        };
        self.command_peak_mb.set(self.command_peak_mb.get().max(peak_mb));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    async fn server_usage(&self) -> Result<Usage> {
        let running = match (&self.server, &self.client) {
            (Some(_), _) => Usage::of_this_process()?,
            (_, Some(client)) => client.call("usage", ()).await?,
            _ => Usage { cpu_us: 0.0, peak_mb: self.command_peak_mb.get() },
        };
        Ok(Usage { cpu_us: running.cpu_us + cpu_us_of_ended_children()?, ..running })
    }

    /// Warms up, and then measures `operation`, with `in_flight` of them going on at once.
    pub async fn repeat(
        &self,
        in_flight: usize,
        operation: impl AsyncFn() -> Result<()>,
    ) -> Result<Figures> {
        let in_flight = if self.route == Route::Command { 1 } else { in_flight };
        let repeat_for = async |time| {
            let start = Instant::now();
            let lane = async || {
                let mut count = 0;
                while count == 0 || start.elapsed() < time {
                    operation().await?;
                    count += 1;
                }
                anyhow::Ok(count)
            };
            let counts = try_join_all((0..in_flight).map(|_| lane())).await?;
            anyhow::Ok((f64::from(counts.iter().sum::<u32>()), start.elapsed()))
        };
        repeat_for(WARM_UP).await?;
        let (server_before, own_before) = (self.server_usage().await?, Usage::of_this_process()?);
        let (count, elapsed) = repeat_for(MEASURED).await?;
        let (own, server) = (Usage::of_this_process()?, self.server_usage().await?);
        Ok(Figures {
            wall_us: elapsed.as_secs_f64() * 1e6 / count,
            server_cpu_us: (server.cpu_us - server_before.cpu_us) / count,
            client_cpu_us: self.server.is_none().then(|| (own.cpu_us - own_before.cpu_us) / count),
            peak_mb: server.peak_mb,
        })
    }
}
