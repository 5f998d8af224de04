//! Health, and metrics for Prometheus.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse as _;
use seb_reasoning::Json;

use super::{App, Failure, Reply, json_response};

#[derive(Default)]
pub(super) struct Counters {
    /// By the first digit of the status, from 1.
    responses: [AtomicU64; 5],
    pub unauthorized: AtomicU64,
    pub refused_connections: AtomicU64,
    pub stalled_connections: AtomicU64,
    pub messages_sent: AtomicU64,
}

impl Counters {
    pub fn count_response(&self, status: StatusCode) {
        if let Some(count) = self.responses.get(usize::from(status.as_u16() / 100) - 1) {
            count.fetch_add(1, Relaxed);
        }
        self.unauthorized.fetch_add((status == StatusCode::UNAUTHORIZED).into(), Relaxed);
    }
}

/// It needs no token, so it does not say what failed.
pub(super) async fn health(State(app): State<App>) -> Reply {
    app.call(|store| match store.stats().get("failure") {
        None | Some(Json::Null) => {
            Ok(json_response(StatusCode::OK, &Json::object([("status", "ok".into())])))
        }
        Some(_) => Err(Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "storage_failed",
            "nothing is recorded while the failure lasts",
        )),
    })
    .await
}

pub(super) async fn metrics(State(app): State<App>) -> Reply {
    let stats = app.call(|store| Ok::<_, Failure>(store.stats())).await?;
    let (mut text, counters) = (String::new(), &app.counters);
    write_gauges(&mut text, "seb_reasoning", &stats);
    let has_failed = stats.get("failure").is_some_and(|failure| *failure != Json::Null);
    write_gauges(&mut text, "seb_reasoning_failed", &has_failed.into());
    let connections = app.config.max_connections - app.room.available_permits();
    write_gauges(&mut text, "seb_reasoning_http_connections", &connections.into());
    write_gauges(&mut text, "seb_reasoning_http_request_memory_bytes", &app.memory.held().into());
    text += "# TYPE seb_reasoning_http_responses_total counter\n";
    for (digit, count) in (1..).zip(&counters.responses) {
        text +=
            &format!("seb_reasoning_http_responses_total{{status=\"{digit}xx\"}} {}\n", count.load(Relaxed));
    }
    for (name, count) in [
        ("unauthorized", &counters.unauthorized),
        ("refused_connections", &counters.refused_connections),
        ("stalled_connections", &counters.stalled_connections),
        ("messages_sent", &counters.messages_sent),
    ] {
        let name = format!("seb_reasoning_http_{name}_total");
        text += &format!("# TYPE {name} counter\n{name} {}\n", count.load(Relaxed));
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

/// A gauge for each number and boolean in `value`, named by its path.
fn write_gauges(text: &mut String, name: &str, value: &Json) {
    let number = match value {
        Json::Number(number) => *number,
        Json::Bool(flag) => u8::from(*flag).into(),
        Json::Object(object) => {
            for (key, member) in object.members() {
                let key = key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
                write_gauges(text, &format!("{name}_{key}"), member);
            }
            return;
        }
        _ => return,
    };
    *text += &format!("# TYPE {name} gauge\n{name} {number}\n");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_numbers_and_booleans_become_gauges() {
        let stats = Json::parse(br#"{"a": {"on": true, "lag-ms": 2.5, "url": "x"}, "b": null}"#, 4).unwrap();
        let mut text = String::new();
        write_gauges(&mut text, "p", &stats);
        assert_eq!(text, "# TYPE p_a_lag_ms gauge\np_a_lag_ms 2.5\n# TYPE p_a_on gauge\np_a_on 1\n");
    }
}
