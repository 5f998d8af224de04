//! A trace as a page about it shows it: its head, some of its steps, and what is said of it.

use std::collections::HashSet;

use super::critiques;
use super::reading::read_trace;
use super::search::standing_at;
use super::view::View;
use super::{Ack, Store};
use crate::critique::Severity;
use crate::index::schema::{Node, Row, SealedRow};
use crate::json::{Json, Object};
use crate::log::Parts;
use crate::record::Entry;
use crate::trace::{Parent, ParentKind, RecordedStep, Status};
use crate::{Body, Result, Standing, Timestamp, TraceLevel};

/// A page of steps ends with the step that brings it to this size.
const PAGE_BYTES: usize = 1 << 20;
/// A remark's text is cut here. Its own trace has all of it.
const REMARK_BYTES: usize = 16 << 10;
const REMARK_KINDS: [ParentKind; 3] = [ParentKind::Challenges, ParentKind::Rebuts, ParentKind::Comments];

/// What may be said of a trace at any level: it holds no body.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "see Trace and Header")]
pub struct Overview {
    /// The trace id, or the run id while it is open.
    pub id: String,
    pub run_id: String,
    pub origin: String,
    pub agent_id: String,
    pub competency: String,
    pub created_at: Timestamp,
    /// How it ended and after how many milliseconds, unless it is open.
    pub ending: Option<(Status, u64)>,
    pub step_count: u32,
    pub standing: Standing,
    pub parents: Vec<Parent>,
}

/// Consecutive steps of a trace.
#[derive(Debug, Clone, PartialEq)]
pub struct StepPage {
    /// The trace, as it was when the steps were read.
    pub trace: Overview,
    /// Its question, unless it has none or that is withheld or erased.
    pub query: Option<Body>,
    /// The steps, each with its index.
    pub steps: Vec<(u32, RecordedStep)>,
}

/// A completed trace that challenges, rebuts or comments on another.
#[derive(Debug, Clone, PartialEq)]
pub struct Remark {
    /// The trace that makes it.
    pub by: Overview,
    /// How it relates to the other.
    pub kind: ParentKind,
    /// The step it is about, if it names one.
    pub step_index: Option<u32>,
    /// What it says, unless that is withheld or erased.
    pub text: Option<String>,
    /// Of a critique that is not withheld.
    pub severity: Option<Severity>,
    /// Likewise.
    pub suggestion: Option<String>,
}

/// Traces that are connected by parents.
#[derive(Debug, Clone, PartialEq)]
pub struct Argument {
    /// The trace that was asked for, and then the others, nearest first.
    pub nodes: Vec<Overview>,
    /// The ids of a child and its parent, and their relation.
    pub edges: Vec<(String, String, ParentKind)>,
    /// Whether more are connected.
    pub truncated: bool,
}

impl Store {
    /// The head of a trace, open or sealed.
    pub fn overview(&self, id: &str) -> Result<Overview> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            overview(view, node, &view.row(node)?)
        })
    }

    /// At most `limit` steps from the index `from` on, and fewer if they are large. Bodies above
    /// `level` are withheld.
    pub fn step_page(&self, id: &str, from: u32, limit: u32, level: TraceLevel) -> Result<StepPage> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let row = view.row(node)?;
            let mut trace = read_trace(view, node, row.clone(), 0..0)?;
            let (is_erased, mut bytes) = (view.is_erased(node)?, 0);
            for offset in view.step_offsets_in(node, &row, from..from.saturating_add(limit))? {
                let mut step = view
                    .record(offset, if is_erased { Parts::Front } else { Parts::All })?
                    .into_step()
                    .ok_or_else(|| {
                        view.shared.log.damage(offset, "it is not the step that the index expects")
                    })?;
                step.symbols.retain(|_| !is_erased);
                bytes += step.body.as_ref().map_or(0, |body| body.json().len());
                trace.steps.push(step);
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            trace.withhold_above(level);
            let steps = (from..u32::MAX).zip(trace.steps).collect();
            Ok(StepPage { trace: overview(view, node, &row)?, query: trace.query, steps })
        })
    }

    /// What challenges, rebuts or comments on a trace, oldest first. Text above `level` is withheld.
    pub fn remarks(&self, id: &str, level: TraceLevel) -> Result<Vec<Remark>> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let (target, mut remarks) = (view.row(node)?, Vec::new());
            for kind in REMARK_KINDS {
                for child in view.children(node, |found| found == kind)? {
                    let made = remarks_by(view, child, (node, &target), kind, level)?;
                    remarks.extend(made.into_iter().map(|remark| (child, remark)));
                }
            }
            remarks.sort_by_key(|(child, _)| *child);
            Ok(remarks.into_iter().map(|(_, remark)| remark).collect())
        })
    }

    /// A trace and those connected to it by parents, either way: `limit` of them at most.
    pub fn argument(&self, id: &str, limit: usize) -> Result<Argument> {
        self.call(Ack::Synced, |view| {
            let mut nodes = vec![view.resolve(id)?];
            let (mut seen, mut visited) = (HashSet::from([nodes[0]]), 0);
            while let Some(&node) = nodes.get(visited).filter(|_| nodes.len() <= limit) {
                let around = [view.parents(node, |_| true)?, view.children(node, |_| true)?].concat();
                nodes.extend(around.into_iter().filter(|next| seen.insert(*next)));
                visited += 1;
            }
            let truncated = nodes.len() > limit;
            let read = |&node: &Node| overview(view, node, &view.row(node)?);
            let nodes = nodes.iter().take(limit).map(read).collect::<Result<Vec<_>>>()?;
            let (ids, mut edges) = (HashSet::<_>::from_iter(nodes.iter().map(|node| &node.id)), Vec::new());
            for child in &nodes {
                for parent in &child.parents {
                    let edge = (child.id.clone(), view.target_id(&parent.target)?, parent.kind);
                    if ids.contains(&edge.1) && !edges.contains(&edge) {
                        edges.push(edge);
                    }
                }
            }
            Ok(Argument { nodes, edges, truncated })
        })
    }
}

fn overview(view: View, node: Node, row: &Row) -> Result<Overview> {
    let record = view.record(row.sealed.map_or(node, |sealed| sealed.offset), Parts::Front)?;
    let (competency, ending) = match (record.seal().map(|seal| &seal.header), &record.entry) {
        (Some(header), _) => (&header.competency, Some((header.status, header.duration_ms))),
        (None, Entry::Start(start)) => (&start.competency, None),
        _ => {
            return Err(view.shared.log.damage(record.offset, "it is not the record that the index expects"));
        }
    };
    Ok(Overview {
        id: row.id(),
        run_id: row.run.run_id.clone(),
        origin: row.origin.as_deref().unwrap_or(view.shared.origin()).to_owned(),
        agent_id: row.run.agent_id.clone(),
        competency: competency.clone(),
        created_at: row.created_at,
        ending,
        step_count: row.step_count,
        standing: standing_at(view, node)?,
        parents: row.parents.clone(),
    })
}

fn remarks_by(
    view: View,
    child: Node,
    (target, target_row): (Node, &Row),
    kind: ParentKind,
    level: TraceLevel,
) -> Result<Vec<Remark>> {
    let row = view.row(child)?;
    let Some(sealed) = row.sealed.filter(|sealed| sealed.status == Status::Completed) else {
        return Ok(Vec::new());
    };
    let by = overview(view, child, &row)?;
    let bare = Remark { by, kind, step_index: None, text: None, severity: None, suggestion: None };
    if let Some(found) = critiques::read(view, child, target, target_row)? {
        let said = (found.level <= level).then_some(&found.critique);
        return Ok(vec![Remark {
            step_index: Some(found.step_index),
            text: said.map(|said| shorten(&said.summary)),
            severity: said.map(|said| said.severity),
            suggestion: said.and_then(|said| said.suggestion.as_deref()).map(shorten),
            ..bare
        }]);
    }
    let is_erased = view.is_erased(child)?;
    let attacks = attacks(view, sealed, &target_row.id(), kind, level)?;
    if attacks.is_empty() {
        return Ok(vec![bare]);
    }
    let remark =
        |(step_index, text): Attack| Remark { step_index, text: text.filter(|_| !is_erased), ..bare.clone() };
    Ok(attacks.into_iter().map(remark).collect())
}

/// The step attacked, and the text.
type Attack = (Option<u32>, Option<String>);

/// What the CHALLENGE events that follow a seal say of `target`.
fn attacks(
    view: View,
    sealed: SealedRow,
    target: &str,
    kind: ParentKind,
    level: TraceLevel,
) -> Result<Vec<Attack>> {
    let mut attacks = Vec::new();
    for offset in sealed.offset + 1..view.ledger(|ledger| ledger.next_offset)? {
        let record = view.record(offset, Parts::Front)?;
        match &record.entry {
            Entry::Challenge { parent, source, .. } => {
                if parent.kind == kind && view.target_id(&parent.target)? == target {
                    let event =
                        record.event(view.shared.origin(), level, |at| view.record(at, Parts::All))?;
                    let text = match event.payload.get("counter_evidence") {
                        None | Some(Json::Null) => None,
                        Some(Json::String(text)) => Some(shorten(text)),
                        Some(value) => Some(shorten(&value.canonical())),
                    };
                    attacks.push((source.and_then(|source| source.target_step), text));
                }
            }
            Entry::Composition { .. } => {}
            _ => break,
        }
    }
    Ok(attacks)
}

fn shorten(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(REMARK_BYTES)];
    [kept, if kept.len() < text.len() { "…" } else { "" }].concat()
}

impl Overview {
    /// Its fields, named as in [`Trace::to_json`](crate::Trace::to_json).
    pub fn to_json(&self) -> Object<'_> {
        Object::of([
            ("trace_id", (&self.id).into()),
            ("run_id", (&self.run_id).into()),
            ("origin", (&self.origin).into()),
            ("agent_id", (&self.agent_id).into()),
            ("competency", (&self.competency).into()),
            ("created_at", self.created_at.into()),
            ("status", self.ending.map_or("open", |(status, _)| status.as_str()).into()),
            ("duration_ms", self.ending.map(|(_, duration_ms)| duration_ms).into()),
            ("step_count", self.step_count.into()),
            ("standing", self.standing.into()),
            ("parents", Json::array(&self.parents)),
        ])
    }
}

impl StepPage {
    /// The trace with its query, and the steps.
    pub fn to_json(&self) -> Result<Json<'_>> {
        let mut trace = self.trace.to_json();
        trace.insert("query", self.query.as_ref().map(Body::value).transpose()?);
        let steps = self.steps.iter().map(|(index, step)| {
            Ok(Json::object([
                ("index", (*index).into()),
                ("timestamp", step.timestamp.into()),
                ("step_type", step.step_type.as_ref().map(|step_type| step_type.as_str()).into()),
                ("trace_level", step.level.into()),
                ("step", step.body.as_ref().map(Body::value).transpose()?.into()),
            ]))
        });
        Ok(Json::object([("trace", trace.into()), ("steps", Json::Array(steps.collect::<Result<_>>()?))]))
    }
}

impl Remark {
    /// Its fields, with the id, agent and standing of its trace.
    pub fn to_json(&self) -> Json<'_> {
        Json::object([
            ("trace_id", (&self.by.id).into()),
            ("agent_id", (&self.by.agent_id).into()),
            ("standing", self.by.standing.into()),
            ("kind", self.kind.into()),
            ("step_index", self.step_index.into()),
            ("text", self.text.as_ref().into()),
            ("severity", self.severity.into()),
            ("suggestion", self.suggestion.as_ref().into()),
        ])
    }
}

impl Argument {
    /// Its nodes, and its edges `from` a child `to` a parent.
    pub fn to_json(&self) -> Json<'_> {
        let edges = self.edges.iter().map(|(from, to, kind)| {
            Json::object([("from", from.into()), ("to", to.into()), ("kind", (*kind).into())])
        });
        Json::object([
            ("nodes", Json::array(self.nodes.iter().map(Overview::to_json))),
            ("edges", Json::array(edges)),
            ("truncated", self.truncated.into()),
        ])
    }
}
