//! Traces as one Mermaid sequence diagram, with a column for each agent.
//!
//! What does not fit Mermaid's default limits is folded from the middle, with a note that says how
//! much: first whole traces, then steps. Few of the steps that are folded away are read,
//! so nesting and durations come from the steps that are shown.

use std::collections::{HashMap, HashSet};
use std::fmt;

use indexmap::IndexSet;

use super::rendering::{Layout, PLAIN_TEXT, Rendering};
use super::step_summary::describe;
use super::wording::{MAX_DEPTH, duration, indent, model_and_tokens};
use crate::model::{OutlineBuilder, Parent, ParentKind, StepFacts, Target, Trace, TraceSource};
use crate::value::{Digest, Result, Timestamp, printable, shorten};

pub(super) const RENDERING: Rendering = Rendering {
    name: "mermaid",
    media_type: PLAIN_TEXT,
    layout: Layout::Together(|traces| Ok(MermaidSequenceDiagram::of(traces.iter().copied())?.text)),
};

/// Mermaid's default `maxTextSize`. It counts UTF-16 units, of which text never has more than bytes.
const MAX_BYTES: usize = 50_000;
/// The lowest default that `maxEdges` has had. Every line is counted against it, not only arrows.
const MAX_LINES: usize = 500;
/// Room for a note that says what was folded.
const FOLD_NOTE: Size = Size { bytes: 80, lines: 1 };

/// Room for a step's indent and duration, which are known only once all steps are chosen.
const PLACING_BYTES: usize = 3 * MAX_DEPTH + 32;

const MAX_STEP_CHARS: usize = 100;
const MAX_NAME_CHARS: usize = 48;
const MAX_ARROWS_A_TRACE: usize = 16;
const MOST_READ_AHEAD: usize = 64;

/// A sequence diagram of traces, open or sealed, in the order in which they started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MermaidSequenceDiagram {
    text: String,
}

impl MermaidSequenceDiagram {
    /// Lays out `traces`. Arrows to parents that are not among them end in a column of their own.
    pub fn new(traces: &[Trace]) -> Result<Self> {
        Self::of(traces.iter().map(|trace| trace as &dyn TraceSource))
    }

    pub(crate) fn of<'t>(traces: impl IntoIterator<Item = &'t dyn TraceSource>) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut traces: Vec<_> =
            traces.into_iter().filter(|&trace| seen.insert(identity(trace.head()))).collect();
        traces.sort_by_key(|trace| trace.head().created_at);
        let mut diagram = Diagram::new(&Vec::from_iter(traces.iter().map(|&trace| trace.head())));
        let mut blocks = diagram.choose_traces(&traces);
        diagram.choose_steps(&mut blocks)?;
        Ok(Self { text: diagram.write(&blocks) })
    }

    /// The diagram's source.
    pub fn render(&self) -> String {
        self.text.clone()
    }
}

impl fmt::Display for MermaidSequenceDiagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    lines: usize,
}

impl Size {
    fn of(text: &str) -> Self {
        Self { bytes: text.len(), lines: text.lines().count() }
    }

    /// Takes `needed` out of this room, if it fits.
    fn take(&mut self, needed: Self) -> bool {
        let fits = needed.bytes <= self.bytes && needed.lines <= self.lines;
        if fits {
            (self.bytes, self.lines) = (self.bytes - needed.bytes, self.lines - needed.lines);
        }
        fits
    }
}

/// The shown items of a list, which grow from both ends towards the middle.
struct Ends<T> {
    total: usize,
    first: Vec<T>,
    last_reversed: Vec<T>,
}

impl<T> Ends<T> {
    fn of(total: usize) -> Self {
        Self { total, first: Vec::new(), last_reversed: Vec::new() }
    }

    fn folded(&self) -> usize {
        self.total - self.first.len() - self.last_reversed.len()
    }

    fn grows_at_start(&self) -> bool {
        self.first.len() == self.last_reversed.len()
    }

    /// The position of the item that `push` expects.
    fn wanted(&self) -> Option<usize> {
        let folded = self.folded().checked_sub(1)?;
        Some(self.first.len() + if self.grows_at_start() { 0 } else { folded })
    }

    fn push(&mut self, item: T) {
        if self.grows_at_start() { &mut self.first } else { &mut self.last_reversed }.push(item);
    }

    fn shown(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(self.last_reversed.iter().rev())
    }

    /// The texts of the shown items, with a note over `column` in place of the folded ones.
    fn write(&self, column: usize, noun: &str, mut texts: impl Iterator<Item = String>) -> String {
        let first: String = texts.by_ref().take(self.first.len()).collect();
        [first, fold_note(column, self.folded(), noun)].into_iter().chain(texts).collect()
    }
}

/// One trace's part of the diagram.
struct Block<'t> {
    source: &'t dyn TraceSource,
    column: usize,
    heading: String,
    steps: Ends<ShownStep>,
    /// Steps that were read along with an earlier one.
    read: HashMap<usize, ShownStep>,
}

struct ShownStep {
    index: usize,
    recorded_at: Timestamp,
    facts: StepFacts,
    summary: String,
}

impl ShownStep {
    fn line(&self, column: usize, depth: u32, micros: Option<u64>) -> String {
        let model = Some(model_and_tokens(&self.facts)).filter(|text| !text.is_empty());
        let notes = Vec::from_iter(micros.map(duration).into_iter().chain(model)).join(", ");
        let notes = if notes.is_empty() { notes } else { format!(" [{notes}]") };
        arrow(column, "->>", column, &format!("{}. {}{}{notes}", self.index, indent(depth), self.summary))
    }

    fn size(&self, column: usize) -> Size {
        let Size { bytes, lines } = Size::of(&self.line(column, 0, None));
        Size { bytes: bytes + if self.facts.is_placed() { PLACING_BYTES } else { 0 }, lines }
    }
}

impl Block<'_> {
    /// Reads up to `ahead` steps towards the middle at once, since neighbours share their part of the log.
    fn take_step(&mut self, index: usize, ahead: usize) -> Result<Option<ShownStep>> {
        if !self.read.contains_key(&index) {
            let ahead = ahead.min(self.steps.folded());
            let first = if self.steps.grows_at_start() { index } else { index + 1 - ahead };
            self.source.each_step_in(first..first + ahead, &mut |index, step| {
                let (facts, summary) = (StepFacts::of(step), describe(step, MAX_STEP_CHARS)?);
                self.read.insert(index, ShownStep { index, recorded_at: step.timestamp, facts, summary });
                Ok(())
            })?;
        }
        Ok(self.read.remove(&index))
    }

    fn write(&self) -> String {
        let mut outline = OutlineBuilder::default();
        for (number, step) in self.steps.shown().enumerate() {
            if number == self.steps.first.len() && self.steps.folded() > 0 {
                outline.skip();
            }
            outline.add(step.recorded_at, &step.facts);
        }
        let outline = outline.finish();
        let lines = self.steps.shown().zip(outline.steps()).map(|(step, placed)| {
            // A call's time may be its result's, which then has made the room for it.
            let micros = placed.own_duration.filter(|_| !placed.is_answer()).map(|period| period.micros());
            step.line(self.column, placed.depth, micros)
        });
        self.heading.clone() + &self.steps.write(self.column, "step", lines)
    }
}

struct Diagram<'t> {
    by_trace_id: HashMap<Digest, &'t Trace>,
    by_run: HashMap<(&'t str, &'t str), &'t Trace>,
    /// Agents, and `None` for the column of other traces. A column's name in the source is its
    /// number, so no agent's name is ever read as a keyword.
    columns: IndexSet<Option<&'t str>>,
    room: Size,
}

impl<'t> Diagram<'t> {
    const OPENING: &'static str = "sequenceDiagram\n";

    fn new(traces: &[&'t Trace]) -> Self {
        Self {
            by_trace_id: traces.iter().filter_map(|&t| Some((t.seal.as_ref()?.trace_id, t))).collect(),
            by_run: traces.iter().map(|&t| ((t.origin.as_str(), t.run_id.as_str()), t)).collect(),
            columns: IndexSet::new(),
            room: Size { bytes: MAX_BYTES - Self::OPENING.len() - FOLD_NOTE.bytes, lines: MAX_LINES - 2 },
        }
    }

    /// Gives traces up to half of the room, so that each one shown has some of its steps shown too.
    fn choose_traces(&mut self, traces: &[&'t dyn TraceSource]) -> Ends<Block<'t>> {
        let mut share = Size { bytes: self.room.bytes / 2, lines: self.room.lines / 2 };
        let mut blocks = Ends::of(traces.len());
        while let Some(&source) = blocks.wanted().and_then(|position| traces.get(position)) {
            let (trace, known) = (source.head(), self.columns.len());
            let column = self.columns.insert_full(Some(&trace.agent_id)).0;
            let heading = self.heading(trace, column);
            let declared: String = (known..self.columns.len()).map(|new| self.participant(new)).collect();
            let Size { bytes, lines } = Size::of(&(declared + &heading));
            let needed = Size { bytes: bytes + FOLD_NOTE.bytes, lines: lines + FOLD_NOTE.lines };
            if !(share.take(needed) && self.room.take(needed)) {
                self.columns.truncate(known);
                break;
            }
            blocks.push(Block {
                source,
                column,
                heading,
                steps: Ends::of(source.step_count()),
                read: HashMap::new(),
            });
        }
        blocks
    }

    /// Deals the rest of the room out a step at a time, so that a long trace crowds out no short one.
    fn choose_steps(&mut self, blocks: &mut Ends<Block>) -> Result<()> {
        let mut growing: Vec<_> = blocks.first.iter_mut().chain(&mut blocks.last_reversed).collect();
        while !growing.is_empty() {
            let ahead = (self.room.lines / (2 * growing.len())).clamp(1, MOST_READ_AHEAD);
            for block in std::mem::take(&mut growing) {
                let Some(index) = block.steps.wanted().filter(|_| self.room.lines > 0) else { continue };
                let read = block.take_step(index, ahead)?;
                if let Some(step) = read.filter(|step| self.room.take(step.size(block.column))) {
                    block.steps.push(step);
                    growing.push(block);
                }
            }
        }
        Ok(())
    }

    /// The note that names a trace, and the arrows to its parents.
    fn heading(&mut self, trace: &Trace, column: usize) -> String {
        let status = trace.status_word();
        let competency = shorten(&trace.competency, MAX_NAME_CHARS);
        let mut text = note(column, &format!("{}: {competency} ({status})", short_id(trace)));
        for parent in trace.parents.iter().take(MAX_ARROWS_A_TRACE) {
            text += &self.parent_arrow(column, parent);
        }
        text + &fold_note(column, trace.parents.len().saturating_sub(MAX_ARROWS_A_TRACE), "parent")
    }

    fn parent_arrow(&mut self, from: usize, parent: &Parent) -> String {
        let (found, id, step) = match &parent.target {
            Target::Sealed(id) => (self.by_trace_id.get(id).copied(), short_digest(*id), None),
            Target::Open { origin, run_id, step } => {
                let found = self.by_run.get(&(origin.as_str(), run_id.as_str())).copied();
                (found, shorten(run_id, MAX_NAME_CHARS).into_owned(), *step)
            }
        };
        let shape = match parent.kind {
            ParentKind::Extends | ParentKind::Composes => "-->>",
            ParentKind::Challenges | ParentKind::Rebuts => "-x",
            ParentKind::Comments => "--)",
        };
        let step = step.map(|(index, _)| format!(" at step {index}")).unwrap_or_default();
        let label = format!("{} {}{step}", parent.kind, found.map_or(id, short_id));
        arrow(from, shape, self.columns.insert_full(found.map(|trace| trace.agent_id.as_str())).0, &label)
    }

    fn participant(&self, column: usize) -> String {
        match self.columns.get_index(column).copied().flatten() {
            Some(agent) => {
                format!("    participant a{column} as {}\n", escape(&shorten(agent, MAX_NAME_CHARS)))
            }
            // Another shape, so that no agent can pass for it.
            None => format!("    actor a{column} as other traces\n"),
        }
    }

    fn write(&self, blocks: &Ends<Block>) -> String {
        // Columns were numbered from both ends of the list, but read best in order of appearance.
        let order: IndexSet<usize> =
            blocks.shown().map(|block| block.column).chain(0..self.columns.len()).collect();
        let participants: String = order.into_iter().map(|column| self.participant(column)).collect();
        [Self::OPENING, &participants, &blocks.write(0, "trace", blocks.shown().map(Block::write))].concat()
    }
}

fn identity(trace: &Trace) -> (&str, &str, Option<Digest>) {
    (&trace.origin, &trace.run_id, trace.seal.as_ref().map(|seal| seal.trace_id))
}

fn short_id(trace: &Trace) -> String {
    match &trace.seal {
        Some(seal) => short_digest(seal.trace_id),
        None => shorten(&trace.run_id, MAX_NAME_CHARS).into_owned(),
    }
}

fn short_digest(digest: Digest) -> String {
    const_hex::encode(&digest.0[..4])
}

fn arrow(from: usize, shape: &str, to: usize, label: &str) -> String {
    format!("    a{from}{shape}a{to}: {}\n", escape(label))
}

fn note(column: usize, text: &str) -> String {
    format!("    Note over a{column}: {}\n", escape(text))
}

fn fold_note(column: usize, count: usize, noun: &str) -> String {
    match count {
        0 => String::new(),
        1 => note(column, &format!("… 1 {noun} not shown …")),
        _ => note(column, &format!("… {count} {noun}s not shown …")),
    }
}

/// Writes whatever Mermaid would interpret as an entity code, such as `#59;`.
fn escape(text: &str) -> String {
    // A colon means something only after these words: a style rule, or the `wrap:` prefix.
    let lowercase = text.to_ascii_lowercase();
    let colon_is_syntax = ["style", "classdef", "wrap"].iter().any(|word| lowercase.contains(word));
    let line = |line: &str| {
        let mut out = String::with_capacity(line.len());
        for c in printable(line).chars() {
            // The last two are what Mermaid 11 turns entity codes into while it parses.
            if "#;%&<>$\\`\u{fb02}\u{b6}".contains(c) || (c == ':' && colon_is_syntax) {
                out += &format!("#{};", u32::from(c));
            } else {
                out.push(c);
            }
        }
        out
    };
    let escaped = text.split('\n').map(line).collect::<Vec<_>>().join("<br/>");
    // A statement with no text is a syntax error.
    if escaped.chars().all(|c| c.is_whitespace() || c == '\u{feff}') { "#32;".into() } else { escaped }
}
