//! The routes that prove that the log at one size is the beginning of the log at another.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use seb_reasoning::Error;
use seb_reasoning::evidence::Note;

use super::access::Writer;
use super::request::{Parameters, missing};
use super::runs::with_fields;
use super::{App, Failure, Reply, json_response};

pub(super) async fn between_sizes(State(app): State<App>, mut given: Parameters) -> Reply {
    let (old, new) = (given.number("old")?.ok_or_else(|| missing("old"))?, given.number("new")?);
    given.finish()?;
    app.call(move |store| {
        Ok(json_response(StatusCode::OK, &store.consistency_between(old, new).map_err(refusal)?.to_json()))
    })
    .await
}

/// The checkpoints must be this log's.
pub(super) async fn between_checkpoints(writer: Writer, given: Parameters, body: Body) -> Reply {
    with_fields(&writer, given, body, |store, mut fields| {
        let mut note = |name| Note::parse_saved(fields.required_text(name)?.as_bytes());
        let (old, new) = (note("old")?, note("new")?);
        fields.finish()?;
        Ok(json_response(StatusCode::OK, &store.consistency_of(&old, &new).map_err(refusal)?.to_json()))
    })
    .await
}

fn refusal(error: Error) -> Failure {
    match error {
        Error::Truncated { .. } | Error::Inconsistent { .. } => {
            Failure::from(error).with_status(StatusCode::CONFLICT)
        }
        _ => error.into(),
    }
}
