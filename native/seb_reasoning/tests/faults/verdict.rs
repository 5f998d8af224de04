//! What must hold after any fault.

use std::sync::Arc;

use seb_reasoning::checkpoint::Note;
use seb_reasoning::keys::PublicKey;
use seb_reasoning::store::{Report, check};
use seb_reasoning::{Digest, Notice, Page, Query, Store};

use crate::machine::{DATA_DIR, Machine, Scene};
use crate::support::{file_holding, step};
use crate::workload::{Call, make};

pub type Verdict<T = ()> = Result<T, String>;

/// What the store acknowledged. Traces are named by run id.
#[derive(Debug, Clone)]
pub enum Promise {
    Step(&'static str, u32),
    Sealed(&'static str, Digest),
    /// The erasure was asked for, so it is either done whole or not at all.
    MayBeErased(&'static str),
    Erased(&'static str),
    Key {
        new: PublicKey,
        old_pem: String,
    },
    Checkpoint(Arc<Note>),
}

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// Text that only this trace has: that of its step 0, and of its step 1 or its query.
pub fn text_of(run_id: &str, index: u32) -> String {
    format!("secret {index} of {run_id}.")
}

/// Restarts the store, and returns the scene just after it acknowledged a new trace.
pub fn recover(scene: Scene, new_run_id: &'static str) -> Verdict<Scene> {
    let (promises, machine) = (scene.promises.clone(), Machine::boot(scene));
    promises.iter().try_for_each(|promise| holds_before_opening(&machine, promise))?;
    if !promises.is_empty() {
        // An erasure may be unfinished until the log is opened, and the check rightly says so.
        let report = check(&machine.path(DATA_DIR), None, &[], |_, _| {}).map_err(text)?;
        let is_sound = report
            .notices
            .iter()
            .all(|notice| matches!(notice, Notice::NotErased { .. } | Notice::FromJournal { .. }));
        require!(is_sound && report.problems.is_empty(), "check: {:?} {:?}", report.problems, report.notices);
    }
    let store = machine.open().map_err(|error| format!("it does not open: {error}"))?;
    require!(!store.notices().iter().any(|notice| notice.is_loss()), "{:?}", store.notices());

    let mut erased = Vec::new();
    for promise in &promises {
        holds(&machine, &store, promise, &mut erased).map_err(|problem| format!("{promise:?}: {problem}"))?;
    }
    make(&machine, &store, Call::Record(new_run_id))
        .map_err(|error| format!("it takes no write: {error}"))?;
    let (report, keys) = (audit(&machine, None)?, store.keys().map_err(text)?);
    require!(report.erased == erased.len() as u64, "{} erasures are recorded, of {erased:?}", report.erased);
    require!(
        report.keys == keys && report.events == store.synced_offset(),
        "the store differs from {report:?}"
    );
    let scene = machine.scene();
    store.close().map_err(text)?;
    Ok(scene)
}

/// What was removed must be gone even if the store is never started again.
fn holds_before_opening(machine: &Machine, promise: &Promise) -> Verdict {
    match promise {
        Promise::Erased(run_id) => is_gone(machine, run_id),
        Promise::Key { old_pem, .. } => is_in_no_file(machine, old_pem),
        _ => Ok(()),
    }
}

fn holds(machine: &Machine, store: &Store, promise: &Promise, erased: &mut Vec<&'static str>) -> Verdict {
    let is_whole = |run_id| Ok::<_, String>(store.get_trace(run_id).map_err(text)?.steps[0].body.is_some());
    let find = |symbol| store.find(&Query::Symbol(symbol), &Page::default()).map_err(text);
    match *promise {
        Promise::Step(run_id, index) => {
            let trace = store.get_trace(run_id).map_err(text)?;
            let found = trace.steps.get(index as usize).ok_or("it is missing")?.body.as_ref();
            let asked = |promise: &Promise| matches!(promise, Promise::MayBeErased(id) if *id == run_id);
            let is_erased = machine.state().scene.promises.iter().any(asked) && !is_whole(run_id)?;
            let wanted = (!is_erased).then(|| step(&text_of(run_id, index)));
            require!(
                found.map(|body| body.json()) == wanted.as_ref().map(|step| step.body().json()),
                "it is {found:?}"
            );
        }
        Promise::Sealed(run_id, trace_id) => {
            let verified =
                store.bundle(run_id).and_then(|bundle| bundle.verify(&store.keys()?)?.require_trust());
            require!(verified.map_err(text)?.trace_id == trace_id, "it has another id");
            let wanted = Vec::from_iter(is_whole(run_id)?.then(|| trace_id.to_string()));
            require!(find(text_of(run_id, 0))? == wanted, "its symbol does not find {wanted:?}");
        }
        // One that was refused after the failure may be of a trace that was never recorded.
        Promise::MayBeErased(run_id) if is_whole(run_id) == Ok(false) => {
            erased.push(run_id);
            is_gone(machine, run_id)?;
        }
        Promise::MayBeErased(_) => {}
        Promise::Erased(run_id) => require!(erased.contains(&run_id), "it is back"),
        Promise::Key { new, .. } => require!(store.public_key() == Ok(new), "it is not the log's key"),
        Promise::Checkpoint(ref note) => drop(audit(machine, Some(note))?),
    }
    Ok(())
}

fn audit(machine: &Machine, checkpoint: Option<&Note>) -> Verdict<Report> {
    let report = check(&machine.path(DATA_DIR), checkpoint, &[], |_, _| {}).map_err(text)?;
    require!(
        report.problems.is_empty() && report.notices.is_empty(),
        "check: {:?} {:?}",
        report.problems,
        report.notices
    );
    Ok(report)
}

fn is_gone(machine: &Machine, run_id: &str) -> Verdict {
    (0..2).try_for_each(|index| is_in_no_file(machine, &text_of(run_id, index)))
}

fn is_in_no_file(machine: &Machine, secret: &str) -> Verdict {
    file_holding(&machine.path(""), secret).map_or(Ok(()), |file| Err(format!("{file:?} holds {secret:?}")))
}

fn text(error: seb_reasoning::Error) -> String {
    error.to_string()
}
