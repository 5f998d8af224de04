//! Recording critiques, and reading those of a trace.

use super::view::View;
use super::{Ack, StartOptions, StateChange, Store};
use crate::critique::{self, Critique, JudgedStep, RecordedCritique};
use crate::hash::Digest;
use crate::index::schema::{Node, Row};
use crate::log::Parts;
use crate::trace::{Parent, ParentKind, Target};
use crate::{Error, Result};

const COMPETENCY: &str = "critique";

impl Store {
    /// Records a critique of one step of a trace, open or sealed, together with any `change`.
    pub fn critique(
        &self,
        target: &str,
        step_index: u32,
        critique: &Critique,
        options: &StartOptions,
        change: Option<&StateChange>,
    ) -> Result<Digest> {
        let (id, judged) = self.call(Ack::Queued, |view| {
            let node = view.resolve(target)?;
            let row = view.row(node)?;
            let missing =
                || Error::NoSuchStep { id: target.to_owned(), step_index, step_count: row.step_count };
            Ok((row.id(), judged_step(view, node, &row, step_index)?.ok_or_else(missing)?))
        })?;
        let mut step = critique.step(&judged, self.limits())?;
        step.targets = vec![(critique.severity.parent_kind(), id)];
        self.record_trace_with(options, COMPETENCY, &[step], change)
    }

    /// Likewise for a step that was seen in another log, whose trace need not be here yet.
    pub fn critique_elsewhere(
        &self,
        judged: &JudgedStep,
        critique: &Critique,
        options: &StartOptions,
        change: Option<&StateChange>,
    ) -> Result<Digest> {
        if judged.origin == self.origin() {
            return self.critique(&judged.run_id, judged.index, critique, options, change);
        }
        let step = critique.step(judged, self.limits())?;
        let JudgedStep { origin, run_id, index, step_hash, .. } = judged.clone();
        let mut opening = self.opening(options, COMPETENCY)?;
        let target = Target::Open { origin, run_id, step: Some((index, step_hash)) };
        opening.elsewhere = Some(Parent { kind: critique.severity.parent_kind(), target });
        self.record_opened(&opening, &[step], change)
    }

    /// The critiques of a trace, most severe first and otherwise oldest first. Those that are
    /// erased or withheld are left out.
    pub fn critiques(&self, id: &str) -> Result<Vec<RecordedCritique>> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let (row, mut critiques) = (view.row(node)?, Vec::new());
            for kind in [ParentKind::Challenges, ParentKind::Comments] {
                for child in view.children(node, |found| found == kind)? {
                    critiques.extend(
                        read(view, child, node, &row)?
                            .filter(|found| found.critique.severity.parent_kind() == kind),
                    );
                }
            }
            critique::merge(&mut critiques);
            Ok(critiques)
        })
    }

    /// The critique that the trace `id` is, if it is one of the trace `target`.
    pub fn critique_of(&self, target: &str, id: &str) -> Result<Option<RecordedCritique>> {
        self.call(Ack::Synced, |view| {
            let (node, child) = (view.resolve(target)?, view.resolve(id)?);
            let Some(found) = read(view, child, node, &view.row(node)?)? else { return Ok(None) };
            let kind = found.critique.severity.parent_kind();
            Ok(view.parents(child, |own| own == kind)?.contains(&node).then_some(found))
        })
    }
}

fn judged_step(view: View, node: Node, row: &Row, index: u32) -> Result<Option<JudgedStep>> {
    let record = (index < row.step_count).then(|| view.step(node, row, index, Parts::Front)).transpose()?;
    Ok(record.and_then(|record| {
        let origin = row.origin_or(view.shared.origin()).to_owned();
        Some(JudgedStep {
            origin,
            run_id: row.run.run_id.clone(),
            index,
            step_hash: record.body_hash()?,
            level: record.level(),
        })
    }))
}

/// Any agent can emit a step of that type, so one counts only if the step it names is the target's.
pub(super) fn read(
    view: View,
    child: Node,
    target: Node,
    target_row: &Row,
) -> Result<Option<RecordedCritique>> {
    let row = view.row(child)?;
    let Some(sealed) = row.completed().filter(|_| row.step_count == 1) else {
        return Ok(None);
    };
    if view.is_erased(child)? || !critique::is_critique(view.step(child, &row, 0, Parts::Front)?.step_type())
    {
        return Ok(None);
    }
    let step = view.step(child, &row, 0, Parts::All)?;
    let body = step.body.as_ref().map(crate::Body::value).transpose()?;
    let Some((critique, step_index, step_hash)) = body.as_ref().and_then(critique::read_step) else {
        return Ok(None);
    };
    let is_bound = judged_step(view, target, target_row, step_index)?
        .is_some_and(|judged| judged.step_hash == step_hash);
    let mirror = row.run.agent_id.clone();
    Ok(is_bound.then(|| RecordedCritique {
        critique,
        step_index,
        mirror,
        trace_id: sealed.trace_id,
        level: step.level(),
    }))
}
