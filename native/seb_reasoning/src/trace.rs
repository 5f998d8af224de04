//! Traces: what is hashed into a trace id, and a trace as it is read back.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::hash::{Digest, Hex, sha256};
use crate::json::{Json, Object};
use crate::keys::Signed;
use crate::step::{StepType, TraceLevel};
use crate::word::words;
use crate::{Body, Result, Timestamp};

/// The `version` inside every trace.
pub const TRACE_VERSION: u32 = 1;

words! {
    /// How a trace relates to a parent.
    #[derive(Serialize, Deserialize)]
    pub enum ParentKind in "snake_case" {
        /// It builds on the parent.
        Extends,
        /// It attacks the parent.
        Challenges,
        /// It attacks a challenge.
        Rebuts,
        /// It combines the parent with others.
        Composes,
        /// It remarks on the parent, with no effect on standing.
        Comments,
    }
}

impl ParentKind {
    /// Whether a completed trace with such a parent attacks it.
    pub fn attacks(self) -> bool {
        matches!(self, Self::Challenges | Self::Rebuts)
    }

    /// Whether a trace falls with such a parent.
    pub fn rests_on(self) -> bool {
        matches!(self, Self::Extends | Self::Composes)
    }
}

words! {
    /// How a trace ended.
    #[derive(Serialize, Deserialize)]
    pub enum Status in "snake_case" {
        /// Its agent finished it.
        Completed,
        /// Its owner died, or it was idle too long.
        Abandoned,
    }
}

/// An edge from a trace to an earlier one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Parent {
    /// The relation.
    pub kind: ParentKind,
    /// The earlier trace.
    pub target: Target,
}

/// The trace that a [`Parent`] points at.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// A sealed trace, by its id.
    Sealed(Digest),
    /// A trace that was still open.
    Open {
        /// Its log.
        origin: String,
        /// Its run id there.
        run_id: String,
        /// The index and hash of the step meant; none if it had no step yet.
        step: Option<(u32, Digest)>,
    },
}

impl Target {
    /// The trace id, or the run id of a trace that was open.
    pub fn id(&self) -> String {
        match self {
            Self::Sealed(trace_id) => trace_id.to_string(),
            Self::Open { run_id, .. } => run_id.clone(),
        }
    }
}

impl<'a> From<&'a Parent> for Json<'a> {
    fn from(parent: &'a Parent) -> Self {
        match &parent.target {
            Target::Sealed(trace_id) => {
                Json::object([("kind", parent.kind.into()), ("trace_id", (*trace_id).into())])
            }
            Target::Open { origin, run_id, step } => Json::object([
                ("kind", parent.kind.into()),
                ("origin", origin.into()),
                ("run_id", run_id.into()),
                ("step_hash", step.map(|(_, hash)| hash).into()),
                ("step_index", step.map(|(index, _)| index).into()),
            ]),
        }
    }
}

/// Everything that a trace id is the hash of. The order of the fields is part of the disk format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The log it was recorded in.
    pub origin: String,
    /// Its name from the start.
    pub run_id: String,
    /// Who reasoned.
    pub agent_id: String,
    /// What kind of work it was.
    pub competency: String,
    /// Its place among the agent's traces in that log, from 1, in the order of sealing.
    pub sequence_no: u64,
    /// When it was started.
    pub created_at: Timestamp,
    /// From start to seal.
    pub duration_ms: u64,
    /// How it ended.
    pub status: Status,
    /// The salted hash of its query, if it has one.
    pub query_hash: Option<Digest>,
    /// How many steps it has.
    pub step_count: u32,
    /// See [`StepsHasher`].
    pub steps_hash: Digest,
    /// The traces it refers to.
    pub parents: Vec<Parent>,
}

impl Header {
    /// The fields, as they are hashed.
    pub fn to_json(&self) -> Object<'_> {
        Object::of([
            ("agent_id", (&self.agent_id).into()),
            ("competency", (&self.competency).into()),
            ("created_at", self.created_at.into()),
            ("duration_ms", self.duration_ms.into()),
            ("origin", (&self.origin).into()),
            ("parents", Json::array(&self.parents)),
            ("query_hash", self.query_hash.into()),
            ("run_id", (&self.run_id).into()),
            ("sequence_no", self.sequence_no.into()),
            ("status", self.status.into()),
            ("step_count", self.step_count.into()),
            ("steps_hash", self.steps_hash.into()),
            ("version", TRACE_VERSION.into()),
        ])
    }

    /// The content address: SHA-256 of the canonical fields.
    pub fn trace_id(&self) -> Digest {
        sha256(Json::from(self.to_json()).canonical())
    }
}

/// SHA-256 of the canonical list of each step's index, hash and time, kept running so that
/// sealing costs the same for any number of steps.
#[derive(Debug, Clone, Default)]
pub struct StepsHasher {
    state: Sha256,
    count: u32,
}

impl StepsHasher {
    /// Adds the next step.
    pub fn push(&mut self, timestamp: Timestamp, step_hash: Digest) {
        self.state.update(if self.count == 0 { r#"[{"index":"# } else { r#",{"index":"# });
        self.state.update(itoa::Buffer::new().format(self.count));
        self.state.update(r#","step_hash":""#);
        self.state.update(const_hex::Buffer::<32>::new().format(&step_hash.0));
        self.state.update(r#"","timestamp":""#);
        timestamp.with_text(|text| self.state.update(text));
        self.state.update(r#""}"#);
        self.count += 1;
    }

    /// How many steps were added.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The `steps_hash` of the steps so far.
    pub fn finish(&self) -> Digest {
        Hex(self.state.clone().chain_update(if self.count == 0 { "[]" } else { "]" }).finalize().into())
    }
}

/// A sealed header with its id and signature.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    /// The hash of the header.
    pub trace_id: Digest,
    /// What was sealed.
    pub header: Header,
    /// Over the trace id.
    pub signature: Signed,
}

/// A step as it is read back.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordedStep {
    /// When it was recorded.
    pub timestamp: Timestamp,
    /// The salted hash of its body.
    pub step_hash: Digest,
    /// Its type; unknown only if it was imported with no body that this release can read.
    pub step_type: Option<StepType>,
    /// Its level.
    pub level: TraceLevel,
    /// Its symbols; none if it is withheld or erased.
    pub symbols: Vec<String>,
    /// The step itself; none if it is withheld or erased.
    pub body: Option<Body>,
}

impl RecordedStep {
    /// The step itself; null if it is withheld or erased.
    pub fn value(&self) -> Result<Json<'_>> {
        Body::value_or_null(self.body.as_ref())
    }

    /// Keeps only what is public, if it is above `limit`.
    pub(crate) fn withhold_above(&mut self, limit: TraceLevel) {
        if self.level > limit {
            *self = Self {
                timestamp: self.timestamp,
                step_hash: self.step_hash,
                step_type: self.step_type.take(),
                level: self.level,
                symbols: Vec::new(),
                body: None,
            };
        }
    }
}

/// A trace as it is read back, open or sealed.
#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    /// The log it was recorded in.
    pub origin: String,
    /// Its name from the start.
    pub run_id: String,
    /// Who reasoned.
    pub agent_id: String,
    /// What kind of work it is.
    pub competency: String,
    /// When it was started.
    pub created_at: Timestamp,
    /// The question it answers; none if it has none, or that is withheld or erased.
    pub query: Option<Body>,
    /// The traces it refers to.
    pub parents: Vec<Parent>,
    /// Its steps, by index.
    pub steps: Vec<RecordedStep>,
    /// None while it is open.
    pub seal: Option<Seal>,
}

impl Trace {
    pub(crate) fn sealed(seal: Seal, query: Option<Body>, steps: Vec<RecordedStep>) -> Self {
        let Header { origin, run_id, agent_id, competency, created_at, parents, .. } = seal.header.clone();
        Self { origin, run_id, agent_id, competency, created_at, query, parents, steps, seal: Some(seal) }
    }

    /// The trace id, or the run id while it is open.
    pub fn id(&self) -> String {
        self.seal.as_ref().map_or_else(|| self.run_id.clone(), |seal| seal.trace_id.to_string())
    }

    /// `open`, or how it ended.
    pub fn status_word(&self) -> &'static str {
        self.seal.as_ref().map_or("open", |seal| seal.header.status.as_str())
    }

    /// Drops the bodies and symbols above `level`.
    pub fn withhold_above(&mut self, level: TraceLevel) {
        // Every field is named, so that a new one must be declared public here or be withheld.
        let Self {
            origin: _,
            run_id: _,
            agent_id: _,
            competency: _,
            created_at: _,
            parents: _,
            seal: _,
            query,
            steps,
        } = self;
        query.take_if(|_| TraceLevel::default() > level);
        steps.iter_mut().for_each(|step| step.withhold_above(level));
    }

    /// The symbols of its steps: sorted, each once.
    pub fn symbols(&self) -> Vec<&str> {
        let mut symbols: Vec<_> =
            self.steps.iter().flat_map(|step| &step.symbols).map(String::as_str).collect();
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }

    /// What Erlang's `get_trace/1` shows.
    pub fn to_json(&self) -> Result<Json<'_>> {
        let header = self.seal.as_ref().map(|seal| &seal.header);
        Ok(Json::object([
            ("trace_id", self.id().into()),
            ("run_id", (&self.run_id).into()),
            ("origin", (&self.origin).into()),
            ("agent_id", (&self.agent_id).into()),
            ("competency", (&self.competency).into()),
            ("created_at", self.created_at.into()),
            ("status", self.status_word().into()),
            ("sequence_no", header.map(|header| header.sequence_no).into()),
            ("duration_ms", header.map(|header| header.duration_ms).into()),
            ("query", Body::value_or_null(self.query.as_ref())?),
            ("parents", Json::array(&self.parents)),
            ("symbols", Json::array(self.symbols())),
            ("step_count", self.steps.len().into()),
            ("step_times", Json::array(self.steps.iter().map(|step| step.timestamp))),
            ("steps", Json::Array(self.steps.iter().map(RecordedStep::value).collect::<Result<_>>()?)),
        ]))
    }
}
