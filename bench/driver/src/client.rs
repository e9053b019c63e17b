//! Speaks MCP to one running server, and keeps a number of requests in flight.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench_driver::http;
use bench_driver::link::{self, Link};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::check::{Checker, Expect};
use crate::workloads::Revision;

/// Ids from here on have one width, so a request's length is known before its id is.
const FIRST_ID: u64 = 1_000_000_000;
const REPLY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub path: &'static str,
}

pub struct Client {
    links: Vec<Link>,
    /// `None` on stdio.
    endpoint: Option<Endpoint>,
    revision: Revision,
    session: Option<String>,
    next_id: u64,
}

/// A request's bytes on either side of its id.
pub struct Request {
    before: String,
    after: String,
}

impl Client {
    /// Does the handshake, on a revision that has one.
    pub fn open(links: Vec<Link>, endpoint: Option<Endpoint>, revision: Revision) -> Result<Self> {
        let mut client = Self { links, endpoint, revision, session: None, next_id: FIRST_ID };
        if revision == Revision::Handshake {
            client.handshake().context("in the handshake")?;
        }
        Ok(client)
    }

    fn handshake(&mut self) -> Result<()> {
        let version = self.revision.date();
        let params =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": identity()});
        let request = self.request("initialize", &params);
        let expect = Expect::Fields(json!({"protocolVersion": version}));
        self.drive(&request, &mut Checker::new(&expect), 1, Duration::ZERO)?;

        let method = "notifications/initialized";
        let body = format!(r#"{{"jsonrpc":"2.0","method":"{method}"}}"#);
        let (head, end) = self.frame(method, &Value::Null, body.len());
        let link = &mut self.links[0];
        link.queue(&[head.as_bytes(), body.as_bytes(), end.as_bytes()]);
        while self.endpoint.is_some() {
            link.flush()?;
            wait(std::slice::from_mut(link))?;
            if let Some(accepted) = http::response(link.unread())? {
                link.consume(accepted.length);
                break;
            }
        }
        Ok(())
    }

    pub fn request(&self, method: &str, params: &Value) -> Request {
        let mut params = params.clone();
        if self.revision == Revision::Stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.revision.date(),
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": identity(),
            });
        }
        let before = r#"{"jsonrpc":"2.0","id":"#;
        let after = format!(r#","method":"{method}","params":{}}}"#, in_usual_order(&params));
        let length = before.len() + FIRST_ID.to_string().len() + after.len();
        let (head, end) = self.frame(method, &params, length);
        Request { before: head + before, after: after + end }
    }

    /// What the transport puts before and after a message of this length.
    fn frame(&self, method: &str, params: &Value, length: usize) -> (String, &'static str) {
        let Some(Endpoint { address, path }) = self.endpoint else {
            return (String::new(), "\n");
        };
        let mut head = format!(
            "POST {path} HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\nContent-Length: {length}\r\n"
        );
        let stateless = self.revision == Revision::Stateless;
        let name = params["name"].as_str().or(params["uri"].as_str());
        let headers = [
            ("MCP-Protocol-Version", (method != "initialize").then_some(self.revision.date())),
            ("Mcp-Session-Id", self.session.as_deref()),
            ("Mcp-Method", stateless.then_some(method)),
            ("Mcp-Name", name.filter(|_| stateless)),
        ];
        for (header, value) in headers {
            head.extend(value.map(|value| format!("{header}: {value}\r\n")));
        }
        (head + "\r\n", "")
    }

    /// Sends one request. Returns its result, and the time of its arrival, before it was parsed.
    pub fn fetch_result<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &Value,
    ) -> Result<(T, Instant)> {
        #[derive(Deserialize)]
        struct Message<T> {
            method: Option<String>,
            result: Option<T>,
        }

        let request = self.request(method, params);
        let link = &mut self.links[0];
        link.queue(
            &[&request.before, &self.next_id.to_string(), &request.after].map(String::as_bytes),
        );
        self.next_id += 1;
        let mut reply = None;
        loop {
            link.flush()?;
            wait(std::slice::from_mut(link))?;
            let arrival_time = Instant::now();
            let on_message = |bytes: &[u8]| {
                let message: Message<T> = serde_json::from_slice(bytes)?;
                if message.method.is_none() {
                    let describe =
                        || format!("no result in {:.160}", String::from_utf8_lossy(bytes));
                    reply = Some(message.result.with_context(describe)?);
                }
                Ok(())
            };
            match self.endpoint {
                Some(_) => receive_http(link, &mut self.session, on_message)?,
                None => receive_lines(link, on_message)?,
            }
            if let Some(result) = reply {
                return Ok((result, arrival_time));
            }
        }
    }

    /// Keeps `in_flight` requests going for `duration`, then waits for the last replies.
    /// Gives each call's latency.
    pub fn drive(
        &mut self,
        request: &Request,
        checker: &mut Checker,
        in_flight: usize,
        duration: Duration,
    ) -> Result<Vec<Duration>> {
        let used = self.links.len().min(in_flight);
        let depth = in_flight / used;
        let mut waiting = vec![VecDeque::new(); used];
        let mut latencies = Vec::new();
        let deadline = Instant::now() + duration;
        let first_id = self.next_id;
        loop {
            for (link, waiting) in self.links.iter_mut().zip(&mut waiting) {
                let now = Instant::now();
                let on_message = |message: &[u8]| {
                    if let Some(id) = checker.check(message)? {
                        latencies.push(now - settle(waiting, id)?);
                    }
                    Ok(())
                };
                match self.endpoint {
                    Some(_) => receive_http(link, &mut self.session, on_message)?,
                    None => receive_lines(link, on_message)?,
                }
                if waiting.len() < depth && (now < deadline || self.next_id == first_id) {
                    let now = Instant::now();
                    while waiting.len() < depth {
                        let mut id = itoa::Buffer::new();
                        let parts = [&request.before, id.format(self.next_id), &request.after];
                        link.queue(&parts.map(str::as_bytes));
                        waiting.push_back((self.next_id, now));
                        self.next_id += 1;
                    }
                }
                link.flush()?;
            }
            if waiting.iter().all(VecDeque::is_empty) {
                return Ok(latencies);
            }
            wait(&mut self.links)?;
        }
    }
}

fn identity() -> Value {
    json!({"name": "bench", "version": "0.0.0"})
}

/// Hosts send `name` before `arguments`, and `_meta` last. `Value` sorts them the other way round.
fn in_usual_order(params: &Value) -> String {
    let fields = params.as_object().into_iter().flatten().rev();
    let fields: Vec<_> = fields.map(|(key, value)| format!(r#""{key}":{value}"#)).collect();
    format!("{{{}}}", fields.join(","))
}

fn wait(links: &mut [Link]) -> Result<()> {
    link::wait(links, None, REPLY_TIMEOUT).context("waiting for a reply")?;
    ensure!(!links.iter().any(Link::is_closed), "the server hung up");
    Ok(())
}

/// Strikes a request off, and says when it was sent. Most replies are for the oldest.
fn settle(waiting: &mut VecDeque<(u64, Instant)>, id: u64) -> Result<Instant> {
    let place = waiting.iter().position(|&(sent, _)| sent == id);
    let found = place.and_then(|place| waiting.remove(place));
    Ok(found.with_context(|| format!("no request with the id {id} is waiting"))?.1)
}

fn receive_lines(link: &mut Link, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    while let Some(line) = link.line() {
        visit(line)?;
    }
    Ok(())
}

fn receive_http(
    link: &mut Link,
    session: &mut Option<String>,
    visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    if link.unread().is_empty() {
        return Ok(());
    }
    if let Some(response) = http::response(link.unread())? {
        if let (None, Some(id)) = (&session, response.session) {
            *session = Some(str::from_utf8(id)?.into());
        }
        response.payloads(visit)?;
        link.consume(response.length);
    } else {
        link.send_pending_ack()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_settled_once_in_any_order() {
        let mut waiting = [1, 2].map(|id| (id, Instant::now())).into();
        assert!(settle(&mut waiting, 2).is_ok());
        assert!(settle(&mut waiting, 2).is_err());
        assert!(settle(&mut waiting, 3).is_err());
        assert!(settle(&mut waiting, 1).is_ok());
    }
}
