//! Critiques: a judgement of one step, recorded as a trace of its own.

use crate::hash::Digest;
use crate::json::{Json, Object};
use crate::step::{Notation, Step, StepType, TraceLevel};
use crate::trace::ParentKind;
use crate::word::{parse_word, words};
use crate::{Error, Limits, Result};

/// The type of a critique's step.
pub const STEP_TYPE: &str = "arcpx.mirror.critique.v1";

words! {
    /// How serious a critique is, from least to most.
    pub enum Severity in "snake_case" {
        /// A remark. It comments on the trace.
        Nudge,
        /// It challenges the trace.
        Warn,
        /// It challenges the trace, and advises its agent to stop.
        Halt,
    }
}

impl Severity {
    /// How a critique's trace relates to the one it judges.
    pub fn parent_kind(self) -> ParentKind {
        if self == Self::Nudge { ParentKind::Comments } else { ParentKind::Challenges }
    }
}

/// What a critic says of a step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Critique {
    /// How serious it is.
    pub severity: Severity,
    /// What is wrong.
    pub summary: String,
    /// What to do instead.
    pub suggestion: Option<String>,
    /// What the judgement cost.
    pub tokens_used: Option<u64>,
}

/// The step that a critique judges.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JudgedStep {
    /// Its trace's log.
    pub origin: String,
    /// Its trace's run id there.
    pub run_id: String,
    /// Its place in the trace.
    pub index: u32,
    /// Its hash.
    pub step_hash: Digest,
    /// Its level, which a critique shares, since it may quote the step.
    pub level: TraceLevel,
}

/// A critique as it is read back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordedCritique {
    /// What it says.
    pub critique: Critique,
    /// The step it judges.
    pub step_index: u32,
    /// The agent that made it.
    pub mirror: String,
    /// Its own trace.
    pub trace_id: Digest,
    /// Its level.
    pub level: TraceLevel,
}

impl Critique {
    /// Reads an object with `severity`, `summary`, and perhaps `suggestion` and `tokens_used`.
    pub fn from_json(json: &Json, notation: Notation) -> Result<Self> {
        if !matches!(json, Json::Object(_)) {
            return Err(Error::argument("the critique", format!("must be a map, not {}", json.describe())));
        }
        let field = |key| json.get(key).filter(|value| **value != Json::Null);
        let text = |key| {
            let Some(mut value) = field(key).cloned() else { return Ok(None) };
            if notation == Notation::Erlang {
                crate::json::read_as_text(&mut value, true);
            }
            value
                .as_str()
                .map(|text| Some(text.to_owned()))
                .ok_or_else(|| Error::argument(key, format!("must be text, not {}", value.describe())))
        };
        let required = |key| text(key)?.ok_or_else(|| Error::argument(key, "is missing from the critique"));
        let tokens = |tokens: &Json| {
            tokens
                .as_integer()
                .ok_or_else(|| Error::argument("tokens_used", "must be a whole number, from 0"))
        };
        Ok(Self {
            severity: parse_word("severity", &required("severity")?)?,
            summary: required("summary")?,
            suggestion: text("suggestion")?,
            tokens_used: field("tokens_used").map(tokens).transpose()?,
        })
    }

    fn fields(&self) -> Object<'_> {
        Object::of([
            ("severity", self.severity.into()),
            ("summary", (&self.summary).into()),
            ("suggestion", self.suggestion.as_ref().into()),
            ("tokens_used", self.tokens_used.into()),
        ])
    }

    /// The step of its trace, which names no parent yet.
    pub(crate) fn step(&self, judged: &JudgedStep, limits: &Limits) -> Result<Step> {
        let mut fields = self.fields();
        fields.insert("type", STEP_TYPE);
        fields.insert("origin", &judged.origin);
        fields.insert("run_id", &judged.run_id);
        fields.insert("step_index", judged.index);
        fields.insert("step_hash", judged.step_hash);
        fields.insert("traceLevel", judged.level.max(TraceLevel::default()));
        Ok(Step { target_step: Some(judged.index), ..Step::new(fields.into(), Notation::Json, limits)? })
    }
}

impl RecordedCritique {
    /// What Erlang's `critiques/1` gives for it.
    pub fn to_json(&self) -> Json<'_> {
        self.to_json_within(TraceLevel::Restricted)
    }

    /// Likewise, but all that it says is null if it is above `level`.
    pub fn to_json_within(&self, level: TraceLevel) -> Json<'_> {
        let mut fields = self.critique.fields();
        fields.insert("step_index", self.step_index);
        fields.insert("mirror", &self.mirror);
        fields.insert("trace_id", self.trace_id);
        if self.level > level {
            fields.withhold_all_but(|key| matches!(key, "mirror" | "step_index" | "trace_id"));
        }
        fields.into()
    }
}

/// Puts the critiques of several mirrors in one order: most severe first, and otherwise as given.
pub fn merge(critiques: &mut [RecordedCritique]) {
    critiques.sort_by_key(|recorded| std::cmp::Reverse(recorded.critique.severity));
}

pub(crate) fn is_critique(step_type: Option<&StepType>) -> bool {
    step_type.is_some_and(|step_type| step_type.as_str() == STEP_TYPE)
}

/// What a critique's step says, and the index and hash of the step it judges.
pub(crate) fn read_step(step: &Json) -> Option<(Critique, u32, Digest)> {
    let step_hash = Digest::parse(step.get("step_hash")?.as_str()?)?;
    Some((Critique::from_json(step, Notation::Json).ok()?, step.get("step_index")?.as_integer()?, step_hash))
}
