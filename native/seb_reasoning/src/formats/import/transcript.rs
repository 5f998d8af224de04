//! The steps of one run as an importer makes them. It pairs results with their calls.

use std::collections::HashSet;

use super::importer::Input;
use crate::model::{ATTRIBUTES_TYPE, LOG_ENTRY_TYPE, Marks, Notation, OpenCalls, Step, TraceLevel, Usage};
use crate::value::{Error, Json, Limits, Object, Result};

pub(super) struct Call<'a> {
    pub tool: String,
    pub args: Json<'a>,
    pub id: Option<String>,
}

pub(super) struct Answer<'a> {
    pub result: Json<'a>,
    pub call_id: Option<String>,
    /// If the result itself names it.
    pub tool: Option<String>,
    pub has_failed: bool,
}

/// What the source says about a message, beside the message itself.
#[derive(Default)]
pub(super) struct Facts<'a> {
    /// RFC 3339.
    pub time: Option<String>,
    /// Of a sub-agent's message.
    pub span: Option<Span>,
    /// The ids of those of its calls that start a sub-agent.
    pub spawning_calls: HashSet<String>,
    /// Whether the source says elsewhere that its result is a failure.
    pub has_failed: bool,
    /// These three go onto its first step alone.
    pub model: Option<String>,
    pub usage: Option<Usage>,
    /// What is left of the entry that held it.
    pub entry: Object<'a>,
}

#[derive(Clone)]
pub(super) struct Span {
    pub id: String,
    /// The id of the call that started the sub-agent, if that is in this run.
    pub parent: Option<String>,
}

struct OpenCall {
    tool: String,
    level: TraceLevel,
}

pub(super) struct Transcript {
    pub notation: Notation,
    pub limits: Limits,
    /// Of the message that is being read, if it has one.
    pub level: Option<TraceLevel>,
    steps: Vec<Step>,
    /// In place of `steps`, for a caller that has more to add to them.
    drafts: Option<Vec<Object<'static>>>,
    bytes: usize,
    open_calls: OpenCalls<OpenCall>,
}

impl Transcript {
    pub fn new(input: &Input) -> Self {
        Self { notation: input.notation, drafts: None, ..Self::drafting(input.options.limits) }
    }

    /// One whose steps are not made, but [taken](Self::take_drafts) as objects.
    pub fn drafting(limits: &Limits) -> Self {
        let (notation, limits) = (Notation::Json, *limits);
        Self {
            drafts: Some(Vec::new()),
            notation,
            limits,
            level: None,
            steps: Vec::new(),
            bytes: 0,
            open_calls: OpenCalls::default(),
        }
    }

    pub fn take_drafts(&mut self) -> Vec<Object<'static>> {
        self.drafts.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn into_steps(self) -> Vec<Step> {
        self.steps
    }

    /// The attributes are of the whole log, so they do not take the level of its last entry.
    pub fn end_log(mut self, attributes: Object) -> Result<Vec<Step>> {
        self.level = None;
        self.attributes(attributes, &mut Facts::default())?;
        Ok(self.steps)
    }

    /// The calls of one turn are answered in order, and before those of any earlier turn.
    pub fn begin_turn(&mut self) {
        self.open_calls.begin_turn();
    }

    pub fn message<'a>(
        &mut self,
        role: &str,
        content: Json<'a>,
        extra: Object<'a>,
        facts: &mut Facts<'a>,
    ) -> Result<()> {
        self.push(
            "Message",
            Object::of([("role", role.to_owned().into()), ("content", content)]),
            extra,
            facts,
        )
    }

    /// With no `content`, the provider kept the reasoning to itself.
    pub fn thought<'a>(
        &mut self,
        role: &str,
        content: Option<Json<'a>>,
        extra: Object<'a>,
        facts: &mut Facts<'a>,
    ) -> Result<()> {
        let redacted = content.is_none().then(|| ("redacted", true.into()));
        let fields = [("role", role.to_owned().into()), ("content", content.unwrap_or_else(|| "".into()))];
        self.push("Thought", Object::of(fields.into_iter().chain(redacted)), extra, facts)
    }

    pub fn call<'a>(
        &mut self,
        Call { tool, args, id }: Call<'a>,
        extra: Object<'a>,
        facts: &mut Facts<'a>,
    ) -> Result<()> {
        let call = OpenCall { tool: tool.clone(), level: self.level.unwrap_or_default() };
        self.open_calls.open(
            id.as_deref().unwrap_or_default(),
            Marks { tool: Some(tool.clone()), ..Marks::default() },
            call,
        );
        let mut step = Object::of([("tool", tool.into()), ("args", args)]);
        let Some(id) = id else { return self.push("ToolCall", step, extra, facts) };
        step.insert("call_id", id.clone());
        if !facts.spawning_calls.contains(&id) {
            return self.push("ToolCall", step, extra, facts);
        }
        let parent = facts.span.as_ref().map(|span| span.id.clone());
        let around = facts.span.replace(Span { id, parent });
        let pushed = self.push("ToolCall", step, extra, facts);
        facts.span = around;
        pushed
    }

    pub fn answer<'a>(&mut self, answer: Answer<'a>, extra: Object<'a>, facts: &mut Facts<'a>) -> Result<()> {
        let Answer { result, call_id, tool: named, has_failed } = answer;
        let (named, own_level) = (named.filter(|name| !name.is_empty()), self.level);
        // The tool's name is the call's text, so it goes into no step of a lower level.
        let marks = Marks { tool: named.clone(), ..Marks::default() };
        let paired = self.open_calls.close(call_id.as_deref().unwrap_or_default(), &marks).and_then(|call| {
            self.level = own_level.or((call.level > TraceLevel::default()).then_some(call.level));
            (call.level <= self.level.unwrap_or_default()).then_some(call.tool)
        });
        let mut fields = Object::of_given([
            ("tool", paired.or(named).into()),
            ("call_id", call_id.into()),
            ("error", (has_failed || facts.has_failed).then_some(true).into()),
            ("ended_at", facts.time.clone().into()),
        ]);
        fields.insert("result", result);
        let pushed = self.push("ToolResult", fields, extra, facts);
        self.level = own_level;
        self.begin_turn();
        pushed
    }

    pub fn log_entry<'a>(&mut self, entry: Object<'a>, facts: &mut Facts<'a>) -> Result<()> {
        self.push(LOG_ENTRY_TYPE, Object::of([("entry", Json::literal(entry))]), Object::default(), facts)
    }

    /// Adds no step if there is nothing to say.
    pub fn attributes<'a>(&mut self, values: Object<'a>, facts: &mut Facts<'a>) -> Result<()> {
        if values.members().is_empty() && facts.usage.is_none() {
            return Ok(());
        }
        self.push(ATTRIBUTES_TYPE, Object::of([("values", Json::literal(values))]), Object::default(), facts)
    }

    /// Gives the step at `index` another usage. A log may tell the final count only in a later entry.
    pub fn correct_usage(&mut self, index: usize, usage: Usage) -> Result<()> {
        let Some(step) = self.steps.get_mut(index) else { return Ok(()) };
        let mut value = step.body.value()?;
        value.insert("usage", usage);
        *step = Step::new(value, Notation::Json, &self.limits)?;
        Ok(())
    }

    fn push<'a>(
        &mut self,
        step_type: &'static str,
        mut step: Object<'a>,
        extra: Object<'a>,
        facts: &mut Facts<'a>,
    ) -> Result<()> {
        step.insert("type", step_type);
        if self.steps.len() == self.limits.max_steps {
            return Err(Error::TooMany { what: "steps", limit: self.limits.max_steps });
        }
        let span = facts.span.as_ref();
        let known: [(_, Json); 6] = [
            ("traceLevel", self.level.into()),
            ("started_at", facts.time.clone().into()),
            ("span_id", span.map(|span| span.id.clone()).into()),
            ("parent_span_id", span.and_then(|span| span.parent.clone()).into()),
            ("model", facts.model.take().into()),
            ("usage", facts.usage.take().into()),
        ];
        Object::of_given(known).put_over(&mut step);
        extra.put_into(&mut step, "extra");
        std::mem::take(&mut facts.entry).put_into(&mut step, "entry");
        if let Some(drafts) = &mut self.drafts {
            drafts.push(step.into_owned());
            return Ok(());
        }
        let step = Step::new(step.into(), Notation::Json, &self.limits)?;
        self.bytes += step.body.json().len();
        if self.bytes > Limits::MAX_CALL_BYTES {
            return Err(Error::TooLarge { what: "the trace", limit: Limits::MAX_CALL_BYTES });
        }
        self.steps.push(step);
        Ok(())
    }
}
