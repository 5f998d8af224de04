//! Steps: one unit of reasoning, validated, canonicalised and hashed.

mod flow_event;
mod outline;
mod schema;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use flow_event::FlowEvent;

use crate::error::{Path, Quoted};
use crate::hash::Digest;
use crate::json::{Json, Object, read_as_text};
use crate::trace::ParentKind;
use crate::word::words;
use crate::{Body, Error, Limits, Result};

words! {
    /// Who may see a body, from the most open to the most closed.
    #[derive(Default, Serialize, Deserialize)]
    #[allow(missing_docs, reason = "the names say it")]
    pub enum TraceLevel in "kebab-case" {
        PublicSafe,
        #[default]
        WorkspaceSafe,
        OperatorPrivate,
        Restricted,
    }
}

impl TraceLevel {
    /// The keys that a level is given under.
    pub(crate) const KEYS: [&str; 2] = ["traceLevel", "trace_level"];

    fn marked(text: &str) -> Option<Self> {
        text.replace('_', "-").parse().ok()
    }

    /// The level that a value names, as text or as an Erlang string.
    pub(crate) fn named_by(value: &Json) -> Option<Self> {
        match value {
            Json::String(text) => Self::marked(text),
            Json::Array(_) => {
                let mut text = value.clone();
                read_as_text(&mut text, true);
                text.as_str().and_then(Self::marked)
            }
            _ => None,
        }
    }

    /// The level that a user's value is marked with, if it is an object.
    pub(crate) fn marked_on(value: &Json) -> Option<Self> {
        Self::KEYS.iter().filter_map(|key| Self::named_by(value.get(key)?)).max()
    }
}

/// The type of a step. The order of the variants is part of the disk format.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "docs/steps.md lists each type's fields")]
pub enum StepType {
    /// A name with a dot, such as `arcpx.mirror.critique.v1`.
    Extension(Arc<str>),
    Retrieve,
    Verify,
    ApplyRule,
    CheckAuthorization,
    Challenge,
    Rebuttal,
    Conclude,
    Compose,
    Thought,
    Message,
    ToolCall,
    ToolResult,
    ReasoningEvent,
}

impl StepType {
    /// Reads `ToolCall`, `tool_call` or a name with a dot. The error names `argument`.
    pub fn parse(argument: &str, name: &str) -> Result<Self> {
        Self::named(name).map_err(|problem| Error::argument(argument, problem))
    }

    fn named(name: &str) -> Result<Self, String> {
        match schema::TYPES.iter().find(|known| known.name == name || known.snake_case == name) {
            Some(known) => Ok(known.step_type.clone()),
            None if name.contains('.') => Ok(Self::Extension(name.into())),
            None => {
                let names: Vec<_> = schema::TYPES.iter().map(|known| known.name).collect();
                Err(format!("must be one of {} or a name with a dot, not {}", names.join(", "), Quoted(name)))
            }
        }
    }

    /// The name as it is stored.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Extension(name) => name,
            _ => schema::of(self).map_or("", |known| known.name),
        }
    }
}

/// How a value reached us.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// As JSON, where a list of numbers is just that.
    Json,
    /// As an Erlang term, where a list of code points in a text field is text.
    Erlang,
}

/// A step that is ready to record. Making one does all the work that grows with its size,
/// on the caller's thread.
#[derive(Debug, Clone)]
pub struct Step {
    pub(crate) step_type: StepType,
    pub(crate) level: TraceLevel,
    pub(crate) symbols: Vec<String>,
    /// The parents that this step gives its trace, under the names it uses for them.
    pub(crate) targets: Vec<(ParentKind, String)>,
    pub(crate) target_step: Option<u32>,
    pub(crate) confidence: Option<f64>,
    /// Whether it seals a trace that was opened implicitly.
    pub(crate) concludes: bool,
    pub(crate) body: Body,
    pub(crate) hash: Digest,
}

impl Step {
    /// Reads a step from JSON text.
    pub fn parse(text: &[u8], limits: &Limits) -> Result<Self> {
        // Escapes and indentation make text longer than its canonical form, but not without bound.
        if text.len() > limits.max_step_bytes.saturating_mul(6).min(Limits::MAX_CALL_BYTES) {
            return Err(Error::TooLarge { what: "the step", limit: limits.max_step_bytes });
        }
        Self::new(Json::parse(text, limits.max_depth)?, Notation::Json, limits)
    }

    /// Validates a value as a step.
    pub fn new(value: Json, notation: Notation, limits: &Limits) -> Result<Self> {
        let Json::Object(mut fields) = value else {
            return Err(invalid(format!("must be an object with a type, not {}", value.describe())));
        };
        let step_type = schema::conform(&mut fields, notation)?;
        limits.check_id("the step's type", step_type.as_str())?;
        let text = |key| fields.get(key).and_then(Json::as_str);
        // A marking in snake case is honoured too: ignoring one would disclose the step.
        let marking = text("traceLevel").or_else(|| text("trace_level"));
        let level = marking.and_then(TraceLevel::marked).unwrap_or_default();
        let concludes = match step_type {
            StepType::Conclude => true,
            StepType::ReasoningEvent => text("eventType") == Some(FlowEvent::Completed.as_str()),
            _ => false,
        };
        // Leaves cannot be withheld, so the confidence of a private conclusion stays in its body.
        let confidence = (step_type == StepType::Conclude && level <= TraceLevel::default())
            .then(|| fields.get("confidence")?.as_f64())
            .flatten();
        let target_step = (step_type == StepType::Challenge)
            .then(|| fields.get("target_step_index")?.as_integer())
            .flatten();
        let (symbols, targets) = (schema::symbols(&step_type, &fields), targets(&step_type, &fields));
        if targets.len() > Limits::MAX_PARENTS {
            return Err(Error::TooMany { what: "parents", limit: Limits::MAX_PARENTS });
        }
        let body = Body::new("the step", &fields.into(), limits)?;
        Ok(Self {
            step_type,
            level,
            symbols,
            targets,
            target_step,
            confidence,
            concludes,
            hash: body.hash(),
            body,
        })
    }

    /// A Challenge step.
    pub fn challenge(target: &str, evidence: Json, step_index: Option<u32>, limits: &Limits) -> Result<Self> {
        let fields = [("type", "Challenge".into()), ("target_trace_id", target.into())];
        let index = step_index.map(|index| ("target_step_index", index.into()));
        Self::around(Object::of(fields.into_iter().chain(index)), "counter_evidence", evidence, limits)
    }

    /// A Rebuttal step.
    pub fn rebuttal(challenge_id: &str, response: Json, limits: &Limits) -> Result<Self> {
        let fields = [("type", "Rebuttal".into()), ("challenge_trace_id", challenge_id.into())];
        Self::around(Object::of(fields), "response", response, limits)
    }

    /// A Compose step.
    pub fn composition(ids: &[String], rule: Json, limits: &Limits) -> Result<Self> {
        let fields = [("type", "Compose".into()), ("sub_trace_ids", Json::array(ids))];
        Self::around(Object::of(fields), "composition_rule", rule, limits)
    }

    /// Something wrong that a policy engine noticed. Its kind is a symbol.
    pub fn anomaly(kind: &str, details: Json, limits: &Limits) -> Result<Self> {
        let fields = [
            ("type", "seb.policy.anomaly.v1".into()),
            ("kind", kind.into()),
            ("symbols", Json::array([kind])),
        ];
        Self::around(Object::of(fields), "details", details, limits)
    }

    /// A step of `fields` and one value of a user's. If that is marked as private, so is the step.
    fn around<'a>(mut fields: Object<'a>, key: &'a str, value: Json<'a>, limits: &Limits) -> Result<Self> {
        if let Some(level) = TraceLevel::marked_on(&value).filter(|level| *level > TraceLevel::default()) {
            fields.insert("traceLevel", level);
        }
        fields.insert(key, value);
        Self::new(fields.into(), Notation::Json, limits)
    }

    /// Its type.
    pub fn step_type(&self) -> &StepType {
        &self.step_type
    }

    /// Its canonical JSON and salt.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The symbols that `find` will know its trace by: sorted, each once.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }
}

fn targets(step_type: &StepType, fields: &Object) -> Vec<(ParentKind, String)> {
    let (kind, key) = match step_type {
        StepType::Challenge => (ParentKind::Challenges, "target_trace_id"),
        StepType::Rebuttal => (ParentKind::Rebuts, "challenge_trace_id"),
        StepType::Compose => (ParentKind::Composes, "sub_trace_ids"),
        _ => return Vec::new(),
    };
    schema::texts(fields.get(key)).map(|id| (kind, id.to_owned())).collect()
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::InvalidStep { problem: problem.into(), path: Path::default() }
}
