//! Taking in the traces of other logs.

use std::collections::HashMap;
use std::sync::Arc;

use super::txn::{Txn, announcements, check_parent_count};
use super::view::View;
use super::{Ack, Store};
use crate::bundle::{Bundle, Verified};
use crate::hash::Digest;
use crate::index::schema::{self, Node};
use crate::record::{Entry, ImportedStep, Run, Sealed, Source};
use crate::step::{Step, StepType};
use crate::trace::{Header, Parent, RecordedStep};
use crate::{Error, Limits, Result, critique};

impl Store {
    /// Verifies a bundle, trusting this log's keys and the configured ones.
    pub fn verify(&self, bundle: &Bundle) -> Result<Verified> {
        bundle.verify(&self.trusted_keys()?)
    }

    /// Verifies a bundle from a trusted signer and stores it with its proof. Importing it again
    /// changes nothing. Its parents may come later.
    pub fn import(&self, bundle: &Bundle) -> Result<Digest> {
        self.verify(bundle)?.require_trust()?;
        self.import_verified(bundle)
    }

    pub(crate) fn import_verified(&self, bundle: &Bundle) -> Result<Digest> {
        let (seal, trace) = (bundle.seal()?, &bundle.trace);
        let header = &seal.header;
        self.check_limits(header, bundle)?;
        let sources = sources(&header.parents, &trace.steps);
        let (origin, run) = (Some(header.origin.clone()), Arc::new(Run::of(header)));
        let by = Sealed { origin, run, trace_id: seal.trace_id, status: header.status };
        self.call(Ack::Synced, |view| {
            let mut txn = Txn::begin(view)?;
            if txn.view().get::<Node>(&schema::trace_id(&seal.trace_id.0))?.is_some() {
                return Ok(seal.trace_id);
            }
            check_not_replayed(txn.view(), header)?;
            let withheld = header.query_hash.is_some() && trace.query.is_none();
            let start =
                Entry::ImportStart { by: Box::new(by.clone()), query_hash: header.query_hash, withheld };
            let node = txn.append(start, Vec::new(), trace.query.clone())?;
            for (index, step) in (0..).zip(&trace.steps) {
                let RecordedStep { timestamp, step_hash, step_type, level, symbols, body } = step.clone();
                let withheld = body.is_none();
                let step =
                    ImportedStep { by: by.clone(), index, timestamp, step_hash, step_type, level, withheld };
                txn.append(Entry::ImportStep(Box::new(step)), symbols, body)?;
            }
            let imported =
                Entry::Import { seal: Box::new(seal.clone()), proof: Box::new(bundle.proof.clone()) };
            let placed = |source: Source| Source { offset: node + 1 + source.offset, ..source };
            let parents = sources.iter().map(|(parent, source)| (*parent, source.map(placed)));
            for entry in std::iter::once(imported).chain(announcements(&by, parents)) {
                txn.append(entry, Vec::new(), None)?;
            }
            Ok(seal.trace_id)
        })
    }

    fn check_limits(&self, header: &Header, Bundle { trace, .. }: &Bundle) -> Result<()> {
        let limits = self.limits();
        limits.check_agent(&header.agent_id)?;
        limits.check_id("run_id", &header.run_id)?;
        limits.check_id("competency", &header.competency)?;
        check_parent_count(header.parents.len())?;
        let bodies = || trace.steps.iter().flat_map(|step| &step.body).chain(&trace.query);
        self.check_trace_size(trace.steps.len(), bodies())?;
        bodies().try_for_each(|body| body.value()?.canonical_within("a step or query", limits).map(drop))
    }
}

fn check_not_replayed(view: View, header: &Header) -> Result<()> {
    let problem = if header.origin == view.shared.origin() {
        "that is this log, which holds no such trace"
    } else if view.get::<()>(&schema::imported(header))?.is_some() {
        "another trace has that number"
    } else if view.get::<Node>(&schema::run(&header.run_id, Some(&header.origin)))?.is_some() {
        "another trace has its run id"
    } else {
        return Ok(());
    };
    let Header { origin, agent_id, sequence_no, .. } = header.clone();
    Err(Error::Replay { origin, agent_id, sequence_no, problem })
}

/// The step that gave the trace each parent, with its index in place of its offset.
fn sources<'p>(parents: &'p [Parent], steps: &[RecordedStep]) -> Vec<(&'p Parent, Option<Source>)> {
    let (mut by_target, mut by_kind) = (HashMap::new(), HashMap::new());
    for (offset, step) in (0..).zip(steps) {
        if let Some(body) = step.body.as_ref().filter(|_| critique::is_critique(step.step_type.as_ref()))
            && let Some((said, index, _)) = body.value().ok().as_ref().and_then(critique::read_step)
        {
            by_kind.insert(said.severity.parent_kind(), Some(Source { offset, target_step: Some(index) }));
        }
        let names =
            matches!(step.step_type, Some(StepType::Challenge | StepType::Rebuttal | StepType::Compose));
        let parsed = step
            .body
            .as_ref()
            .filter(|_| names)
            .map(|body| Step::parse(body.json().as_bytes(), &Limits::CEILING));
        let Some(Ok(Step { targets, target_step, .. })) = parsed else { continue };
        let source = Source { offset, target_step };
        if let Some((kind, _)) = targets.first() {
            let of_kind = parents.iter().filter(|parent| parent.kind == *kind);
            by_kind
                .entry(*kind)
                .and_modify(|lone| *lone = None)
                .or_insert_with(|| Some(source).filter(|_| of_kind.count() <= targets.len()));
        }
        for target in targets {
            by_target.entry(target).or_insert(source);
        }
    }
    // A step may name its target by a run id that only the other log knows, so a step that is
    // alone of its kind counts too, if it can account for every parent of that kind.
    let source = |parent: &Parent| {
        by_target.get(&(parent.kind, parent.target.id())).copied().or_else(|| *by_kind.get(&parent.kind)?)
    };
    parents.iter().map(|parent| (parent, source(parent))).collect()
}
