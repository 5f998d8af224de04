//! The routes that record.

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use seb_reasoning::{Digest, Error, Json, Recordings, Result, StartOptions, Store, file};

use super::request::{Fields, Parameters, missing, read_body};
use super::{App, Reply, json_response};

/// Each is synced in turn, and a stop waits for the request.
const MAX_RUNS: usize = 10_000;

pub(super) async fn chats(State(app): State<App>, mut given: Parameters, body: Body) -> Reply {
    let options = StartOptions {
        agent_id: given.text("agent_id"),
        competency: given.text("competency"),
        run_id: given.text("run_id"),
        ..StartOptions::default()
    };
    let field = given.text("field").unwrap_or_else(|| "messages".to_owned());
    given.finish()?;
    let bytes = read_body(body, &app.config).await?;
    app.call(move |store| {
        let Recordings { runs, competency } =
            Recordings::parse(&file::decode(&bytes)?, &field, store.limits())?;
        if runs.len() > MAX_RUNS {
            return Err(Error::TooMany { what: "chats in one request", limit: MAX_RUNS }.into());
        }
        if runs.len() > 1 && options.run_id.is_some() {
            return Err(Error::argument("run_id", "names one trace, and the body holds several").into());
        }
        let ids = runs
            .iter()
            .map(|steps| store.record_trace(&options, competency, steps))
            .collect::<Result<Vec<_>>>()?;
        let recorded = [("trace_id", ids.first().copied().into()), ("trace_ids", Json::array(ids))];
        Ok(json_response(StatusCode::CREATED, &Json::object(recorded)))
    })
    .await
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
    let bytes = read_body(body, &app.config).await?;
    app.call(move |store| {
        let mut fields = Fields::of("the body", Json::parse(&bytes, store.limits().max_depth)?)?;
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
