//! A buffered two-way byte stream, over pipes or a socket, and one thread's wait on several.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const READ_SIZE: usize = 64 * 1024;

pub struct Link {
    input: File,
    output: File,
    /// Holds unread bytes at `start..end`, with no line end before `scanned`.
    inbox: Vec<u8>,
    start: usize,
    scanned: usize,
    end: usize,
    /// Holds unsent bytes from `sent` on.
    outbox: Vec<u8>,
    sent: usize,
    closed: bool,
}

impl Link {
    pub fn new(input: impl Into<OwnedFd>, output: impl Into<OwnedFd>) -> io::Result<Self> {
        let output = output.into();
        // Otherwise two sides that both write large messages would wait for each other.
        rustix::io::ioctl_fionbio(&output, true)?;
        Ok(Self {
            input: input.into().into(),
            output: output.into(),
            inbox: Vec::new(),
            start: 0,
            scanned: 0,
            end: 0,
            outbox: Vec::new(),
            sent: 0,
            closed: false,
        })
    }

    pub fn socket(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Self::new(stream.try_clone()?, stream)
    }

    /// Sends a socket's delayed ACK now. Until it arrives, a server without `TCP_NODELAY` withholds
    /// the rest of a response, for 40 ms.
    pub fn send_pending_ack(&self) -> io::Result<()> {
        Ok(rustix::net::sockopt::set_tcp_quickack(&self.input, true)?)
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn queue(&mut self, parts: &[&[u8]]) {
        for part in parts {
            self.outbox.extend_from_slice(part);
        }
    }

    /// Writes as much of the queue as the other side will take now.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.outbox.is_empty() {
            return Ok(());
        }
        match self.output.write(&self.outbox[self.sent..]) {
            Ok(count) => self.sent += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        // Dropping what is sent moves the rest, so wait until the rest is the smaller part.
        if self.sent * 2 >= self.outbox.len() {
            self.outbox.drain(..self.sent);
            self.sent = 0;
        }
        Ok(())
    }

    pub fn unread(&self) -> &[u8] {
        &self.inbox[self.start..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        self.scanned = self.start;
    }

    /// Takes the next whole line, without its end.
    pub fn line(&mut self) -> Option<&[u8]> {
        let Some(offset) = memchr::memchr(b'\n', &self.inbox[self.scanned..self.end]) else {
            self.scanned = self.end;
            return None;
        };
        let line = self.start..self.scanned + offset;
        self.consume(line.len() + 1);
        Some(&self.inbox[line])
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.start > 0 {
            self.inbox.copy_within(self.start..self.end, 0);
            self.scanned -= self.start;
            self.end -= self.start;
            self.start = 0;
        }
        if self.inbox.len() < self.end + READ_SIZE {
            self.inbox.resize(self.end + READ_SIZE, 0);
        }
        match self.input.read(&mut self.inbox[self.end..]) {
            Ok(0) => self.closed = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Sleeps until a link can read or write, or the listener has a caller, then reads what has come.
pub fn wait(
    links: &mut [Link],
    listener: Option<&TcpListener>,
    patience: Duration,
) -> io::Result<()> {
    let inputs = links.iter().map(|link| PollFd::new(&link.input, PollFlags::IN));
    let outputs = links
        .iter()
        .filter(|link| !link.outbox.is_empty())
        .map(|link| PollFd::new(&link.output, PollFlags::OUT));
    let callers = listener.map(|listener| PollFd::new(listener, PollFlags::IN));
    let mut watched: Vec<_> = inputs.chain(outputs).chain(callers).collect();

    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    if poll(&mut watched, Some(&patience))? == 0 {
        return Err(ErrorKind::TimedOut.into());
    }
    let ready: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
    for (link, _) in links.iter_mut().zip(ready).filter(|(_, ready)| *ready) {
        link.fill()?;
    }
    Ok(())
}
