//! Answers each request with the result in the file `BENCH_RESULT`, and parses no JSON.
//! What it reaches is the limit of the pipe, or the socket, and of the driver.
//!
//! With `--api ADDRESS` it is an HTTP API instead, whose every response body is that file.

use std::io::{self, ErrorKind};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use bench_driver::http;
use bench_driver::link::{self, Link};

/// How the driver starts each request. The id follows.
const OPENING: &[u8] = br#"{"jsonrpc":"2.0","id":"#;
const WELCOME: &[u8] = br#"{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"canned","version":"0"}}"#;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let result = fs::read(env::var_os("BENCH_RESULT").context("BENCH_RESULT is not set")?)?;
    let get_flag_value = |flag: &str| env::args().skip_while(|arg| arg != flag).nth(1);
    if let Some(address) = get_flag_value("--api") {
        serve_http(&address, |_, _| Some([&result, b""]))
    } else if let Some(address) = get_flag_value("--http") {
        serve_http(&address, |request, opening| Some([answer(request, opening, &result)?, b"}"]))
    } else {
        serve_stdio(&result)
    }
}

/// Copies the request's opening and id into `opening`, and picks the result that follows them.
/// A notification gets nothing.
fn answer<'a>(request: &[u8], opening: &mut Vec<u8>, result: &'a [u8]) -> Option<&'a [u8]> {
    let id = request.strip_prefix(OPENING)?;
    let (start, rest) = request.split_at(OPENING.len() + memchr::memchr(b',', id)?);
    opening.clear();
    opening.extend_from_slice(start);
    opening.extend_from_slice(br#","result":"#);
    let is_handshake = rest.starts_with(br#","method":"initialize""#);
    Some(if is_handshake { WELCOME } else { result })
}

fn serve_stdio(result: &[u8]) -> Result<()> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    // Any server may enlarge its pipes, so the limit has to allow for that.
    for pipe in [&input, &output] {
        rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20).context("enlarging a pipe")?;
    }
    let mut link = Link::new(input, output)?;
    let mut opening = Vec::new();
    while !link.is_closed() {
        link::wait(std::slice::from_mut(&mut link), None, REPLY_TIMEOUT)?;
        while let Some(request) = link.line() {
            if let Some(result) = answer(request, &mut opening, result) {
                link.queue(&[&opening, result, b"}\n"]);
            }
        }
        link.flush()?;
    }
    Ok(())
}

/// `create_body` gets a request's body, and a buffer for the start of the response's. It returns
/// the parts that follow that start.
fn serve_http<'a>(
    address: &str,
    create_body: impl Fn(&[u8], &mut Vec<u8>) -> Option<[&'a [u8]; 2]>,
) -> Result<()> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let mut links = Vec::new();
    let mut opening = Vec::new();
    loop {
        link::wait(&mut links, Some(&listener), REPLY_TIMEOUT)?;
        links.retain(|link| !link.is_closed());
        let mut idle = true;
        for link in &mut links {
            while let Some(request) = http::request(link.unread())? {
                idle = false;
                let result = create_body(&request.body, &mut opening);
                link.consume(request.length);
                respond(link, &opening, result);
            }
            link.flush()?;
        }
        // A failing `accept` is costly, so it stays off the busy path.
        if idle {
            match listener.accept() {
                Ok((stream, _)) => links.push(Link::socket(stream)?),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn respond(link: &mut Link, opening: &[u8], parts: Option<[&[u8]; 2]>) {
    let Some([result, suffix]) = parts else {
        return link.queue(&[b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"]);
    };
    link.queue(&[
        b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: ",
        itoa::Buffer::new().format(opening.len() + result.len() + suffix.len()).as_bytes(),
        b"\r\n\r\n",
        opening,
        result,
        suffix,
    ]);
}
