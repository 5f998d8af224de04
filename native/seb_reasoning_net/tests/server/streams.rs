use std::net::TcpListener;

use seb_reasoning_net::{HttpConfig, Server};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_replay_of_many_windows_is_whole_and_ends_normally() {
    let site = Site::new();
    site.record("a", &vec![thought("x"); 1500]);
    let events = site.socket(READ, "/reasoning/*?mode=replay&from=2").until_closed(1000);
    assert_eq!(each(&json!(events), "offset"), Value::from_iter(2..1502));
}

#[test]
fn history_is_followed_by_caught_up_and_live_events() {
    let site = Site::new();
    site.record("team/é", &[thought("old")]);
    let mut client = site.socket(READ, "/reasoning/team/%C3%A9?from=0&types=step,trace_complete");
    site.record("other", &[thought("x")]);
    site.record("team/é", &[thought("new")]);
    let seen = Value::from_iter((0..5).map(|_| client.next()));
    assert_eq!(each(&seen, "offset"), json!([1, 2, null, 7, 8]));
    assert_eq!(seen[2], json!({"type": "caught_up"}));
    drop(client);
    eventually(|| site.subscriptions() == 0);
}

#[test]
fn a_stream_can_be_of_one_run_or_of_summaries() {
    let site = Site::new();
    let ids = ["a", "b"].map(|agent| site.record(agent, &[thought("x")]));
    let events = site.socket(READ, &format!("/reasoning/*?mode=replay&run_id={}", ids[1])).until_closed(1000);
    assert_eq!(each(&json!(events), "offset"), json!([3, 4, 5]));
    let summary = site.socket(READ, "/reasoning/%2A?mode=summary&from=0").next();
    assert_eq!(json!([summary["type"], summary["payload"]["trace_id"]]), json!(["summary", ids[0]]));
    for query in ["mode=x", "from=-1", "types=step,x", "window=1"] {
        assert_eq!(
            site.open_socket(&format!("/reasoning/*?token={READ}&{query}"), &[]).err(),
            Some(400),
            "{query}"
        );
    }
}

#[test]
fn stopping_tells_clients_and_frees_the_port() {
    let site = Site::new();
    let (address, client, _idle) = (site.server.address(), site.socket(READ, "/reasoning/*"), site.connect());
    let taken =
        Server::start(site.store.clone(), HttpConfig { port: address.port(), ..config() }).err().unwrap();
    assert!(taken.to_string().contains("in use"), "{taken}");
    let closed = std::thread::spawn(|| client.until_closed(1001));
    drop(site.server);
    closed.join().unwrap();
    TcpListener::bind(address).unwrap();
}
