//! Requests that share the server's memory and threads.

use std::io::{self, Read as _, Write as _};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use seb_reasoning::disk::{Change, DiskHook};
use seb_reasoning_net::{HttpConfig, ServerOptions};
use serde_json::json;

use crate::support::*;

const MIB: usize = 1 << 20;

/// Each fsync waits while a test holds the lock, and so does each call that needs one.
#[derive(Debug, Default)]
struct SyncGate(RwLock<()>);

impl DiskHook for SyncGate {
    fn before(&self, _: &Path, change: Change) -> io::Result<()> {
        if matches!(change, Change::Sync) {
            drop(self.0.read());
        }
        Ok(())
    }
}

/// Of `bytes`, large work gets 3/8, and large bodies and large replies 3/16 each.
fn site_with_memory(bytes: usize, http: HttpConfig) -> (Site, Arc<SyncGate>) {
    let (mut options, gate) = (ServerOptions::default(), Arc::new(SyncGate::default()));
    options.max_request_memory = Some(bytes);
    (Site::start(http, &options, |config| config.disk_hook = Some(gate.clone())), gate)
}

fn held(site: &Site) -> usize {
    let metrics = site.get(READ, "/metrics").body;
    let value =
        metrics.lines().find_map(|line| line.strip_prefix("seb_reasoning_http_request_memory_bytes "));
    value.unwrap().parse().unwrap()
}

fn chat(content: &str) -> String {
    json!([{"role": "user", "content": content}]).to_string()
}

fn post(site: &Site, body: &str) -> Answer {
    site.request("POST /api/chats", &[bearer(WRITE)], body)
}

#[test]
fn posts_that_do_not_fit_together_take_turns() {
    let (site, _) = site_with_memory(32 * MIB, config());
    let body = chat(&"x".repeat(5 * MIB / 4));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| assert_eq!(post(&site, &body).status, 201));
        }
    });
    assert_eq!(site.get(READ, "/api/traces").json()["traces"].as_array().unwrap().len(), 12);
    assert_eq!(held(&site), 0);
}

#[test]
fn a_post_that_gets_no_turn_is_told_to_come_back() {
    let (site, gate) =
        site_with_memory(8 * MIB, HttpConfig { stall_timeout: Duration::from_secs(1), ..config() });
    let (body, closed) =
        (format!(r#"[{{"role": "user", "content": [{}0]}}]"#, "0,".repeat(20_000)), gate.0.write());
    let first = site.send("POST /api/chats", &[bearer(WRITE)], &body);
    eventually(|| held(&site) > MIB);
    post(&site, &body).is_refused(503, "overloaded");
    drop(closed);
    assert_eq!([Answer::read(first).status, post(&site, &body).status], [201, 201]);
}

#[test]
fn a_body_counts_as_what_it_is_parsed_into() {
    let (site, _) = site_with_memory(8 * MIB, config());
    let values = format!("[{}0]", "[0],".repeat(20_000));
    assert_eq!(post(&site, &chat(&values)).status, 201);
    let call =
        json!([{"role": "assistant", "function_call": {"name": "f", "arguments": values}}]).to_string();
    let escaped = call.replace("[0],", r"\u005b0]\u002c");
    for body in [format!(r#"[{{"role": "user", "content": {values}}}]"#), call, escaped] {
        assert_eq!(post(&site, &body).is_refused(413, "too_large")["limit"], 3 * MIB);
    }
    let mut client = site.socket(READ, "/arcp");
    client.send(json!({"type": "session.hello", "payload": {"auth": {"token": READ}}}));
    assert_eq!(client.next()["type"], "session.welcome");
    client.send(json!({"type": "session.ping", "payload": {"nonce": "n", "more": vec![[0]; 20_000]}}));
    assert_eq!(client.next()["payload"]["details"]["kind"], "too_large");
}

#[test]
fn uploads_that_stall_hold_up_no_small_post_and_no_read() {
    let (site, _) = site_with_memory(32 * MIB, config());
    let head =
        format!("POST /api/chats HTTP/1.1\r\n{}\r\nContent-Length: {}\r\n\r\n", bearer(WRITE), 2 * MIB);
    let stalled: Vec<_> = (0..10).map(|_| site.connect()).collect();
    std::thread::scope(|scope| {
        for mut stream in &stalled {
            let begun = head.clone() + &" ".repeat(MIB);
            // It may wait for room until the test ends.
            scope.spawn(move || stream.write_all(begun.as_bytes()));
        }
        eventually(|| held(&site) == 6 * MIB);
        for size in [10, 100_000] {
            let id = post(&site, &chat(&"x".repeat(size))).json()["trace_id"].take();
            assert_eq!(site.get(READ, &format!("/api/traces/{}", id.as_str().unwrap())).status, 200);
        }
        stalled.iter().for_each(|stream| stream.shutdown(std::net::Shutdown::Both).unwrap());
    });
    eventually(|| held(&site) == 0);
}

#[test]
fn a_reply_counts_until_it_is_taken() {
    let (site, _) = site_with_memory(32 * MIB, config());
    // More than the kernel's buffers take.
    let id = site.record("a", &vec![thought(&"x".repeat(MIB)); 12]);
    let mut stream = site.send(&format!("GET /api/traces/{id}"), &[bearer(READ)], "");
    stream.read_exact(&mut [0; 100]).unwrap();
    assert_eq!(held(&site), 6 * MIB);
    assert!(io::copy(&mut stream, &mut io::sink()).unwrap() > 12 * MIB as u64);
    eventually(|| held(&site) == 0);
}

#[test]
fn calls_that_take_long_leave_threads_for_the_list() {
    let (site, gate) = site_with_memory(32 * MIB, config());
    let id = site.record("a", &[thought("x")]);
    let (closed, synced) = (gate.0.write(), site.store.synced_offset());
    let open =
        site.store.without_waiting(seb_reasoning::store::Effort::Full, |store| store.start_trace(&by("b")));
    let (run_id, _) = open.unwrap();
    // Each of these rests on the trace that is not synced yet.
    let paths = ["/steps", "/argument", "/remarks"].map(|route| format!("/api/traces/{run_id}{route}"));
    let slow: Vec<_> = (paths.iter().map(String::as_str).chain(["/api/traces?type=open"]).cycle().take(80))
        .map(|path| site.send(&format!("GET {path}"), &[bearer(READ)], ""))
        .collect();
    assert_eq!(each(&site.get(READ, "/api/traces").json()["traces"], "trace_id"), json!([id]));
    assert_eq!((site.get(READ, "/health").status, site.store.synced_offset()), (200, synced));
    for stream in &slow {
        stream.set_nonblocking(true).unwrap();
        assert_eq!(stream.peek(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        stream.set_nonblocking(false).unwrap();
    }
    drop(closed);
    slow.into_iter().for_each(|stream| assert_eq!(Answer::read(stream).status, 200));
}
