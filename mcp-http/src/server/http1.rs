//! Serves HTTP/1 on one connection of the stand-alone server.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, Write};
use std::net::TcpStream;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use http::{Method, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use mcp_fn_core::util::race;
use tokio::time::timeout_at;

use crate::body::{self, Response};
use crate::connection::monitor::{IdleAction, Monitor};
use crate::connection::socket::Socket;
use crate::connection::state::ConnectionState;
use crate::endpoint::{Endpoint, is_well_known};
use crate::rejection::Rejection;

const HEALTH_PATH: &str = "/health";
/// The limit on a request's headers, and on hyper's write buffer. It fits the longest resource URI
/// in base64.
const MAX_BUFFER_BYTES: usize = 128 * 1024;

/// Serves requests until the client disconnects, a timeout expires, or the connection is evicted.
pub(super) async fn serve_connection(
    endpoint: &Arc<Endpoint>,
    state: &ConnectionState<'_>,
    stream: TcpStream,
) -> io::Result<()> {
    let signal = &state.close_signal;
    poll_fn(|cx| {
        signal.register_task(cx.waker());
        Poll::Ready(())
    })
    .await;
    let evicted = poll_fn(|_| {
        if signal.is_aborted() || signal.take_eviction() && state.is_evictable() {
            return Poll::Ready(Err(io::Error::other("the connection was evicted")));
        }
        Poll::Pending
    });
    race(evicted, serve_requests(endpoint, state, stream)).await
}

async fn serve_requests(
    endpoint: &Arc<Endpoint>,
    state: &ConnectionState<'_>,
    stream: TcpStream,
) -> io::Result<()> {
    let mut socket = Socket::new(stream, &endpoint.http.limits, &state.socket_activity)?;
    let mut monitor = Monitor::new(state, endpoint.http.limits.header_timeout);
    // Boxed, so that an idle connection does not keep the memory of this future.
    while let Some((idle_socket, deadline)) =
        Box::pin(serve_until_idle(endpoint, state, &mut monitor, socket)).await?
    {
        socket = idle_socket;
        let input = async { timeout_at(deadline.into(), socket.wait_for_input()).await.ok() };
        let shutdown = async {
            endpoint.wait_for_shutdown().await;
            None
        };
        let Some(readiness) = race(shutdown, input).await else { break };
        readiness?;
    }
    Ok(())
}

/// Runs hyper on `socket`. hyper never shrinks its buffers, so once the connection is idle this
/// drops them, and returns the socket with the deadline for the next request's headers. `None` if
/// the connection ended.
async fn serve_until_idle<'a>(
    endpoint: &Arc<Endpoint>,
    state: &ConnectionState<'_>,
    monitor: &mut Monitor<'_>,
    socket: Socket<'a>,
) -> io::Result<Option<(Socket<'a>, Instant)>> {
    let service = service_fn(|request: http::Request<Incoming>| {
        state.start_request(!request.body().is_end_stream());
        async move {
            let response = route_request(endpoint, state, request).await;
            state.start_response(response.body());
            Ok::<_, Infallible>(response)
        }
    });
    let mut connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    let mut shutdown = pin!(endpoint.wait_for_shutdown());
    let mut is_watching_shutdown = false;
    let mut is_shutting_down = false;
    let action = poll_fn(|cx| {
        // The task's waker never changes, so one poll is enough to be woken.
        let may_shut_down =
            !std::mem::replace(&mut is_watching_shutdown, true) || endpoint.is_shutting_down();
        if !is_shutting_down && may_shut_down && shutdown.as_mut().poll(cx).is_ready() {
            is_shutting_down = true;
            Pin::new(&mut connection).graceful_shutdown();
        }
        match Pin::new(&mut connection).poll(cx) {
            Poll::Ready(result) => Poll::Ready(result.map(|()| IdleAction::Close)),
            Poll::Pending => monitor.poll_action(cx).map(Ok),
        }
    });
    let IdleAction::ReleaseBuffers { deadline } = action.await.map_err(io::Error::other)? else {
        return Ok(None);
    };
    let parts = connection.into_parts();
    let mut socket = parts.io.into_inner();
    socket.unread(&parts.read_buf);
    Ok(Some((socket, deadline)))
}

async fn route_request(
    endpoint: &Arc<Endpoint>,
    state: &ConnectionState<'_>,
    request: http::Request<Incoming>,
) -> Response {
    let path = request.uri().path();
    let mcp_path = &endpoint.http.path;
    if path == mcp_path || path.strip_suffix('/') == Some(mcp_path) || is_well_known(path) {
        return endpoint.respond(request, Some(state)).await;
    }
    // A load balancer's probe sends an unlisted `Host`, and this response discloses nothing.
    if path == HEALTH_PATH && matches!(*request.method(), Method::GET | Method::HEAD) {
        return body::create_json_response(br#"{"status":"ok"}"#.into());
    }
    Rejection::new(StatusCode::NOT_FOUND, format!("The MCP endpoint is at {mcp_path}."))
        .into_response()
}

/// Responds with 503 to a connection over the limit, without blocking.
pub(super) fn reject_connection(mut stream: TcpStream) {
    const MESSAGE: &str = "The server's limit of connections is reached. Retry later.\n";
    let header_block = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1";
    // Closing with input unread would reset the connection, and could lose the response.
    let _ = io::Read::read(&mut stream, &mut [0; 8192]);
    let response = format!("{header_block}\r\ncontent-length: {}\r\n\r\n{MESSAGE}", MESSAGE.len());
    let _ = stream.write_all(response.as_bytes());
}
