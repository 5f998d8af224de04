//! Envelopes, in and out.

use seb_reasoning::json::Object;
use seb_reasoning::{Error, Json, Result, Timestamp};

use crate::http::App;
use crate::http::footprint::Footprint;
use crate::http::memory::{Held, Shortage, WaitBudget};
use crate::http::request::Fields;

const VERSION: &str = "1.1";

pub(super) fn fresh_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

pub(super) struct Incoming {
    pub id: Option<String>,
    pub kind: String,
    pub payload: Fields<'static>,
}

impl Incoming {
    /// The memory must be held for as long as any part of the message is.
    pub async fn parse(text: &str, app: &App) -> Result<(Self, Held), Refusal> {
        let mut wait_budget = WaitBudget::new(app.config.stall_timeout);
        let held = app.memory.for_work(Footprint::of(text.as_bytes()), &mut wait_budget).await?;
        let value = Json::parse(text.as_bytes(), app.store.limits().max_depth)?.into_owned();
        let mut envelope = Fields::of("a message", value)?;
        let message = Self {
            id: envelope.text("id")?,
            kind: envelope.required_text("type")?,
            payload: envelope.object("payload")?,
        };
        Ok((message, held))
    }
}

pub(super) struct Outgoing {
    kind: &'static str,
    job_id: Option<String>,
    payload: Json<'static>,
}

impl Outgoing {
    pub fn new<'a>(kind: &'static str, payload: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Self {
        Self { kind, job_id: None, payload: Json::object(payload).into_owned() }
    }

    pub fn of_job(self, job_id: &str) -> Self {
        Self { job_id: Some(job_id.to_owned()), ..self }
    }

    /// That a job's trace is sealed.
    pub fn result(job_id: &str, trace_id: &str, completed_at: Timestamp) -> Self {
        let result = Json::object([("trace_id", trace_id.into())]);
        let payload =
            [("final_status", "success".into()), ("result", result), ("completed_at", completed_at.into())];
        Self::new("job.result", payload).of_job(job_id)
    }

    /// The job that has no more messages after this one.
    pub fn ended_job(&self) -> Option<&str> {
        self.job_id.as_deref().filter(|_| matches!(self.kind, "job.result" | "job.error"))
    }
}

/// What a session adds to each message.
#[derive(Default)]
pub(super) struct SessionWriter {
    pub session_id: Option<String>,
    event_seq: u64,
}

impl SessionWriter {
    pub fn write(&mut self, message: Outgoing) -> String {
        let is_counted = message.kind == "job.event" || message.ended_job().is_some();
        self.event_seq += u64::from(is_counted);
        let fields = [
            ("arcp", VERSION.into()),
            ("id", fresh_id().into()),
            ("type", message.kind.into()),
            ("session_id", self.session_id.as_ref().into()),
            ("job_id", message.job_id.into()),
            ("event_seq", is_counted.then_some(self.event_seq).into()),
            ("payload", message.payload),
        ];
        Json::from(Object::of_given(fields)).canonical()
    }
}

/// An error in ARCP's terms.
pub(super) struct Refusal {
    pub code: &'static str,
    message: String,
    details: Object<'static>,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Object::default() }
    }

    pub fn with_detail(mut self, name: &'static str, value: impl Into<Json<'static>>) -> Self {
        self.details.insert(name, value);
        self
    }

    pub fn of_session(self, request_id: Option<String>) -> Outgoing {
        Outgoing::new("session.error", self.with_detail("request_id", request_id).fields())
    }

    pub fn of_job(self, job_id: &str, completed_at: Timestamp) -> Outgoing {
        let ending = [("final_status", "error".into()), ("completed_at", completed_at.into())];
        Outgoing::new("job.error", self.fields().into_iter().chain(ending)).of_job(job_id)
    }

    fn fields(self) -> [(&'static str, Json<'static>); 4] {
        [
            ("code", self.code.into()),
            ("message", self.message.into()),
            ("retryable", (self.code == "INTERNAL_ERROR").into()),
            ("details", self.details.into()),
        ]
    }
}

impl From<Shortage> for Refusal {
    fn from(shortage: Shortage) -> Self {
        match shortage {
            Shortage::ForNow => Self::new("INTERNAL_ERROR", Shortage::BUSY).with_detail("kind", "overloaded"),
            Shortage::ForGood { limit } => Error::TooLarge { what: Shortage::NEEDED, limit }.into(),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NotFound { .. } => "JOB_NOT_FOUND",
            Error::StepConflict { .. } => "DUPLICATE_KEY",
            Error::ReadOnly { .. } => "PERMISSION_DENIED",
            Error::Corrupt { .. }
            | Error::Internal { .. }
            | Error::NotStarted
            | Error::Overloaded { .. }
            | Error::Storage { .. } => "INTERNAL_ERROR",
            _ => "INVALID_REQUEST",
        };
        Self::new(code, error.to_string()).with_detail("kind", error.kind())
    }
}
