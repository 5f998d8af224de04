use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::*;

struct Serving {
    child: Child,
    told: Value,
}

impl Serving {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        Self { child, told: serde_json::from_str(&line.unwrap().unwrap()).unwrap() }
    }

    fn post_chat(&self, token: &str) -> String {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", self.told["port"])).unwrap();
        let (body, mut answer) = (chat("Hi").to_string(), String::new());
        let head =
            format!("Authorization: Bearer {token}\r\nConnection: close\r\nContent-Length: {}", body.len());
        stream.write_all(format!("POST /api/chats HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn stop(mut self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn alone_it_writes_with_the_token_in_its_link() {
    let desk = Desk::new();
    let serving = Serving::start(&mut desk.command(&["serve", "--port", "0", "--json"]));
    let (_, token) = serving.told["url"].as_str().unwrap().split_once("/#token=").unwrap();
    assert_mentions(&serving.post_chat(token), &["201 Created"]);
    serving.stop("INT");
    assert_eq!(desk.lines(&["find", "competency", "chat"]).len(), 1);
}

#[test]
fn beside_a_writer_it_only_reads() {
    let desk = Desk::new();
    let _writer = desk.store();
    let mut command = desk.command(&["serve", "--port", "0", "--json", "--read-token", "reader"]);
    let serving = Serving::start(command.env("SEB_REASONING_TOKEN", "s3cret"));
    assert!(serving.told["read_only"] == true && !serving.told.to_string().contains("s3cret"));
    assert_mentions(&serving.post_chat("s3cret"), &["\"read_only\""]);
    assert_mentions(&serving.post_chat("reader"), &["\"forbidden\""]);
    serving.stop("TERM");
}

#[test]
fn a_port_in_use_is_named_and_help_hides_tokens() {
    let (desk, taken) = (Desk::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    desk.fails(&["serve", "--port", &port], 2, &[&port, "in use"]);
    let help = run(desk.command(&["serve", "--help"]).env("SEB_REASONING_TOKEN", "s3cret")).out;
    assert!(help.contains("SEB_REASONING_TOKEN") && !help.contains("s3cret"));
}
