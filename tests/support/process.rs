//! A server in a child process.

use std::io::{BufRead, BufReader, Write};
use std::ops::{Deref, DerefMut};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;

use super::{Peer, wait_until};

/// A server process, and a [`Peer`] on its standard streams that has sent nothing yet.
///
/// Its stdout is read only as fast as the test receives messages. Dropping it kills the process.
pub struct Process {
    peer: Peer,
    child: Child,
    stdin: Arc<Mutex<Option<ChildStdin>>>,
    stderr: Arc<Mutex<String>>,
    stderr_reader: Option<JoinHandle<()>>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the server starts");

        let (sender, receiver) = sync_channel(0);
        let stdout_lines = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
        thread::spawn(move || {
            stdout_lines.map_while(Result::ok).try_for_each(|line| sender.send(line))
        });

        let stderr = Arc::new(Mutex::new(String::new()));
        let stderr_buffer = Arc::clone(&stderr);
        let stderr_lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let stderr_reader = thread::spawn(move || {
            for line in stderr_lines.map_while(Result::ok) {
                stderr_buffer.lock().unwrap().extend([&line, "\n"]);
            }
        });

        let stdin = Arc::new(Mutex::new(child.stdin.take()));
        let peer_stdin = Arc::clone(&stdin);
        let write_line = move |message: &[u8]| write_pipe(&peer_stdin, &[message, b"\n"].concat());
        let peer = Peer::from_streams(write_line, receiver);
        Self { peer, child, stdin, stderr, stderr_reader: Some(stderr_reader) }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes `bytes` without a trailing newline.
    pub fn write_stdin(&self, bytes: impl AsRef<[u8]>) {
        write_pipe(&self.stdin, bytes.as_ref());
    }

    /// Takes the server's stdin, to write from another thread or to close it.
    pub fn take_stdin(&self) -> ChildStdin {
        self.stdin.lock().unwrap().take().expect("stdin is open")
    }

    /// The complete lines written to stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, substring: &str) {
        wait_until(&format!("stderr contains `{substring}`"), || self.stderr().contains(substring));
    }

    /// Waits for the process to exit, without reading its stdout.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the server exits", || self.child.try_wait().unwrap().is_some());
        if let Some(reader) = self.stderr_reader.take() {
            reader.join().unwrap();
        }
        self.child.wait().unwrap()
    }

    /// Closes stdin, asserts exit status 0, and returns every unread message.
    #[track_caller]
    pub fn shut_down(&mut self) -> Vec<Value> {
        *self.stdin.lock().unwrap() = None;
        let unread_messages = self.peer.read_to_end();
        let status = self.wait();
        assert!(status.success(), "{status}: {}", self.stderr());
        unread_messages
    }
}

fn write_pipe(stdin: &Mutex<Option<ChildStdin>>, bytes: &[u8]) {
    let mut stdin = stdin.lock().unwrap();
    stdin.as_mut().expect("stdin is open").write_all(bytes).expect("the server reads stdin");
}

impl Deref for Process {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Peer {
        &mut self.peer
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
