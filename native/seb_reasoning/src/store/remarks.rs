//! What other traces say of a trace.

use super::overview::{Overview, overview};
use super::view::View;
use super::{Ack, Store, critiques};
use crate::critique::Severity;
use crate::index::schema::{Node, Row, SealedRow};
use crate::json::Json;
use crate::log::Parts;
use crate::record::Entry;
use crate::trace::ParentKind;
use crate::{Result, TraceLevel};

/// A remark's text is cut here. Its own trace has all of it.
const REMARK_BYTES: usize = 16 << 10;
const REMARK_KINDS: [ParentKind; 3] = [ParentKind::Challenges, ParentKind::Rebuts, ParentKind::Comments];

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

impl Store {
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
}

fn remarks_by(
    view: View,
    child: Node,
    (target, target_row): (Node, &Row),
    kind: ParentKind,
    level: TraceLevel,
) -> Result<Vec<Remark>> {
    let row = view.row(child)?;
    let Some(sealed) = row.completed() else {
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
