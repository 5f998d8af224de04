//! The calls that faults are injected into, one at a time so that each run makes the same changes.

use std::fs;
use std::sync::Arc;

use seb_reasoning::checkpoint::Note;
use seb_reasoning::{Result, StartOptions, Store};

use crate::machine::{KEY_FILE, Machine};
use crate::support::step;
use crate::verdict::{Promise, Verdict, text_of};

#[derive(Debug, Clone, Copy)]
pub enum Call {
    Record(&'static str),
    /// Emits the step with this index, and syncs.
    Emit(&'static str, u32),
    Finalize(&'static str),
    Erase(&'static str),
    Rotate,
    Checkpoint,
    /// Syncs so many single steps, each by itself.
    Trickle(&'static str, u32),
}

use Call::{Checkpoint, Emit, Erase, Finalize, Record, Rotate, Trickle};

/// The calls made between each opening of the store and its closing.
pub type Script = &'static [&'static [Call]];

/// `long` has records in several segments, which it shares with other traces.
pub const WORKLOAD: Script = &[
    &[
        Record("first"),
        Emit("long", 0),
        Record("old"),
        Emit("open", 0),
        Checkpoint,
        Emit("long", 1),
        Finalize("long"),
        Erase("old"),
        Record("fills"),
        Record("active"),
        Erase("active"),
        Rotate,
        Record("rotated"),
        Checkpoint,
    ],
    &[Emit("open", 1), Erase("long"), Record("last"), Checkpoint],
];

pub const RECOVERY: Script = &[&[Checkpoint, Record("recovered")]];

/// Runs until the store is closed after a failure, and notes all that it acknowledges.
pub fn run(machine: &Arc<Machine>, script: Script) -> Verdict {
    let will_fail = machine.state().failure.is_some();
    let has_failed = || will_fail && machine.state().failure.is_none();
    let excuse = |what: &dyn std::fmt::Debug, error| {
        if has_failed() { Ok(()) } else { Err(format!("{what:?} failed with no fault: {error}")) }
    };
    for calls in script {
        let store = match machine.open() {
            Ok(store) => store,
            Err(error) => return excuse(&"open", error),
        };
        for &call in *calls {
            let must_refuse = machine.state().is_broken && !matches!(call, Checkpoint);
            match make(machine, &store, call) {
                Ok(()) if must_refuse => return Err(format!("{call:?} was acknowledged after the failure")),
                Ok(()) => {}
                Err(error) => excuse(&call, error)?,
            }
        }
        store.close().or_else(|error| excuse(&"close", error))?;
        if has_failed() {
            break;
        }
    }
    Ok(())
}

pub fn make(machine: &Machine, store: &Store, call: Call) -> Result<()> {
    match call {
        Record(run_id) => {
            let (run, query) = (Some(run_id.to_owned()), Some(text_of(run_id, 1).into()));
            let options = StartOptions { run_id: run, query, ..StartOptions::default() };
            let trace_id = store.record_trace(&options, "test", &[step(&text_of(run_id, 0))])?;
            machine.promise(Promise::Step(run_id, 0));
            machine.promise(Promise::Sealed(run_id, trace_id));
        }
        Emit(run_id, index) => {
            store.emit_step_at(run_id, index, &step(&text_of(run_id, index)), None)?;
            store.sync()?;
            machine.promise(Promise::Step(run_id, index));
        }
        Trickle(run_id, count) => {
            (0..count).try_for_each(|index| make(machine, store, Emit(run_id, index)))?
        }
        Finalize(run_id) => machine.promise(Promise::Sealed(run_id, store.finalize(run_id)?)),
        Erase(run_id) => {
            machine.promise(Promise::MayBeErased(run_id));
            store.erase(run_id, &"asked for".into())?;
            machine.promise(Promise::Erased(run_id));
        }
        Rotate => {
            let old = fs::read_to_string(machine.path(KEY_FILE)).unwrap();
            machine.promise(Promise::Key { new: store.rotate_key()?, old_pem: old });
        }
        Checkpoint => machine.promise(Promise::Checkpoint(Arc::new(Note::parse(&store.checkpoint()?)?))),
    }
    Ok(())
}
