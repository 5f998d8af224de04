//! A log with a marker in every text that a user can supply. A marker spells its level, so any
//! output can be searched for those that its reader must not see. The server's and the command's
//! tests use this file too.

use std::cell::RefCell;

use seb_reasoning::critique::{Critique, Severity};
use seb_reasoning::narration::Claim;
use seb_reasoning::{Json, Query, StartOptions, Step, Store, TraceLevel, chat};
use serde_json::{Value, json};

pub const LEVELS: [TraceLevel; 4] =
    [TraceLevel::PublicSafe, TraceLevel::WorkspaceSafe, TraceLevel::OperatorPrivate, TraceLevel::Restricted];
pub const AGENT: &str = "agent";

pub struct Marked {
    /// Of every trace. The last is open.
    pub ids: Vec<String>,
    /// The markers that are symbols.
    pub symbols: Vec<(String, TraceLevel)>,
    markers: Vec<(String, TraceLevel)>,
}

/// Letters and digits, which no format escapes.
fn prefix(level: TraceLevel) -> String {
    format!("zq{}qz", level as u8)
}

impl Marked {
    pub fn fill(store: &Store) -> Self {
        let writer = Writer { store, markers: RefCell::default() };
        let mut ids = writer.unmarkable();
        for level in &LEVELS[1..] {
            ids.extend(writer.at(*level, &ids[0].clone()));
        }
        let open = store.start_trace(&writer.options()).unwrap();
        for step in writer.steps(TraceLevel::Restricted, &ids[0]) {
            store.emit_step(&open, &step).unwrap();
        }
        ids.push(open);
        let steps = ids.iter().flat_map(|id| store.get_trace(id).unwrap().steps);
        let symbols = steps.flat_map(|step| step.symbols.into_iter().map(move |symbol| (symbol, step.level)));
        let symbols = symbols.filter(|(symbol, _)| symbol.starts_with("zq")).collect();
        Self { ids, symbols, markers: writer.markers.into_inner() }
    }

    /// That a reader at `limit` who is given `text` learns no marker above it.
    #[track_caller]
    pub fn assert_hidden(&self, limit: TraceLevel, what: &str, text: &str) {
        for level in LEVELS.into_iter().filter(|level| *level > limit) {
            if let Some(at) = text.find(&prefix(level)) {
                let around =
                    &text[text.floor_char_boundary(at.saturating_sub(300))..text.ceil_char_boundary(at + 40)];
                panic!("{what} shows {level} text to a {limit} reader: {around}");
            }
        }
    }

    /// Likewise, and that it learns every other marker, so the search is known to work.
    #[track_caller]
    pub fn assert_exactly(&self, limit: TraceLevel, what: &str, text: &str) {
        self.assert_hidden(limit, what, text);
        for (marker, level) in self.markers.iter().filter(|(_, level)| *level <= limit) {
            assert!(text.contains(marker), "{what} lacks the {level} marker {marker} at {limit}");
        }
    }
}

struct Writer<'s> {
    store: &'s Store,
    markers: RefCell<Vec<(String, TraceLevel)>>,
}

impl Writer<'_> {
    fn marker(&self, level: TraceLevel) -> String {
        let mut markers = self.markers.borrow_mut();
        let marker = format!("{}{}z", prefix(level), markers.len());
        markers.push((marker.clone(), level));
        marker
    }

    /// The JSON with a new marker in place of each `@`, and the level in place of each `LEVEL`.
    fn text(&self, level: TraceLevel, template: &Value) -> String {
        let template = template.to_string().replace("LEVEL", level.as_str());
        template.chars().map(|c| if c == '@' { self.marker(level) } else { c.into() }).collect()
    }

    fn value(&self, level: TraceLevel, template: &Value) -> Json<'static> {
        Json::parse(self.text(level, template).as_bytes(), 16).unwrap().into_owned()
    }

    fn options(&self) -> StartOptions {
        let query = self.value(TraceLevel::default(), &json!({"@": "@"}));
        StartOptions { agent_id: Some(AGENT.into()), query: Some(query), ..StartOptions::default() }
    }

    fn record(&self, steps: &[Step]) -> String {
        self.store.record_trace(&self.options(), "test", steps).unwrap().to_string()
    }

    /// What cannot be given a level, and so is workspace-safe.
    fn unmarkable(&self) -> Vec<String> {
        let (store, marker) = (self.store, || self.marker(TraceLevel::default()));
        let plain = Step::parse(br#"{"type": "Thought", "content": "plain"}"#, store.limits()).unwrap();
        let target = self.record(std::slice::from_ref(&plain));
        let erased = store.record_trace(&StartOptions::default(), "test", &[plain]).unwrap().to_string();
        store.erase(&erased, &marker().into()).unwrap();
        store.link_traces(&erased, &target, "cites").unwrap();
        store.rotate_key().unwrap();
        for query in [Query::Symbol(marker()), Query::Agent(marker()), Query::Competency(marker())] {
            store.query(&query, Some(AGENT)).unwrap();
        }
        vec![target, erased]
    }

    fn at(&self, level: TraceLevel, target: &str) -> Vec<String> {
        let (store, limits) = (self.store, self.store.limits());
        let marked = || self.value(level, &json!({"@": "@", "traceLevel": "LEVEL"}));
        let run = self.record(&self.steps(level, target));
        let challenge = store.challenge(&run, marked(), Some(0), &self.options()).unwrap();
        let mut ids = vec![
            challenge,
            store.rebut(&challenge.to_string(), marked(), &self.options()).unwrap(),
            store.compose(std::slice::from_ref(&run), marked(), &self.options()).unwrap(),
            store.record_anomaly(&self.marker(level), marked(), Vec::new(), &self.options()).unwrap(),
        ];
        let chat = chat::parse(self.text(level, &chat_template()).as_bytes(), limits).unwrap();
        ids.push(store.record_chat(&chat, &self.options()).unwrap());
        for severity in [Severity::Nudge, Severity::Halt] {
            let (summary, suggestion) = (self.marker(level), Some(self.marker(level)));
            let critique = Critique { severity, summary, suggestion, tokens_used: None };
            ids.push(store.critique(&run, 0, &critique, &self.options(), None).unwrap());
        }
        // A narration may quote a step that is no call, or be marked itself.
        let thought = self.text(level, &json!({"type": "Thought", "content": "@", "traceLevel": "LEVEL"}));
        let thoughtful = self.record(&[Step::parse(thought.as_bytes(), limits).unwrap()]);
        for (judged, marking) in [(&*run, None), (&*thoughtful, None), (target, Some("LEVEL"))] {
            let clause = json!({"primitive": "CALLED", "tool": "@", "args": {"@": "@"}});
            let claim = json!({"claim_id": "@", "raw": "@", "clause": clause, "traceLevel": marking});
            let claims = Claim::parse_all(&self.text(level, &claim), limits).unwrap();
            ids.extend(store.verify_narration(judged, &claims, &self.options()).unwrap().attestation);
        }
        [run, thoughtful].into_iter().chain(ids.iter().map(ToString::to_string)).collect()
    }

    /// One of each type, with every field that it can have.
    fn steps(&self, level: TraceLevel, target: &str) -> Vec<Step> {
        let flow = json!({"site": "@", "branchTaken": "@", "sidechainId": "@", "arg": "@", "@": "@"});
        let steps = [
            json!({"type": "Message", "role": "@", "content": "@"}),
            json!({"type": "ToolCall", "tool": "@", "args": {"@": ["@"]}, "call_id": "@", "arg": "@"}),
            json!({"type": "ToolResult", "tool": "@", "result": {"@": "@"}, "call_id": "@"}),
            json!({"type": "Thought", "content": "@", "role": "@"}),
            json!({"type": "Retrieve", "source": "@", "symbol": "@", "result": "@"}),
            json!({"type": "Verify", "target": "@", "method": "@", "valid": false, "error": "@"}),
            json!({"type": "ApplyRule", "rule_id": "@", "premises": ["@"], "conclusion": "@"}),
            json!({"type": "CheckAuthorization", "principal": "@", "action": "@", "resource": "@",
                "allowed": true, "reason": "@"}),
            json!({"type": "Challenge", "target_trace_id": target, "counter_evidence": "@", "summary": "@"}),
            json!({"type": "Rebuttal", "challenge_trace_id": target, "response": "@"}),
            json!({"type": "Compose", "sub_trace_ids": [target], "composition_rule": "@"}),
            json!({"type": "ReasoningEvent", "eventType": "@", "controlFlow": flow, "summary": "@",
                "id": "urn:srcos:reasoning-event:@", "runRef": "urn:srcos:reasoning-run:@", "specVersion": "@"}),
            json!({"type": "own.type", "content": "@"}),
            json!({"type": "Conclude", "conclusion": "@", "confidence": 0.5}),
        ];
        let marked = steps.into_iter().zip(["traceLevel", "trace_level"].into_iter().cycle());
        let step = |(mut step, key): (Value, &str)| {
            (step[key], step["symbols"], step["@"]) = (json!("LEVEL"), json!(["@"]), json!("@"));
            Step::parse(self.text(level, &step).as_bytes(), self.store.limits()).unwrap()
        };
        marked.map(step).collect()
    }
}

/// A marking in each place where a chat can have one.
fn chat_template() -> Value {
    let function = json!({"name": "@", "arguments": "{\"@\": \"@\"}"});
    json!([
        {"role": "@", "content": "@", "name": "@", "@": "@", "traceLevel": "LEVEL"},
        {"role": "user", "content": [{"type": "text", "text": "@", "trace_level": "LEVEL"}]},
        {"role": "assistant", "content": "@", "reasoning_content": "@", "trace_level": "LEVEL",
            "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "@"},
        {"role": "assistant", "tool_calls": [{"id": "2", "function": function, "traceLevel": "LEVEL"}]},
        {"role": "tool", "tool_call_id": "2", "content": "open to all", "traceLevel": "public-safe"},
        {"role": "assistant", "function_call": {"name": "@", "arguments": "@", "traceLevel": "LEVEL"}},
        {"role": "function", "name": "@", "content": "@", "traceLevel": "LEVEL"},
    ])
}
