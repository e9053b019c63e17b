//! The client on each transport, against this SDK's server and against mock servers.

mod all_transports;
#[cfg(unix)]
mod child;
mod http;
mod mock;
mod pagination;
mod protocol;
mod replies;
mod server;
mod test_client;

use std::process::{Command, ExitCode};
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use mcp_fn::client::{Client, ClientBuilder};
use mcp_fn::http::Http;
use mcp_fn::{Revision, Server};

/// Set when this binary runs as the server.
const SERVER_ROLE_VARIABLE: &str = "CLIENT_TEST_SERVER";
const TEST_TIMEOUT: Duration = Duration::from_secs(120);

/// Defines tests, and a `list_tests` function that returns them. A test with a parameter runs once
/// for each [`ConnectionConfig`].
macro_rules! tests {
    ($(async fn $name:ident() $body:block)*) => {
        pub fn list_tests() -> Vec<libtest_mimic::Trial> {
            vec![$($crate::create_trial(stringify!($name).into(), async || $body)),*]
        }
    };
    ($(async fn $name:ident($config:ident) $body:block)*) => {
        pub fn list_tests() -> Vec<libtest_mimic::Trial> {
            let mut trials = Vec::new();
            $(for $config in $crate::ConnectionConfig::iter_all() {
                let name = format!("{} ({:?}, {})", stringify!($name), $config.transport, $config.revision);
                trials.push($crate::create_trial(name, async move || $body));
            })*
            trials
        }
    };
}
use tests;

fn create_trial(name: String, test: impl AsyncFnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { tokio::time::timeout(TEST_TIMEOUT, test()).await })?)
    })
}

#[derive(Clone, Copy, Debug)]
enum Transport {
    InProcess,
    Child,
    Http,
}

#[derive(Clone, Copy)]
struct ConnectionConfig {
    transport: Transport,
    revision: Revision,
}

impl ConnectionConfig {
    fn iter_all() -> impl Iterator<Item = Self> {
        let create_configs = |transport| {
            [Revision::LATEST_HANDSHAKE, Revision::LATEST]
                .map(|revision| Self { transport, revision })
        };
        [Transport::InProcess, Transport::Child, Transport::Http]
            .into_iter()
            .flat_map(create_configs)
    }

    async fn connect(self, builder: ClientBuilder) -> Client {
        // The client must negotiate the latest revision by default.
        let builder =
            if self.revision.is_stateless() { builder } else { builder.revision(self.revision) };
        let server = server::create_builder().build().unwrap();
        let client = match self.transport {
            Transport::InProcess => builder.in_process(&server).await,
            Transport::Child => builder.spawn(create_server_command()).await,
            Transport::Http => builder.http(&serve_http(&server).await).await,
        };
        let client = client.unwrap();
        assert_eq!(client.server().revision, self.revision);
        client
    }
}

fn create_server_command() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(SERVER_ROLE_VARIABLE, "1");
    command
}

/// Serves until the test ends, and returns the URL.
async fn serve_http(server: &Server) -> String {
    let listener = Http::new().bind(server, "127.0.0.1:0").await.unwrap();
    let url = listener.url();
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));
    url
}

async fn wait_until(mut condition: impl AsyncFnMut() -> bool) {
    while !condition().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn main() -> ExitCode {
    if std::env::var_os(SERVER_ROLE_VARIABLE).is_some() {
        return server::create_builder().run();
    }
    let modules = [
        all_transports::list_tests(),
        http::list_tests(),
        test_client::list_tests(),
        pagination::list_tests(),
        protocol::list_tests(),
        replies::list_tests(),
        #[cfg(unix)]
        child::list_tests(),
    ];
    libtest_mimic::run(&Arguments::from_args(), modules.into_iter().flatten().collect()).exit_code()
}
