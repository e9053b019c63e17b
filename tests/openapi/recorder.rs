//! An HTTP server on loopback that records requests byte for byte and sends queued responses.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Debug)]
pub struct RecordedRequest {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl RecordedRequest {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn get_text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

enum Action {
    Respond(Vec<u8>),
    /// Sends these bytes, and waits until the client closes the connection.
    Stall(&'static str),
    /// Sends a body that never ends.
    Stream,
}

#[derive(Default)]
struct State {
    requests: Vec<RecordedRequest>,
    actions: VecDeque<Action>,
    abort_count: usize,
}

pub struct Recorder {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Recorder {
    /// With nothing queued, the response is `{}`.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recorder = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&recorder.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || serve_connection(stream, &state));
            }
        });
        recorder
    }

    pub fn get_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn enqueue(&self, action: Action) {
        self.state.lock().unwrap().actions.push_back(action);
    }

    pub fn respond(&self, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        self.enqueue(Action::Respond(format_response(status, headers, body.as_ref())));
    }

    pub fn respond_with_json(&self, body: impl ToString) {
        self.respond(200, &[("Content-Type", "application/json")], body.to_string());
    }

    pub fn disconnect(&self) {
        self.enqueue(Action::Respond(Vec::new()));
    }

    pub fn stall_after(&self, prefix: &'static str) {
        self.enqueue(Action::Stall(prefix));
    }

    pub fn stream_endlessly(&self) {
        self.enqueue(Action::Stream);
    }

    pub fn take_requests(&self) -> Vec<RecordedRequest> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    #[track_caller]
    pub fn take_request(&self) -> RecordedRequest {
        let mut requests = self.take_requests();
        assert_eq!(requests.len(), 1, "{requests:?}");
        requests.remove(0)
    }

    pub fn get_request_count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    /// How many stalled or endless responses the client has aborted.
    pub fn get_abort_count(&self) -> usize {
        self.state.lock().unwrap().abort_count
    }
}

fn format_response(status: u16, headers: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
    let mut head =
        format!("HTTP/1.1 {status} \r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    [head.as_bytes(), b"\r\n", body].concat()
}

fn read_request(stream: &TcpStream) -> Option<RecordedRequest> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = lines.first()?.split(' ').map(String::from);
    let headers = lines[1..].iter().filter_map(|line| line.split_once(':'));
    let mut request = RecordedRequest {
        method: words.next()?,
        target: words.next()?,
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect(),
        body: Vec::new(),
    };
    request.body = vec![0; request.get_header("content-length").unwrap_or("0").parse().ok()?];
    reader.read_exact(&mut request.body).ok()?;
    Some(request)
}

fn serve_connection(mut stream: TcpStream, state: &Mutex<State>) {
    let Some(request) = read_request(&stream) else { return };
    let action = {
        let mut state = state.lock().unwrap();
        state.requests.push(request);
        state.actions.pop_front()
    };
    let default = || format_response(200, &[("Content-Type", "application/json")], b"{}");
    match action.unwrap_or_else(|| Action::Respond(default())) {
        Action::Respond(bytes) => return drop(stream.write_all(&bytes)),
        Action::Stall(prefix) => {
            stream.write_all(prefix.as_bytes()).unwrap();
            drop(stream.read(&mut [0]));
        }
        Action::Stream => {
            stream
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n[")
                .unwrap();
            while stream.write_all("1,".repeat(4096).as_bytes()).is_ok() {}
        }
    }
    state.lock().unwrap().abort_count += 1;
}
