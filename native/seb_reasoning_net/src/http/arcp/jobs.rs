//! The list of jobs: open traces and then sealed ones, each newest first.

use seb_reasoning::store::Overview;
use seb_reasoning::{Error, Json, Page, Query, Result, Status, Store, Timestamp};

use super::message::Outgoing;
use crate::http::request::{Fields, page_size};

/// How many traces one request looks at. If few of them match, its page is short.
const EXAMINED: usize = 10_000;
const BATCH: usize = 200;

pub(super) fn status(trace: &Overview) -> &'static str {
    match trace.ending {
        None => "running",
        Some((Status::Completed, _)) => "success",
        Some((Status::Abandoned, _)) => "error",
    }
}

struct Filter {
    statuses: Option<Vec<String>>,
    agent: Option<String>,
    created_after: Option<Timestamp>,
}

impl Filter {
    fn allows(&self, status: &str) -> bool {
        self.statuses.as_ref().is_none_or(|wanted| wanted.iter().any(|wanted| wanted == status))
    }

    fn matches(&self, trace: &Overview) -> bool {
        self.allows(status(trace))
            && self.agent.as_ref().is_none_or(|agent| *agent == trace.agent_id)
            && self.created_after.is_none_or(|time| trace.created_at > time)
    }
}

/// How far a listing has come.
struct Cursor {
    among_open: bool,
    after: Option<String>,
}

impl Cursor {
    fn parse(text: Option<String>) -> Result<Self> {
        match text.as_deref().map(|text| text.split_once(':')) {
            None => Ok(Self { among_open: true, after: None }),
            Some(Some((part @ ("open" | "sealed"), id))) => {
                Ok(Self { among_open: part == "open", after: Some(id.to_owned()) })
            }
            Some(_) => Err(Error::argument("cursor", "must be a next_cursor")),
        }
    }

    fn text(&self) -> Option<String> {
        Some(format!("{}:{}", if self.among_open { "open" } else { "sealed" }, self.after.as_ref()?))
    }

    /// The ids that follow it. None are left if this is empty.
    fn batch(&mut self, store: &Store, filter: &Filter) -> Result<Vec<String>> {
        let page = |after| Page { after, limit: Some(BATCH), newest_first: true, max_trace_level: None };
        if self.among_open {
            let open = if filter.allows("running") {
                store.find(&Query::Open, &page(self.after.clone()))?
            } else {
                Vec::new()
            };
            if !open.is_empty() {
                return Ok(open);
            }
            *self = Self { among_open: false, after: None };
        }
        match &filter.agent {
            _ if !filter.allows("success") && !filter.allows("error") => Ok(Vec::new()),
            Some(agent) => store.find(&Query::Agent(agent.clone()), &page(self.after.clone())),
            None => store.list(&page(self.after.clone())),
        }
    }
}

pub(super) fn list(store: &Store, request_id: Option<String>, mut payload: Fields) -> Result<Outgoing> {
    let mut given = payload.object("filter")?;
    let filter = Filter {
        statuses: given.texts("status")?,
        agent: given.text("agent")?,
        created_after: given
            .text("created_after")?
            .map(|time| Timestamp::parse("created_after", &time))
            .transpose()?,
    };
    let limit = page_size(payload.number("limit")?, 100)? as usize;
    let (mut cursor, mut jobs, mut examined) = (Cursor::parse(payload.text("cursor")?)?, Vec::new(), 0);
    let next_cursor = 'listing: loop {
        let ids = cursor.batch(store, &filter)?;
        if ids.is_empty() {
            break None;
        }
        for id in ids {
            let trace = store.overview(&id)?;
            // One that was sealed just now is listed among the sealed.
            if filter.matches(&trace) && trace.ending.is_none() == cursor.among_open {
                jobs.push(job(store, trace));
            }
            (cursor.after, examined) = (Some(id), examined + 1);
            if jobs.len() == limit || examined == EXAMINED {
                break 'listing cursor.text();
            }
        }
    };
    Ok(Outgoing::new(
        "session.jobs",
        [("request_id", request_id.into()), ("jobs", Json::Array(jobs)), ("next_cursor", next_cursor.into())],
    ))
}

fn job(store: &Store, trace: Overview) -> Json<'static> {
    let status = status(&trace);
    Json::object([
        // Another log's run id need not be unique here.
        ("job_id", if trace.origin == store.origin() { trace.run_id } else { trace.id }.into()),
        ("agent", trace.agent_id.into()),
        ("status", status.into()),
        ("lease", Json::object([])),
        ("created_at", trace.created_at.into()),
        ("submitted_at", trace.created_at.into()),
        ("last_event_seq", trace.step_count.into()),
    ])
}
