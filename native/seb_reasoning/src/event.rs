//! Events: a record as subscribers see it.

use std::borrow::Cow;
use std::fmt;

use crate::json::{Json, Object};
use crate::leaf::Fields;
use crate::record::{Entry, Record, Source};
use crate::step::TraceLevel;
use crate::step_event::{Outbound, StepEvent};
use crate::word::words;
use crate::{Body, Error, Result, Timestamp};

words! {
    /// What an event is about.
    pub enum EventType in "snake_case" {
        /// A trace was opened.
        TraceStart,
        /// A step was recorded.
        Step,
        /// A trace was sealed.
        TraceComplete,
        /// A sealed trace challenges or rebuts another.
        Challenge,
        /// A sealed trace composes others.
        Composition,
        /// An agent searched.
        Query,
        /// What it found.
        Response,
        /// An open trace took a parent.
        Parent,
        /// The log changed its key.
        Key,
        /// The bodies of a trace or a query were erased.
        Erasure,
        /// A trace from another log is being imported.
        ImportStart,
        /// One of its steps.
        ImportStep,
        /// It was imported.
        Import,
        /// Two traces were linked.
        Link,
        /// The kernel's checks or a mirror moved on.
        State,
        /// Retention drops old bodies.
        Expiry,
        /// A sealed trace, as a subscription in summary mode gives it.
        Summary,
    }
}

impl EventType {
    /// Its number on the bus.
    pub fn code(self) -> u32 {
        match self {
            Self::TraceStart => 0x0300,
            Self::Step => 0x0301,
            Self::TraceComplete | Self::Summary => 0x0302,
            Self::Challenge => 0x0303,
            Self::Composition => 0x0304,
            Self::Query => 0x0305,
            Self::Response => 0x0306,
            Self::Link => 0x0310,
            Self::Key => 0x0311,
            Self::Erasure => 0x0312,
            Self::Import => 0x0313,
            Self::Parent => 0x0314,
            Self::ImportStart => 0x0315,
            Self::ImportStep => 0x0316,
            Self::State => 0x0317,
            Self::Expiry => 0x0318,
        }
    }
}

/// A part of the stream of events.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Partition<'a> {
    /// `reasoning/*`: every event, once.
    All,
    /// `reasoning/challenges`.
    Challenges,
    /// `reasoning/compositions`.
    Compositions,
    /// `reasoning/queries`: steps, queries and responses.
    Queries,
    /// `reasoning/{agent_id}`: the agent's traces starting and being sealed, and their steps.
    Agent(Cow<'a, str>),
}

impl Partition<'static> {
    /// Reads a partition's name.
    pub fn parse(name: &str) -> Result<Self> {
        match name.strip_prefix("reasoning/") {
            Some("*") => Ok(Self::All),
            Some("challenges") => Ok(Self::Challenges),
            Some("compositions") => Ok(Self::Compositions),
            Some("queries") => Ok(Self::Queries),
            Some(agent_id) if !agent_id.is_empty() => Ok(Self::Agent(agent_id.to_owned().into())),
            _ => Err(Error::argument(
                "the partition",
                "must be reasoning/ followed by an agent id, challenges, compositions, queries or *",
            )),
        }
    }
}

impl Partition<'_> {
    /// As it is subscribed to.
    pub fn name(&self) -> Cow<'static, str> {
        match self {
            Self::All => "reasoning/*".into(),
            Self::Challenges => "reasoning/challenges".into(),
            Self::Compositions => "reasoning/compositions".into(),
            Self::Queries => "reasoning/queries".into(),
            Self::Agent(agent_id) => ["reasoning/", agent_id].concat().into(),
        }
    }
}

impl fmt::Display for Partition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

/// An event as a subscriber gets it.
#[derive(Debug, Clone, PartialEq)]
pub struct Event<'a> {
    /// Its place in the log, from 0.
    pub offset: u64,
    /// What it is about.
    pub event_type: EventType,
    /// The name of its partition.
    pub partition: Cow<'a, str>,
    /// When it was recorded.
    pub timestamp: Timestamp,
    /// The log it comes from.
    pub origin: Cow<'a, str>,
    /// The fields of its type. A body that is withheld or erased is null.
    pub payload: Json<'a>,
}

impl<'a> Event<'a> {
    /// The event as one JSON object.
    pub fn into_json(self) -> Json<'a> {
        Json::object([
            ("code", self.event_type.code().into()),
            ("offset", self.offset.into()),
            ("origin", Json::String(self.origin)),
            ("partition", Json::String(self.partition)),
            ("payload", self.payload),
            ("timestamp", self.timestamp.into()),
            ("type", self.event_type.into()),
        ])
    }

    /// Undoes [`into_json`](Self::into_json).
    pub fn from_json(json: Json<'a>) -> Result<Self> {
        check_event(&json)?;
        let Json::Object(mut fields) = json else {
            return Err(Error::argument("the event", "must be an object"));
        };
        let (offset, payload) = (fields.get("offset").and_then(Json::as_integer), fields.remove("payload"));
        let mut text = |key| match fields.remove(key) {
            Some(Json::String(text)) => text,
            _ => Cow::default(),
        };
        Ok(Self {
            offset: offset.unwrap_or_default(),
            event_type: crate::parse_word("the event's type", &text("type"))?,
            partition: text("partition"),
            timestamp: Timestamp::parse("the event's timestamp", &text("timestamp"))?,
            origin: text("origin"),
            payload: payload.unwrap_or_default(),
        })
    }

    /// Keeps only what is public.
    pub(crate) fn withhold(&mut self) {
        match &mut self.payload {
            Json::Object(fields) => fields.withhold_all_but(|key| self.event_type.is_public_field(key)),
            other => *other = Json::Null,
        }
    }

    /// The same event, borrowing nothing.
    pub fn into_owned(self) -> Event<'static> {
        Event {
            offset: self.offset,
            event_type: self.event_type,
            partition: self.partition.into_owned().into(),
            timestamp: self.timestamp,
            origin: self.origin.into_owned().into(),
            payload: self.payload.into_owned(),
        }
    }
}

/// Checks that a value has the form that [`Event::into_json`] gives.
pub fn check_event(event: &Json) -> Result<()> {
    let require = |field: &str, wanted: &str, holds: fn(&Json) -> bool| match event.get(field) {
        Some(value) if holds(value) => Ok(()),
        _ => Err(Error::argument("the event", format!("must have {wanted} under {field}"))),
    };
    require("offset", "a whole number", |value| value.as_integer::<u64>().is_some())?;
    require("code", "a whole number", |value| value.as_integer::<u32>().is_some())?;
    require("type", "a known type", |value| {
        value.as_str().is_some_and(|name| name.parse::<EventType>().is_ok())
    })?;
    require("partition", "text", |value| value.as_str().is_some())?;
    require("timestamp", "text", |value| value.as_str().is_some())?;
    require("payload", "an object", |value| matches!(value, Json::Object(_)))
}

impl Record {
    pub fn event_type(&self) -> EventType {
        match self.entry {
            Entry::Start(_) => EventType::TraceStart,
            Entry::Step(_) => EventType::Step,
            Entry::Complete { .. } => EventType::TraceComplete,
            Entry::Challenge { .. } => EventType::Challenge,
            Entry::Composition { .. } => EventType::Composition,
            Entry::Query { .. } => EventType::Query,
            Entry::Response { .. } => EventType::Response,
            Entry::Parent { .. } => EventType::Parent,
            Entry::Key(_) => EventType::Key,
            Entry::Erasure { .. } => EventType::Erasure,
            Entry::ImportStart { .. } => EventType::ImportStart,
            Entry::ImportStep(_) => EventType::ImportStep,
            Entry::Import { .. } => EventType::Import,
            Entry::Link(_) => EventType::Link,
            Entry::State(_) => EventType::State,
            Entry::Expiry { .. } => EventType::Expiry,
        }
    }

    pub fn partition(&self) -> Partition<'_> {
        match (self.event_type(), self.run()) {
            (EventType::TraceStart | EventType::TraceComplete, Some((_, agent_id))) => {
                Partition::Agent(agent_id.into())
            }
            (EventType::Step | EventType::Query | EventType::Response, _) => Partition::Queries,
            (EventType::Challenge, _) => Partition::Challenges,
            (EventType::Composition, _) => Partition::Compositions,
            _ => Partition::All,
        }
    }

    /// The event: the leaf's fields, and the bodies up to `limit`. `fetch` reads an earlier record.
    pub fn event<'a>(
        &'a self,
        log_origin: &'a str,
        limit: TraceLevel,
        fetch: impl FnOnce(u64) -> Result<Record>,
    ) -> Result<Event<'a>> {
        if let Some(step) = self.step_event(log_origin, limit) {
            return Ok(Outbound::Step(step).into_event());
        }
        let (body, mut level) = (self.body_within(limit), self.level());
        let value = || Body::value_or_null(body);
        let quoted = |source: &Option<Source>, key| -> Result<Json<'static>> {
            let step = source.map(|source| fetch(source.offset)).transpose()?;
            level = step.as_ref().map_or(level, Record::level);
            let fields =
                step.as_ref().and_then(|step| step.body_within(limit)).map(Body::value).transpose()?;
            // A critique has its text under `summary`.
            Ok(fields
                .and_then(|fields| fields.get(key).or(fields.get("summary")).cloned())
                .unwrap_or_default()
                .into_owned())
        };
        let salt = ("salt", body.map(Body::salt).into());
        let mut fields = self.leaf_fields();
        match &self.entry {
            Entry::Start(start) => {
                fields.extend([("agent", (&start.run.agent_id).into()), ("query", value()?), salt])
            }
            Entry::ImportStep(_) => fields.extend([salt, ("step_json", body.map(Body::json).into())]),
            Entry::Challenge { parent, source, .. } => {
                let key =
                    if parent.kind == crate::ParentKind::Rebuts { "response" } else { "counter_evidence" };
                fields.push(("counter_evidence", quoted(source, key)?));
            }
            Entry::Composition { source, .. } => fields.push(("rule", quoted(source, "composition_rule")?)),
            Entry::Query { .. } => fields.extend([("query_data", value()?), salt]),
            Entry::Response { .. } => {
                fields.extend([("responding_agent", log_origin.into()), ("results", value()?), salt]);
            }
            Entry::Erasure { .. } => fields.extend([("reason", value()?), salt]),
            Entry::ImportStart { .. } => fields.extend([("query", value()?), salt]),
            _ => {}
        }
        let mut event = self.envelope(self.event_type(), log_origin, fields);
        if level > limit {
            event.withhold();
        }
        Ok(event)
    }

    /// The event, if this is a step of this log.
    pub fn step_event<'a>(&'a self, origin: &'a str, limit: TraceLevel) -> Option<StepEvent<'a>> {
        let Entry::Step(step) = &self.entry else { return None };
        Some(StepEvent {
            offset: self.offset,
            timestamp: self.time,
            origin,
            step,
            body: self.body_within(limit),
        })
    }

    /// The summary of the trace that this record seals.
    pub fn summary<'a>(&'a self, log_origin: &'a str) -> Option<Event<'a>> {
        let header = &self.seal()?.header;
        let mut fields = self.leaf_fields();
        fields.extend([
            ("competency", (&header.competency).into()),
            ("created_at", header.created_at.into()),
            ("parents", Json::array(&header.parents)),
            ("sequence_no", header.sequence_no.into()),
        ]);
        let mut event = self.envelope(EventType::Summary, log_origin, fields);
        // It goes to readers of every level.
        event.withhold();
        Some(event)
    }

    fn envelope<'a>(&'a self, event_type: EventType, log_origin: &'a str, fields: Fields<'a>) -> Event<'a> {
        let origin = self.origin(log_origin);
        let mut payload = Object::of(fields);
        payload.insert("origin", origin);
        Event {
            offset: self.offset,
            event_type,
            partition: self.partition().name(),
            timestamp: self.time,
            origin: origin.into(),
            payload: payload.into(),
        }
    }

    pub fn origin<'a>(&'a self, log_origin: &'a str) -> &'a str {
        match &self.entry {
            Entry::Challenge { by, .. } | Entry::Composition { by, .. } | Entry::ImportStart { by, .. } => {
                by.origin.as_deref().unwrap_or(log_origin)
            }
            Entry::ImportStep(step) => step.by.origin.as_deref().unwrap_or(log_origin),
            Entry::Import { seal, .. } => &seal.header.origin,
            _ => log_origin,
        }
    }
}
