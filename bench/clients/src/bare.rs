//! A client that only writes a request and reads a reply, to show the limit of one round trip.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::clients::Route;

const META: &str = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
const HEAD: &str = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
                    MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: add\r\n";

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Bare {
    stream: Box<dyn Stream>,
    /// `None` over HTTP.
    child: Option<Child>,
}

impl Bare {
    pub async fn connect(route: Route<'_>) -> Result<Self> {
        match route {
            Route::Stdio(path) => {
                let mut command = Command::new(path);
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
                let mut child = command.spawn()?;
                let (from, to) = child.stdout.take().zip(child.stdin.take()).context("no pipes")?;
                Ok(Self { stream: Box::new(tokio::io::join(from, to)), child: Some(child) })
            }
            Route::Http(url) => {
                let stream = TcpStream::connect(url.split('/').nth(2).context("no host")?).await?;
                stream.set_nodelay(true)?;
                Ok(Self { stream: Box::new(stream), child: None })
            }
        }
    }

    /// The server writes so short a reply in one piece.
    pub async fn add(&mut self, a: i64, b: i64) -> Result<i64> {
        let params = format!(r#"{{"name":"add","arguments":{{"a":{a},"b":{b}}},"_meta":{META}}}"#);
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        let request = match self.child {
            Some(_) => body + "\n",
            None => format!("{HEAD}Content-Length: {}\r\n\r\n{body}", body.len()),
        };
        self.stream.write_all(request.as_bytes()).await?;
        let mut reply = Vec::with_capacity(1024);
        self.stream.read_buf(&mut reply).await?;
        let reply = str::from_utf8(&reply)?;
        ensure!(reply.trim_end().ends_with("}}"), "part of a reply: {reply}");
        let (_, rest) = reply.split_once(r#""text":""#).context("no text")?;
        Ok(rest.split('"').next().unwrap_or_default().parse()?)
    }
}
