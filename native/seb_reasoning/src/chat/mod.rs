//! OpenAI chat messages as steps. What no step field holds goes under `extra`, so that each
//! message can be put together again.

mod level;

use std::collections::HashMap;

use crate::error::{Path, Quoted};
use crate::file::FileError;
use crate::json::{Document, Json, Object};
use crate::step::{Notation, Step, TraceLevel};
use crate::{Error, Limits, Result, file};

pub(crate) const COMPETENCY: &str = "chat";
const HOLDS_MESSAGES: &str = "holds messages";

/// The levels that a chat has around what becomes a step's value.
pub const CHAT_DEPTH: usize = 4;

/// Reads a JSON list of messages.
pub fn parse(text: &[u8], limits: &Limits) -> Result<Vec<Step>> {
    if text.len() > Limits::MAX_CALL_BYTES {
        return Err(Error::TooLarge { what: "the chat", limit: Limits::MAX_CALL_BYTES });
    }
    steps(Json::parse(file::decode(text)?.as_bytes(), limits.max_depth + CHAT_DEPTH)?, Notation::Json, limits)
}

/// The chats in a file: a list of messages, an object that has one under `field`, or a list or
/// JSON Lines of those.
pub fn parse_file(text: &str, field: &str, limits: &Limits) -> Result<Vec<Vec<Step>>, FileError> {
    let mut chats = Vec::new();
    for found in Document::all_in(text, limits.max_depth + CHAT_DEPTH + 2) {
        let (document, value) = found?;
        let read = match value {
            Json::Array(items) if is_list_of_chats(&items, field) => {
                let read = |(at, item): (usize, Json)| {
                    one_chat(item, field, limits).map_err(|error| error.within(at))
                };
                items.into_iter().enumerate().map(read).collect()
            }
            value => one_chat(value, field, limits).map(|steps| vec![steps]),
        };
        chats.extend(read.map_err(|error| document.locate(error))?);
    }
    if chats.is_empty() {
        Err(FileError { line: 1, error: invalid("is missing: the file is empty") })
    } else {
        Ok(chats)
    }
}

fn is_list_of_chats(items: &[Json], field: &str) -> bool {
    let is_message = |item: &Json| {
        item.get(field).is_none() && (item.get("role").is_some() || item.get("content").is_some())
    };
    items.first().is_some_and(|first| !is_message(first))
}

/// Whether the error says that the messages are under another key than the one asked for.
pub fn is_under_another_key(error: &Error) -> bool {
    matches!(error, Error::InvalidChat { problem, .. } if problem.ends_with(HOLDS_MESSAGES))
}

fn one_chat(value: Json, field: &str, limits: &Limits) -> Result<Vec<Step>> {
    let Json::Object(mut fields) = value else { return steps(value, Notation::Json, limits) };
    if let Some(messages) = fields.remove(field) {
        return steps_at(level::of_chat(&fields)?, messages, Notation::Json, limits)
            .map_err(|error| error.within(field));
    }
    let holds_messages =
        |value: &Json| value.as_array().and_then(|items| items.first()?.get("role")).is_some();
    Err(invalid(match fields.members().iter().find(|(_, value)| holds_messages(value)) {
        Some((key, _)) => format!("has no field {}, but {} {HOLDS_MESSAGES}", Quoted(field), Quoted(key)),
        None if fields.get("role").is_some() => "is one message; a chat is a list of them".to_owned(),
        None => format!("has no field {}", Quoted(field)),
    }))
}

/// The steps of a list of messages.
pub fn steps(messages: Json, notation: Notation, limits: &Limits) -> Result<Vec<Step>> {
    steps_at(None, messages, notation, limits)
}

/// `chat_level` is the level that the whole chat is marked with.
fn steps_at(
    chat_level: Option<TraceLevel>,
    messages: Json,
    notation: Notation,
    limits: &Limits,
) -> Result<Vec<Step>> {
    let messages = match messages {
        Json::Array(messages) if messages.is_empty() => return Err(invalid("has no messages")),
        Json::Array(messages) => messages,
        other => return Err(invalid(format!("must be a list of messages, not {}", other.describe()))),
    };
    let mut chat = Chat { notation, limits, level: None, steps: Vec::new(), open_calls: HashMap::new() };
    for (position, message) in messages.into_iter().enumerate() {
        chat.message(message, chat_level).map_err(|error| error.within(position))?;
    }
    Ok(chat.steps)
}

struct Chat<'l> {
    notation: Notation,
    limits: &'l Limits,
    /// Of the message that is being read, if it has one.
    level: Option<TraceLevel>,
    steps: Vec<Step>,
    /// The tool and level of the unanswered calls under each id, oldest first: real chats reuse ids.
    open_calls: HashMap<String, Vec<(String, TraceLevel)>>,
}

impl Chat<'_> {
    fn message(&mut self, message: Json, chat_level: Option<TraceLevel>) -> Result<()> {
        let mut rest = object(message)?;
        self.level = level::of_message(&rest, chat_level)?;
        let role = self.take_text(&mut rest, "role").ok_or_else(|| needs_text("role"))?;
        if role == "tool" || role == "function" {
            return self.result(role, rest);
        }
        if let Some(thought) = take_if(&mut rest, "reasoning_content", |value| *value != Json::Null) {
            let fields = [("role", role.clone().into()), ("content", self.prose(thought))];
            self.push("Thought", Object::of(fields), Object::default())?;
        }
        let mut calls = Vec::new();
        let has_calls = |value: &Json| *value != Json::Null && value.as_array() != Some(&[]);
        match take_if(&mut rest, "tool_calls", has_calls) {
            Some(Json::Array(list)) => {
                for (position, call) in list.into_iter().enumerate() {
                    calls.push(
                        self.tool_call(call).map_err(|error| error.within(position).within("tool_calls"))?,
                    );
                }
            }
            Some(other) => {
                return Err(invalid(format!("must be a list, not {}", other.describe())).within("tool_calls"));
            }
            None => {}
        }
        if let Some(function) = take_if(&mut rest, "function_call", |value| *value != Json::Null) {
            let (step, left) =
                self.invocation(function, "arguments").map_err(|e| e.within("function_call"))?;
            calls.push((step, ("function_call", left)));
        }
        if calls.is_empty() || rest.get("content").is_some_and(|content| *content != Json::Null) {
            let content = self.prose(rest.remove("content").unwrap_or_default());
            let fields = Object::of([("role", role.into()), ("content", content)]);
            self.push("Message", fields, std::mem::take(&mut rest))?;
        } else {
            rest.insert("role", role);
        }
        // With no Message step, the first call carries the message's own fields.
        for (step, (key, left)) in calls {
            let mut extra = std::mem::take(&mut rest);
            if key == "function_call" || !left.members().is_empty() {
                extra.insert(key, Json::literal(left));
            }
            self.push("ToolCall", step, extra)?;
        }
        Ok(())
    }

    /// A ToolCall's fields, and what is left of the call with the key to keep it under.
    fn tool_call<'a>(&mut self, call: Json<'a>) -> Result<(Object<'a>, (&'static str, Object<'a>))> {
        let mut rest = object(call)?;
        let is_custom = rest.get("function").is_none() && rest.get("custom").is_some();
        let (key, input) = if is_custom { ("custom", "input") } else { ("function", "arguments") };
        let function = rest.remove(key).unwrap_or_default();
        let (mut step, left) = self.invocation(function, input).map_err(|error| error.within(key))?;
        if is_custom || !left.members().is_empty() {
            rest.insert(key, Json::literal(left));
        }
        if let Some(id) = self.take_text(&mut rest, "id") {
            let tool = step.get("tool").and_then(Json::as_str).unwrap_or_default();
            self.open_calls
                .entry(id.clone())
                .or_default()
                .push((tool.to_owned(), self.level.unwrap_or_default()));
            step.insert("call_id", id);
        }
        Ok((step, ("tool_calls", rest)))
    }

    fn invocation<'a>(&self, function: Json<'a>, input: &'static str) -> Result<(Object<'a>, Object<'a>)> {
        let mut rest = object(function)?;
        let tool = self.take_text(&mut rest, "name").ok_or_else(|| needs_text("name"))?;
        let Some(given) = rest.remove(input).map(|given| self.prose(given)) else {
            return Ok((Object::of([("tool", tool.into()), ("args", Json::Null)]), rest));
        };
        let parsed =
            given.as_str().and_then(|text| Json::parse(text.as_bytes(), self.limits.max_depth - 1).ok());
        let args = parsed.unwrap_or_else(|| given.clone()).into_owned();
        // The model's own spelling is evidence too, unless `args` already spells it.
        if given.as_str() != Some(&args.canonical()) {
            rest.insert(input, given);
        }
        Ok((Object::of([("tool", tool.into()), ("args", args)]), rest))
    }

    fn result(&mut self, role: String, mut rest: Object) -> Result<()> {
        let mut step = Object::of([("result", self.prose(rest.remove("content").unwrap_or_default()))]);
        let call_id = self.take_text(&mut rest, "tool_call_id");
        let paired = call_id.as_ref().and_then(|id| self.open_calls.get_mut(id)?.pop());
        // The tool's name is the call's text, so it goes into no step of a lower level.
        let paired = paired.and_then(|(tool, call_level)| {
            self.level = self.level.or((call_level > TraceLevel::default()).then_some(call_level));
            (call_level <= self.level.unwrap_or_default()).then_some(tool)
        });
        let named = rest.get_mut("name").and_then(|name| self.text_of(name)).filter(|name| !name.is_empty());
        for (key, value) in [("tool", paired.or(named)), ("call_id", call_id)] {
            if let Some(value) = value {
                step.insert(key, value);
            }
        }
        if role != "tool" {
            rest.insert("role", role);
        }
        self.push("ToolResult", step, rest)
    }

    fn push<'a>(&mut self, step_type: &'a str, mut step: Object<'a>, extra: Object<'a>) -> Result<()> {
        if self.steps.len() == self.limits.max_steps {
            return Err(Error::TooMany { what: "steps", limit: self.limits.max_steps });
        }
        step.insert("type", step_type);
        if let Some(level) = self.level {
            step.insert("traceLevel", level);
        }
        if !extra.members().is_empty() {
            step.insert("extra", Json::literal(extra));
        }
        self.steps.push(Step::new(step.into(), Notation::Json, self.limits)?);
        Ok(())
    }

    /// An Erlang string is text, but `[]` stays a list of no parts.
    fn prose<'a>(&self, mut value: Json<'a>) -> Json<'a> {
        if self.notation == Notation::Erlang && value.as_array() != Some(&[]) {
            value.read_string_as_text();
        }
        value
    }

    fn text_of(&self, value: &mut Json) -> Option<String> {
        *value = self.prose(std::mem::take(value));
        value.as_str().map(str::to_owned)
    }

    fn take_text(&self, object: &mut Object, key: &str) -> Option<String> {
        let text = self.text_of(object.get_mut(key)?)?;
        object.remove(key);
        Some(text)
    }
}

fn take_if<'a>(object: &mut Object<'a>, key: &str, wanted: impl Fn(&Json) -> bool) -> Option<Json<'a>> {
    object.get(key).is_some_and(wanted).then(|| object.remove(key))?
}

fn object(value: Json) -> Result<Object> {
    match value {
        Json::Object(object) => Ok(object),
        other => Err(invalid(format!("must be an object, not {}", other.describe()))),
    }
}

fn needs_text(key: &str) -> Error {
    invalid("is missing or is not text").within(key)
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::InvalidChat { problem: problem.into(), path: Path::default() }
}
