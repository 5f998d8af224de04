//! The routes that record.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use seb_reasoning::{Digest, Error, Json, Limits, Recordings, Result, StartOptions, Store, file};

use super::request::{Fields, Parameters, missing};
use super::{App, Failure, Reply, json_response, upload};

/// Each is synced in turn, and a stop waits for the request.
const MAX_RUNS: usize = 10_000;

pub(super) async fn chats(State(app): State<App>, mut given: Parameters, body: Body) -> Reply {
    let mut options = StartOptions {
        agent_id: given.text("agent_id"),
        competency: given.text("competency"),
        run_id: given.text("run_id"),
        ..StartOptions::default()
    };
    let field = given.text("field").unwrap_or_else(|| "messages".to_owned());
    given.finish()?;
    upload::handle(&app, body, move |store, bytes| {
        let text = file::decode(bytes)?;
        let Recordings { runs, competency } = Recordings::parse(&text, &field, store.limits())?;
        if runs.len() == 1 {
            take_names(&text, &field, &mut options)?;
        }
        if runs.len() > MAX_RUNS {
            return Err(Error::TooMany { what: "chats in one request", limit: MAX_RUNS }.into());
        }
        if runs.len() > 1 && options.run_id.is_some() {
            return Err(Error::argument("run_id", "names one trace, and the body holds several").into());
        }
        let mut ids = Vec::new();
        for steps in &runs {
            match store.record_trace(&options, competency, steps) {
                Ok(id) => ids.push(id),
                Err(error) if ids.is_empty() => return Err(error.into()),
                // So that the client sends only the rest again.
                Err(error) => return Err(Failure::from(error).with("trace_ids", Json::array(ids))),
            }
        }
        let recorded = [("trace_id", ids.first().copied().into()), ("trace_ids", Json::array(ids))];
        Ok(json_response(StatusCode::CREATED, &Json::object(recorded)))
    })
    .await
}

/// A body that is one chat's object may name its trace, as the bodies of the other routes do.
fn take_names(text: &str, field: &str, options: &mut StartOptions) -> Result<()> {
    let body = Json::parse(text.as_bytes(), Limits::CEILING.max_depth).ok();
    let Some(chat) = body.filter(|body| body.get(field).is_some()) else { return Ok(()) };
    let StartOptions { agent_id, competency, run_id, .. } = options;
    for (key, option) in [("agent_id", agent_id), ("competency", competency), ("run_id", run_id)] {
        if let Some(value) = chat.get(key).filter(|value| option.is_none() && **value != Json::Null) {
            *option = Some(value.as_str().ok_or_else(|| Error::argument(key, "must be text"))?.to_owned());
        }
    }
    Ok(())
}

pub(super) async fn challenge(State(app): State<App>, given: Parameters, body: Body) -> Reply {
    record(&app, given, body, |store, mut fields, options| {
        fields.alias("target", "target_trace_id");
        fields.alias("evidence", "counter_evidence");
        fields.alias("step_index", "target_step_index");
        let (target, step_index) = (fields.required_text("target")?, fields.number("step_index")?);
        let evidence = fields.value("evidence").ok_or_else(|| missing("evidence"))?;
        fields.finish()?;
        store.challenge(&target, evidence, step_index, options)
    })
    .await
}

pub(super) async fn rebuttal(State(app): State<App>, given: Parameters, body: Body) -> Reply {
    record(&app, given, body, |store, mut fields, options| {
        fields.alias("challenge_id", "challenge_trace_id");
        let challenge_id = fields.required_text("challenge_id")?;
        let response = fields.value("response").ok_or_else(|| missing("response"))?;
        fields.finish()?;
        store.rebut(&challenge_id, response, options)
    })
    .await
}

/// Has `make` record one trace from an object that may also name its agent and run id.
async fn record(
    app: &App,
    given: Parameters,
    body: Body,
    make: fn(&Store, Fields, &StartOptions) -> Result<Digest>,
) -> Reply {
    given.finish()?;
    upload::handle(app, body, move |store, bytes| {
        let mut fields = Fields::of("the body", Json::parse(bytes, store.limits().max_depth)?)?;
        let options = StartOptions {
            agent_id: fields.text("agent_id")?,
            run_id: fields.text("run_id")?,
            ..StartOptions::default()
        };
        let trace_id = make(store, fields, &options)?;
        Ok(json_response(StatusCode::CREATED, &Json::object([("trace_id", trace_id.into())])))
    })
    .await
}
