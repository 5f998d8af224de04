//! A log behind a server, through the routes of `docs/network.md`.

mod address;
mod client;
mod events;
mod recording;

use seb_reasoning::evidence::Consistency;
use seb_reasoning::features::narration::Claim;
use seb_reasoning::features::objections::Ruling;
use seb_reasoning::features::search::SearchPage;
use seb_reasoning::features::snapshot::Snapshot;
use seb_reasoning::formats::Recording;
use seb_reasoning::{
    BundleText, Digest, Error, Json, Limits, Page, PublicKey, QueryType, Rendering, Standing, StartOptions,
    Trace, TraceLevel,
};

use super::{Events, Log, Parsed, Recorded, TakeEvent};
use crate::failure::{Failure, Result};
use crate::output::Output;
use address::Address;
use client::Client;

#[derive(Clone)]
pub struct Server<'o> {
    client: Client<'o>,
    limits: Limits,
    max_body_bytes: usize,
}

impl<'o> Server<'o> {
    /// Asks for the limits, which also shows that the URL and the token are right.
    pub fn connect(link: &str, output: &'o Output) -> Result<Self> {
        let client = Client::new(Address::parse(link)?, output);
        let answer = client.get_json("/api/limits", &[])?;
        let limit = |name| client.member(&answer, name, |limit| limit.as_integer::<usize>());
        let max_body_bytes = limit("max_body_bytes")?;
        let limits = Limits {
            // A run can be sent in pieces, and a step cannot.
            max_step_bytes: limit("max_step_bytes")?
                .min(max_body_bytes.saturating_sub(recording::FRAME_BYTES)),
            max_depth: limit("max_depth")?.min(Limits::CEILING.max_depth),
            max_steps: limit("max_steps")?,
            max_id_bytes: limit("max_id_bytes")?,
            ..Limits::default()
        };
        Ok(Self { client, limits, max_body_bytes })
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Refuses a text that no request could carry.
    pub fn check_size(&self, what: &'static str, text: &str) -> Result<()> {
        if text.len() > self.max_body_bytes {
            let failure = Failure::from(Error::TooLarge { what, limit: self.max_body_bytes });
            return Err(failure.with_hint("That is the server's max_body_bytes."));
        }
        Ok(())
    }

    fn snapshot(&self, id: &str, level: Option<TraceLevel>, with_proof: bool) -> Result<Snapshot> {
        let parameters = [("id", Some(id)), level_parameter(level), ("proof", with_proof.then_some("true"))];
        Ok(Snapshot::parse(&self.client.get("/api/snapshot", &parameters)?)?)
    }

    pub fn pending_approvals(&self) -> Result<Vec<Json<'static>>> {
        self.list_at("/api/approvals", "approvals")
    }

    pub fn decide(&self, request_id: &str, body: &Json) -> Result<Json<'static>> {
        self.client.post(&format!("/api/approvals/{}", address::escape(request_id)), &[], &body.canonical())
    }

    fn as_admin<'f>(
        &self,
        command: &str,
        route: &str,
        fields: impl IntoIterator<Item = (&'f str, Json<'f>)>,
    ) -> Result<Json<'static>> {
        self.client.post(route, &[], &Json::object(fields).canonical()).map_err(|failure| {
            if ["admin", "access"].iter().all(|key| failure.to_json().get(key).is_none()) {
                return failure;
            }
            Failure::new("forbidden", format!("{command} cannot work through --url with this token"))
                .with_hint(r#"It takes one that the server was given with "admin": true."#)
        })
    }

    fn list_at(&self, route: &str, name: &str) -> Result<Vec<Json<'static>>> {
        self.client.member(&self.client.get_json(route, &[])?, name, |list| {
            each(list, |item| Some(item.clone().into_owned()))
        })
    }

    fn judged(&self, answer: Json<'static>) -> Result<Json<'static>> {
        self.client.member(&answer, "gate", text).map(|_| answer)
    }

    fn keys_under(&self, name: &str) -> Result<Vec<PublicKey>> {
        self.client.member(&self.client.get_json("/api/keys", &[])?, name, |keys| each(keys, digest))
    }
}

impl Log for Server<'_> {
    fn complete_id(&self, prefix: &str) -> Result<String> {
        self.client.member(&self.client.get_json("/api/id", &[("prefix", Some(prefix))])?, "id", text)
    }

    fn find(&self, query_type: QueryType, value: &str, page: &Page) -> Result<Vec<String>> {
        let (mut ids, mut after) = (Vec::new(), page.after.clone());
        loop {
            let left = page.limit.map(|limit| limit.saturating_sub(ids.len()).to_string());
            let parameters = [
                ("type", Some(query_type.as_str())),
                ("value", Some(value)),
                ("after", after.as_deref()),
                ("limit", left.as_deref()),
                ("order", page.newest_first.then_some("newest")),
                level_parameter(page.max_trace_level),
            ];
            let answer = self.client.get_json("/api/ids", &parameters)?;
            ids.extend(self.client.member(&answer, "ids", |ids| each(ids, text))?);
            after = answer.get("next").and_then(text);
            if after.is_none() || page.limit.is_some_and(|limit| ids.len() >= limit) {
                return Ok(ids);
            }
        }
    }

    fn search(&self, query: &str, page: &SearchPage) -> Result<Json<'static>> {
        let limit = page.limit.map(|limit| limit.to_string());
        let parameters = [
            ("q", Some(query)),
            ("limit", limit.as_deref()),
            ("after", page.after.as_deref()),
            level_parameter(page.max_trace_level),
        ];
        let answer = self.client.get_json("/api/search", &parameters)?;
        self.client.member(&answer, "total", |total| total.as_f64())?;
        Ok(answer)
    }

    fn summarize(&self, query: &str, by: &str, level: Option<TraceLevel>) -> Result<Json<'static>> {
        self.client.get_json("/api/summary", &[("q", Some(query)), ("by", Some(by)), level_parameter(level)])
    }

    fn trace(&self, id: &str, level: Option<TraceLevel>) -> Result<(Trace, Standing)> {
        self.snapshot(id, level, false).map(|snapshot| (snapshot.trace, snapshot.standing))
    }

    /// Rendered here, so that the server holds one trace at a time however many are asked for.
    fn render(&self, ids: &[String], rendering: Rendering, level: Option<TraceLevel>) -> Result<String> {
        Snapshot::render(ids, rendering, |id, with_proof| self.snapshot(id, level, with_proof))
    }

    fn each_event(&self, events: Events, take: TakeEvent) -> Result<()> {
        events::each(&self.client, &events, take)
    }

    fn checkpoint(&self) -> Result<String> {
        self.client.get("/api/checkpoint", &[])
    }

    fn origin(&self) -> Result<String> {
        self.client.member(&self.client.get_json("/api/session", &[])?, "origin", text)
    }

    fn keys(&self) -> Result<Vec<PublicKey>> {
        self.keys_under("keys")
    }

    fn trusted_keys(&self) -> Result<Vec<PublicKey>> {
        self.keys_under("trusted_keys")
    }

    fn record_run(&self, options: &StartOptions, run: &Recording, skip_known: bool) -> Result<Recorded> {
        recording::record(self, options, run, skip_known)
    }

    fn import(&self, bundle: &Parsed<BundleText>) -> Result<Digest> {
        self.client.member(&self.client.post("/api/bundles", &[], bundle.text)?, "trace_id", digest)
    }

    fn verify_narration(
        &self,
        id: &str,
        claims: &Parsed<Vec<Claim>>,
        agent: Option<&str>,
    ) -> Result<Json<'static>> {
        // The server would take an empty one for none.
        agent.iter().try_for_each(|agent| self.limits.check_agent(agent))?;
        self.check_size("the list of claims", claims.text)?;
        self.judged(self.client.post(
            "/api/narrations",
            &[("id", Some(id)), ("agent_id", agent)],
            claims.text,
        )?)
    }

    fn judge_narration(&self, id: &str, claims: &Parsed<Vec<Claim>>) -> Result<Json<'static>> {
        self.check_size("the list of claims", claims.text)?;
        self.judged(self.client.post("/api/verdicts", &[("id", Some(id))], claims.text)?)
    }

    fn judge_report(&self, id: &str) -> Result<Json<'static>> {
        self.judged(self.client.get_json(&about(id, "report"), &[])?)
    }

    fn verify_report(&self, id: &str, agent: Option<&str>) -> Result<Json<'static>> {
        agent.iter().try_for_each(|agent| self.limits.check_agent(agent))?;
        self.judged(self.client.post("/api/reports", &[("id", Some(id)), ("agent_id", agent)], "")?)
    }

    fn objections(&self, id: &str) -> Result<Vec<Json<'static>>> {
        self.list_at(&about(id, "objections"), "objections")
    }

    fn coverage(&self, id: &str) -> Result<Vec<Json<'static>>> {
        self.list_at(&about(id, "coverage"), "coverage")
    }

    fn rule_on(
        &self,
        challenge_id: &str,
        ruling: Ruling,
        reason: &str,
        agent: Option<&str>,
    ) -> Result<Digest> {
        let fields = [
            ("challenge_id", challenge_id.into()),
            ("ruling", ruling.into()),
            ("reason", reason.into()),
            ("agent_id", agent.into()),
        ];
        self.client.member(
            &self.client.post("/api/rulings", &[], &Json::object(fields).canonical())?,
            "trace_id",
            digest,
        )
    }

    fn consistency_between(&self, old: u64, new: Option<u64>) -> Result<Consistency> {
        let (old, new) = (old.to_string(), new.map(|size| size.to_string()));
        Ok(Consistency::from_json(
            &self.client.get_json("/api/consistency", &[("old", Some(&old)), ("new", new.as_deref())])?,
        )?)
    }

    fn erase(&self, id: &str, steps: Option<&[u32]>, reason: &str) -> Result<()> {
        let steps = steps.map(|steps| Json::array(steps.iter().copied()));
        self.as_admin(
            "erase",
            "/api/erasures",
            [("id", id.into()), ("steps", steps.into()), ("reason", reason.into())],
        )
        .map(drop)
    }

    fn erase_matching(&self, text: &str, reason: Option<&str>) -> Result<Json<'static>> {
        self.as_admin(
            "erase",
            "/api/erasures",
            [("matching", text.into()), ("dry_run", reason.is_none().into()), ("reason", reason.into())],
        )
    }

    fn hold(&self, query: &str, reason: &str, agent: Option<&str>) -> Result<Json<'static>> {
        self.as_admin(
            "hold",
            "/api/holds",
            [("query", query.into()), ("reason", reason.into()), ("agent_id", agent.into())],
        )
    }

    fn lift_hold(&self, hold_id: &str, reason: &str, agent: Option<&str>) -> Result<()> {
        let route = format!("/api/holds/{}/lift", address::escape(hold_id));
        self.as_admin("lift-hold", &route, [("reason", reason.into()), ("agent_id", agent.into())]).map(drop)
    }

    fn holds(&self) -> Result<Vec<Json<'static>>> {
        self.list_at("/api/holds", "holds")
    }

    fn rotate_key(&self) -> Result<PublicKey> {
        self.client.member(&self.as_admin("rotate-key", "/api/keys", [])?, "public_key", digest)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

fn about(id: &str, topic: &str) -> String {
    format!("/api/traces/{}/{topic}", address::escape(id))
}

fn level_parameter(level: Option<TraceLevel>) -> (&'static str, Option<&'static str>) {
    ("max_trace_level", level.map(TraceLevel::as_str))
}

fn text(json: &Json) -> Option<String> {
    json.as_str().map(str::to_owned)
}

fn digest(json: &Json) -> Option<Digest> {
    Digest::parse(json.as_str()?)
}

fn each<T>(list: &Json, read: fn(&Json) -> Option<T>) -> Option<Vec<T>> {
    list.as_array()?.iter().map(read).collect()
}
