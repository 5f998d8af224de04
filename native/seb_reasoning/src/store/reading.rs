//! Reading traces back.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;

use super::proving::prove;
use super::view::View;
use super::{Ack, Store};
use crate::bundle::{Bundle, Proof};
use crate::index::schema::{self, Node, Row};
use crate::log::Parts;
use crate::record::{Entry, Record};
use crate::trace::{RecordedStep, Trace};
use crate::trace_source::{TraceSource, Visit};
use crate::{Error, Result, TraceLevel, index};

/// How many of the ids that share a prefix an error names.
const CANDIDATES: usize = 8;

impl Store {
    /// A trace, open or sealed, with every step emitted before the call.
    pub fn get_trace(&self, id: &str) -> Result<Trace> {
        self.get_part(id, 0..u32::MAX).map(|(trace, _)| trace)
    }

    /// Likewise with only the steps that have these indexes, and the number of all its steps.
    pub fn get_part(&self, id: &str, steps: Range<u32>) -> Result<(Trace, u32)> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let row = view.row(node)?;
            let step_count = row.step_count;
            Ok((read_trace(view, node, row, steps.clone())?, step_count))
        })
    }

    /// A sealed trace with the proof that it is in its log.
    pub fn bundle(&self, id: &str) -> Result<Bundle> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let row = view.row(node)?;
            Ok(Bundle { proof: proof_of(view, id, &row)?, trace: read_trace(view, node, row, 0..u32::MAX)? })
        })
    }

    /// A trace as it is now, with the bodies above `level` withheld. Its steps are left in the log.
    pub(crate) fn stored_trace(&self, id: &str, level: TraceLevel) -> Result<StoredTrace<'_>> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let row = view.row(node)?;
            let mut head = read_trace(view, node, row.clone(), 0..0)?;
            head.withhold_above(level);
            Ok(StoredTrace { store: self, node, row, level, head })
        })
    }

    /// The id of the trace that has this trace id or run id, or of the only one that has an id
    /// which begins so.
    pub fn complete_id(&self, prefix: &str) -> Result<String> {
        self.call(Ack::Synced, |view| {
            let nodes = match view.resolve(prefix) {
                Err(Error::NotFound { .. }) if !prefix.is_empty() => beginning_with(view, prefix)?,
                node => vec![node?],
            };
            match &view.ids(&nodes)?[..] {
                [] => Err(Error::NotFound { id: prefix.to_owned() }),
                [id] => Ok(id.clone()),
                ids => Err(Error::Ambiguous { id: prefix.to_owned(), candidates: ids.to_vec() }),
            }
        })
    }
}

/// A trace whose steps are read from the log as they are visited.
pub(crate) struct StoredTrace<'s> {
    store: &'s Store,
    node: Node,
    row: Row,
    level: TraceLevel,
    head: Trace,
}

impl StoredTrace<'_> {
    /// That it is in its log. The error for an open trace names it as `id`.
    pub fn proof(&self, id: &str) -> Result<Proof> {
        self.store.call(Ack::Synced, |view| proof_of(view, id, &self.row))
    }
}

impl TraceSource for StoredTrace<'_> {
    fn head(&self) -> &Trace {
        &self.head
    }

    fn step_count(&self) -> usize {
        self.row.step_count as usize
    }

    fn each_step_in(&self, indexes: Range<usize>, visit: Visit) -> Result<()> {
        let within = |index: usize| index.min(self.step_count()) as u32;
        // A call that is made again goes on where it stopped.
        let (next, visit) = (Cell::new(within(indexes.start)), RefCell::new(visit));
        self.store.call(Ack::Synced, |view| {
            let is_erased = self.row.sealed.is_some() && view.is_erased(self.node)?;
            let offsets = view.step_offsets_in(self.node, &self.row, next.get()..within(indexes.end))?;
            view.each_record(&offsets, parts_left(is_erased), |record| {
                let mut step = step_in(view, record, is_erased)?;
                step.withhold_above(self.level);
                visit.borrow_mut()(next.replace(next.get() + 1) as usize, &step)
            })
        })
    }
}

fn proof_of(view: View, id: &str, row: &Row) -> Result<Proof> {
    let sealed = row.sealed.ok_or_else(|| Error::NotSealed { id: id.to_owned() })?;
    match view.record(sealed.offset, Parts::Front)?.entry {
        Entry::Import { proof, .. } => Ok(*proof),
        _ => prove(view, sealed.offset),
    }
}

fn beginning_with(view: View, prefix: &str) -> Result<Vec<Node>> {
    let mut nodes: BTreeSet<Node> = view.ledger(|ledger| {
        let matching = ledger.open.within(0..Node::MAX).filter(|trace| trace.run.run_id.starts_with(prefix));
        matching.map(|trace| trace.node).take(CANDIDATES).collect()
    })?;
    let mut collect = |start: &[u8], from: &[u8], matches: &dyn Fn(&[u8]) -> bool| {
        view.scan(start, from, |key, node| {
            Ok(nodes.len() < CANDIDATES && matches(key) && {
                nodes.insert(index::decode(node)?);
                true
            })
        })
    };
    collect(&schema::runs_from(prefix), &schema::runs_from(prefix), &|_| true)?;
    let digits = prefix.to_ascii_lowercase();
    if let Ok(lowest) =
        const_hex::decode([digits.as_str(), if digits.len() % 2 == 1 { "0" } else { "" }].concat())
    {
        let matches = |key: &[u8]| const_hex::encode(&key[1..]).starts_with(&digits);
        collect(&schema::trace_id(&[]), &schema::trace_id(&lowest), &matches)?;
    }
    Ok(nodes.into_iter().collect())
}

pub(super) fn read_trace(view: View, node: Node, row: Row, wanted: Range<u32>) -> Result<Trace> {
    let is_erased = row.sealed.is_some() && view.is_erased(node)?;
    let first = view.record(node, parts_left(is_erased))?;
    let offsets = view.step_offsets_in(node, &row, wanted)?;
    let mut steps = Vec::with_capacity(offsets.len());
    view.each_record(&offsets, parts_left(is_erased), |record| {
        steps.push(step_in(view, record, is_erased)?);
        Ok(())
    })?;
    if let Some(sealed) = row.sealed {
        let seal = view
            .record(sealed.offset, Parts::Front)?
            .seal()
            .cloned()
            .ok_or_else(|| view.misplaced(sealed.offset))?;
        return Ok(Trace::sealed(seal, first.body, steps));
    }
    let Entry::Start(start) = first.entry else { return Err(view.misplaced(node)) };
    Ok(Trace {
        origin: view.shared.origin().to_owned(),
        run_id: row.run.run_id.clone(),
        agent_id: row.run.agent_id.clone(),
        competency: start.competency,
        created_at: row.created_at,
        query: first.body,
        parents: row.parents,
        steps,
        seal: None,
    })
}

pub(super) fn read_step(view: View, offset: u64, without_body: bool) -> Result<RecordedStep> {
    step_in(view, view.record(offset, parts_left(without_body))?, without_body)
}

fn step_in(view: View, mut record: Record, is_erased: bool) -> Result<RecordedStep> {
    if is_erased {
        record.symbols.clear();
    }
    let offset = record.offset;
    record.into_step().ok_or_else(|| view.misplaced(offset))
}

/// The files are rewritten only after an erasure is recorded.
fn parts_left(is_erased: bool) -> Parts {
    if is_erased { Parts::Front } else { Parts::All }
}
