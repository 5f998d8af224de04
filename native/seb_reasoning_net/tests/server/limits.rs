use std::io::{Read as _, Write as _};
use std::time::Duration;

use seb_reasoning_net::HttpConfig;
use serde_json::{Value, json};

use crate::support::*;

const BRIEF: Duration = Duration::from_millis(300);

#[test]
fn a_body_is_limited_however_it_is_sent() {
    let site = Site::with(HttpConfig { max_body_bytes: 100, ..config() });
    let chat = |size: usize| format!("{:size$}", r#"[{"role": "user", "content": "Hi"}]"#);
    assert_eq!(site.request("POST /api/chats", &[bearer(WRITE)], &chat(100)).status, 201);
    for path in ["chats", "challenges", "rebuttals"] {
        let error = site
            .request(&format!("POST /api/{path}"), &[bearer(WRITE)], &chat(101))
            .is_refused(413, "too_large");
        assert_eq!(error["limit"], 100);
    }
    let (mut stream, chunk) = (site.connect(), format!("40\r\n{}\r\n", chat(64)));
    let head = format!(
        "POST /api/chats HTTP/1.1\r\n{}\r\nConnection: close\r\nTransfer-Encoding: chunked",
        bearer(WRITE)
    );
    stream.write_all(format!("{head}\r\n\r\n{chunk}{chunk}0\r\n\r\n").as_bytes()).unwrap();
    Answer::read(stream).is_refused(413, "too_large");
}

#[test]
fn a_refusal_reaches_a_client_that_sends_all_before_it_reads() {
    let site = Site::with(HttpConfig { max_body_bytes: 100, max_connections: 2, ..config() });
    // More than the kernel's buffers take.
    let body = " ".repeat(24 << 20);
    let post = |token| site.request("POST /api/chats", &[bearer(token)], &body);
    let _first = site.socket(READ, "/reasoning/*");
    for (token, status, kind) in [(WRITE, 413, "too_large"), (READ, 403, "forbidden")] {
        let mut answer = None;
        // The last connection may still hold its place.
        eventually(|| answer.insert(post(token)).status != 503);
        answer.unwrap().is_refused(status, kind);
    }
    let mut second = None;
    eventually(|| second.insert(site.open_socket(&format!("/reasoning/*?token={READ}"), &[])).is_ok());
    post(WRITE).is_refused(503, "overloaded");
}

#[test]
fn every_connection_of_a_crowd_past_the_limit_is_told_so() {
    let site = Site::with(HttpConfig { max_connections: 1, ..config() });
    let _only = site.socket(READ, "/reasoning/*");
    let crowd: Vec<_> = (0..80).map(|_| site.connect()).collect();
    for mut stream in crowd {
        stream.write_all(b"GET /health HTTP/1.1\r\n\r\n").unwrap();
        Answer::read(stream).is_refused(503, "overloaded");
    }
}

#[test]
fn a_frame_is_limited() {
    let site = Site::with(HttpConfig { max_frame_bytes: 100, ..config() });
    for path in ["/reasoning/*", "/arcp"] {
        let mut client = site.socket(READ, path);
        client.send(json!("x".repeat(99)));
        assert_eq!(client.until_closed(1009), Vec::<Value>::new());
    }
    let mut client = site.socket(READ, "/reasoning/*");
    client.send(json!("x".repeat(98)));
    site.record("a", &[]);
    assert_eq!(client.next()["offset"], 0);
}

#[test]
fn connections_are_limited_and_sockets_count() {
    let site = Site::with(HttpConfig { max_connections: 2, ..config() });
    let [first, _second] = [(); 2].map(|()| site.socket(READ, "/reasoning/*"));
    site.get(READ, "/api/session").is_refused(503, "overloaded");
    drop(first);
    eventually(|| site.get(READ, "/api/session").status == 200);
}

#[test]
fn the_time_to_authenticate_is_limited() {
    let site = Site::with(HttpConfig { auth_timeout: BRIEF, ..config() });
    let (silent, mut unfinished, without_hello) =
        (site.connect(), site.connect(), site.open_socket("/arcp", &[]).unwrap());
    unfinished.write_all(b"GET /api/session HTTP/1.1\r\n").unwrap();
    let mut let_in = site.socket(READ, "/reasoning/*");
    for mut stream in [silent, unfinished] {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_eq!(without_hello.until_closed(1008)[0]["payload"]["code"], "UNAUTHENTICATED");
    site.record("a", &[]);
    assert_eq!(let_in.next()["offset"], 0);
}

#[test]
fn a_body_that_stalls_is_given_up() {
    let site = Site::with(HttpConfig { stall_timeout: BRIEF, ..config() });
    let mut stream = site.connect();
    write!(stream, "POST /api/chats HTTP/1.1\r\n{}\r\nContent-Length: 9\r\n\r\n[", bearer(WRITE)).unwrap();
    Answer::read(stream).is_refused(408, "timeout");
}

#[test]
fn a_client_that_does_not_read_is_dropped() {
    let site = Site::with(HttpConfig { stall_timeout: BRIEF, ..config() });
    let _stalled = site.socket(READ, "/reasoning/*");
    site.record("a", &vec![thought(&"x".repeat(1 << 20)); 16]);
    eventually(|| site.subscriptions() == 0);
    assert!(site.get(READ, "/metrics").body.contains("\nseb_reasoning_http_stalled_connections_total 1\n"));
}

#[test]
fn a_peer_that_does_not_answer_pings_is_dropped() {
    let site = Site::with(HttpConfig { ping_interval: BRIEF, ..config() });
    let (_dead, mut alive) = (site.socket(READ, "/reasoning/*"), site.socket(READ, "/reasoning/*"));
    for _ in 0..4 {
        assert!(alive.0.read().unwrap().is_ping());
        alive.0.flush().unwrap();
    }
    eventually(|| site.subscriptions() == 1);
    site.record("a", &[]);
    assert_eq!(alive.next()["offset"], 0);
}
