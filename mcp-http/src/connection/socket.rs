//! A connection's socket. It keeps hyper's buffers small, and records what hyper does with them.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::limits::HttpLimits;

/// Up to this size, joining the slices costs less than a vectored write. hyper can only join all of
/// them, and would then keep the capacity of the largest for each connection.
const MAX_JOINED_BYTES: usize = 1024;
/// hyper doubles its read buffer, from this size on, each time that a read fills it.
const INITIAL_READ_BUFFER_BYTES: usize = 8 * 1024;
/// Reads stay just below 32 KiB, so the buffer stops doubling there.
const MAX_READ_BYTES: usize = 32 * 1024 - 1;

/// Reports hyper's use of the socket to the connection's task.
#[derive(Default)]
pub(crate) struct SocketActivity {
    /// hyper's write buffer is not empty.
    pub has_unflushed_output: AtomicBool,
    /// A write has succeeded since this was last cleared.
    pub has_written: AtomicBool,
    /// hyper's read buffer has grown since this was last cleared.
    pub has_grown_buffer: AtomicBool,
    /// The bytes that have been read since the last response started.
    pub read_bytes: AtomicUsize,
}

pub(crate) struct Socket<'a> {
    stream: TcpStream,
    /// Input that hyper had read and not parsed when its buffers were released.
    unparsed_input: Bytes,
    activity: &'a SocketActivity,
}

impl<'a> Socket<'a> {
    pub(crate) fn new(
        stream: std::net::TcpStream,
        limits: &HttpLimits,
        activity: &'a SocketActivity,
    ) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        limit_unsent_output(&stream, limits)?;
        Ok(Self { stream: TcpStream::from_std(stream)?, unparsed_input: Bytes::new(), activity })
    }

    /// Makes `input` the next bytes to be read.
    pub(crate) fn unread(&mut self, input: &[u8]) {
        self.unparsed_input = [input, &self.unparsed_input].concat().into();
    }

    pub(crate) async fn wait_for_input(&self) -> io::Result<()> {
        if self.unparsed_input.is_empty() { self.stream.readable().await } else { Ok(()) }
    }

    fn record_write(&self, result: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.activity.has_unflushed_output.store(true, Relaxed);
        if result.is_ready() {
            self.activity.has_written.store(true, Relaxed);
        }
        result
    }
}

/// Bounds the size and the age of output in the kernel. A small send queue also makes the progress
/// of a slow reader visible sooner.
#[cfg(target_os = "linux")]
fn limit_unsent_output(stream: &std::net::TcpStream, limits: &HttpLimits) -> io::Result<()> {
    const MAX_UNSENT_BYTES: u32 = 256 * 1024;
    const MAX_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);
    let socket = socket2::SockRef::from(stream);
    // Sandboxed kernels may lack this option, and the output budget holds without it.
    let _ = socket.set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
    socket.set_tcp_user_timeout(Some(limits.body_timeout.min(MAX_TIMEOUT)))
}

#[cfg(not(target_os = "linux"))]
fn limit_unsent_output(_: &std::net::TcpStream, _: &HttpLimits) -> io::Result<()> {
    Ok(())
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if !self.unparsed_input.is_empty() {
            let byte_count = self.unparsed_input.len().min(buffer.remaining());
            buffer.put_slice(&self.unparsed_input.split_to(byte_count));
            return Poll::Ready(Ok(()));
        }
        let filled_before = buffer.filled().len();
        if buffer.remaining() <= MAX_READ_BYTES {
            ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        } else {
            ready!(self.stream.poll_read_ready(cx))?;
            let mut prefix = ReadBuf::new(buffer.initialize_unfilled_to(MAX_READ_BYTES));
            ready!(Pin::new(&mut self.stream).poll_read(cx, &mut prefix))?;
            let byte_count = prefix.filled().len();
            buffer.advance(byte_count);
        }
        self.activity.read_bytes.fetch_add(buffer.filled().len() - filled_before, Relaxed);
        if buffer.filled().len() >= INITIAL_READ_BUFFER_BYTES {
            self.activity.has_grown_buffer.store(true, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.record_write(result)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if slices.iter().map(|slice| slice.len()).sum::<usize>() > MAX_JOINED_BYTES {
            let result = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
            return self.record_write(result);
        }
        let mut joined = [0; MAX_JOINED_BYTES];
        let byte_count = io::Write::write_vectored(&mut joined.as_mut_slice(), slices)?;
        self.poll_write(cx, &joined[..byte_count])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper calls this only once its write buffer is empty.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.activity.has_unflushed_output.store(false, Relaxed);
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
