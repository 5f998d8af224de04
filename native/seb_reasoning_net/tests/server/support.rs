use std::io::{Read as _, Write as _};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use seb_reasoning::critique::{Critique, Severity};
use seb_reasoning::{Config, Limits, StartOptions, Step, Store};
use seb_reasoning_net::{Access, HttpConfig, Server, ServerOptions};
use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::client::ClientRequestBuilder;
use tungstenite::{HandshakeError, Message, WebSocket};

pub const WRITE: &str = "write-s3cret";
pub const READ: &str = "read-s3cret";
/// Only a test that is already failing waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Site {
    pub server: Server,
    pub store: Store,
    pub dir: TempDir,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub fn config() -> HttpConfig {
    let tokens = vec![(WRITE.to_owned(), Access::Write), (READ.to_owned(), Access::Read)];
    HttpConfig { port: 0, tokens, ..HttpConfig::default() }
}

impl Site {
    pub fn new() -> Self {
        Self::with(config())
    }

    pub fn with(http: HttpConfig) -> Self {
        Self::on(http, |_| {})
    }

    pub fn on(http: HttpConfig, adjust: impl FnOnce(&mut Config)) -> Self {
        Self::start(http, &ServerOptions::default(), adjust)
    }

    pub fn start(http: HttpConfig, options: &ServerOptions, adjust: impl FnOnce(&mut Config)) -> Self {
        let dir = TempDir::new().unwrap();
        let mut config = Config::new(dir.path());
        adjust(&mut config);
        let store = Store::open(config).unwrap();
        Self { server: Server::start_with(store.clone(), http, options).unwrap(), store, dir }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.server.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// `line` is a method and a path.
    pub fn request(&self, line: &str, headers: &[String], body: &str) -> Answer {
        Answer::read(self.send(line, headers, body))
    }

    /// Leaves the answer to be read.
    pub fn send(&self, line: &str, headers: &[String], body: &str) -> TcpStream {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let (mut stream, host, length) = (self.connect(), self.server.address(), body.len());
        let text = format!(
            "{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
        );
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    pub fn get(&self, token: &str, path: &str) -> Answer {
        self.request(&format!("GET {path}"), &[bearer(token)], "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.request(&format!("POST {path}"), &[bearer(WRITE)], &body.to_string())
    }

    /// Fails with the status of a refusal.
    pub fn open_socket(&self, path: &str, headers: &[(&str, &str)]) -> Result<Client, u16> {
        let request =
            ClientRequestBuilder::new(format!("ws://{}{path}", self.server.address()).parse().unwrap());
        let request =
            headers.iter().fold(request, |request, (name, value)| request.with_header(*name, *value));
        match tungstenite::client(request, self.connect()) {
            Ok((socket, _)) => Ok(Client(socket)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => {
                Err(response.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    pub fn socket(&self, token: &str, path: &str) -> Client {
        self.open_socket(path, &[("Authorization", &format!("Bearer {token}"))]).unwrap()
    }

    pub fn record(&self, agent: &str, steps: &[Step]) -> String {
        self.store.record_trace(&by(agent), "test", steps).unwrap().to_string()
    }

    pub fn critique(&self, target: &str, step_index: u32, severity: Severity, summary: &str) -> String {
        let critique = Critique {
            severity,
            summary: summary.into(),
            suggestion: Some(format!("not {summary}")),
            tokens_used: None,
        };
        self.store.critique(target, step_index, &critique, &by("mirror"), None).unwrap().to_string()
    }

    pub fn subscriptions(&self) -> usize {
        self.store.stats().get("subscriptions").unwrap().as_integer().unwrap()
    }
}

impl Answer {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }

    /// Gives the error.
    #[track_caller]
    pub fn is_refused(&self, status: u16, kind: &str) -> Value {
        let error = serde_json::from_str::<Value>(&self.body).unwrap_or_default()["error"].take();
        assert_eq!((self.status, error["kind"].as_str()), (status, Some(kind)), "{self:?}");
        assert!(error["message"].is_string() && !format!("{self:?}").contains("s3cret"), "{self:?}");
        assert_eq!(self.head.contains("\r\nretry-after: 1"), status == 503, "{self:?}");
        error
    }
}

#[derive(Debug)]
pub struct Client(pub WebSocket<TcpStream>);

impl Client {
    pub fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    /// The next message, or the close code.
    pub fn receive(&mut self) -> Result<Value, u16> {
        loop {
            match self.0.read().unwrap() {
                Message::Text(text) => return Ok(serde_json::from_str(&text).unwrap()),
                Message::Close(frame) => {
                    let _ = self.0.flush();
                    return Err(frame.unwrap().code.into());
                }
                _ => {}
            }
        }
    }

    pub fn next(&mut self) -> Value {
        self.receive().unwrap()
    }

    #[track_caller]
    pub fn until_closed(mut self, code: u16) -> Vec<Value> {
        let mut messages = Vec::new();
        loop {
            match self.receive() {
                Ok(message) => messages.push(message),
                Err(found) => {
                    assert_eq!(found, code);
                    return messages;
                }
            }
        }
    }
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

pub fn by(agent: &str) -> StartOptions {
    StartOptions { agent_id: Some(agent.to_owned()), ..StartOptions::default() }
}

pub fn step(value: Value) -> Step {
    Step::parse(value.to_string().as_bytes(), &Limits::default()).unwrap()
}

pub fn thought(content: &str) -> Step {
    step(json!({"type": "Thought", "content": content}))
}

pub fn private_thought(content: &str) -> Step {
    step(
        json!({"type": "Thought", "content": content, "symbols": [content], "traceLevel": "operator-private"}),
    )
}

/// The value under `key` of each item.
pub fn each(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}
