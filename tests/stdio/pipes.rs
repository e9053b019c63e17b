//! A server process whose stdout and stderr are read only on demand.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::wait_until;

const REPLY_TIMEOUT: Duration = Duration::from_secs(20);

/// Dropping it kills the process.
pub struct PipedServer {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    request_count: u64,
}

impl PipedServer {
    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stdout = child.stdout.take().map(BufReader::new);
        Self { child, stdout, request_count: 0 }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.request_count += 1;
        let request = json!({ "jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params });
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(format!("{request}\n").as_bytes()).unwrap();
    }

    pub fn start_call(&mut self, name: &str, arguments: Value) {
        self.send("tools/call", json!({ "name": name, "arguments": arguments }));
    }

    /// Calls a tool and returns the `result` of the next message.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.start_call(name, arguments);
        self.receive()["result"].take()
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let mut stdout = self.stdout.take().unwrap();
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let mut line = String::new();
            stdout.read_line(&mut line).unwrap();
            sender.send((stdout, line))
        });
        let (stdout, line) = receiver.recv_timeout(REPLY_TIMEOUT).expect("a message arrives");
        self.stdout = Some(stdout);
        serde_json::from_str(&line).unwrap()
    }

    pub fn read_first_byte(&mut self) {
        self.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }

    pub fn read_stdout(&mut self) -> String {
        io::read_to_string(self.stdout.take().unwrap()).unwrap()
    }

    pub fn take_stderr(&mut self) -> ChildStderr {
        self.child.stderr.take().unwrap()
    }

    pub fn read_stderr(&mut self) -> String {
        io::read_to_string(self.take_stderr()).unwrap()
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for PipedServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
