//! Each change of a run, failed in each way.
//!
//! To stay quick, cases that leave the same disk share one restart, and each change to the index
//! takes one of its faults. Set `SEB_ALL_FAULTS` to do without both shortcuts.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher as _};

use parking_lot::Mutex;

use crate::machine::{Failure, INDEX, Machine, Moment, Point, Scene};
use crate::model::Loss;
use crate::support::require_all;
use crate::verdict::{Verdict, recover};
use crate::workload::{self, RECOVERY, Script, WORKLOAD};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Error(Failure),
    Kill,
    Power(Loss),
}

pub const CRASHES: [Fault; 5] = [
    Fault::Power(Loss::Everything),
    Fault::Power(Loss::Data),
    Fault::Power(Loss::Sectors),
    Fault::Power(Loss::Suffix),
    Fault::Kill,
];

/// A script, and each change that it makes when nothing fails.
pub struct Run {
    start: Scene,
    script: Script,
    pub moments: Vec<Moment>,
    end: Scene,
    tried: Mutex<HashSet<u64>>,
}

impl Run {
    pub fn of(start: Scene, script: Script) -> Self {
        let machine = Machine::boot(start.clone());
        machine.state().moments = Some(Vec::new());
        workload::run(&machine, script).unwrap();
        let moments = machine.state().moments.take().unwrap();
        Self { start, script, moments, end: machine.scene(), tried: Mutex::default() }
    }

    /// The scene that this fault leaves.
    pub fn suffer(&self, moment: &Moment, fault: Fault) -> Verdict<Scene> {
        match fault {
            Fault::Kill => Ok(moment.scene.clone()),
            Fault::Power(loss) => Ok(after(&moment.scene, loss, moment.point.number as u64)),
            Fault::Error(failure) => {
                // How many pages the index writes depends a little on the random ids in it, so
                // its last changes may not be made again. An earlier one is failed then.
                let earliest = if moment.point.in_index { 0 } else { moment.point.number };
                for number in (earliest..=moment.point.number).rev() {
                    let machine = Machine::boot(self.start.clone());
                    machine.state().failure = Some((Point { number, ..moment.point }, failure));
                    workload::run(&machine, self.script)?;
                    if machine.state().failure.is_none() {
                        return Ok(machine.scene());
                    }
                }
                Err("the change was not made".to_owned())
            }
        }
    }

    pub fn survives(&self, moment: &Moment, fault: Fault) -> Verdict {
        let verdict = self.suffer(moment, fault).and_then(|scene| match fault {
            Fault::Power(_) => self.survives_power_loss(scene),
            _ => self.survives_restart(moment.point, scene),
        });
        verdict.map_err(|problem| format!("{fault:?} at {} ({:?}): {problem}", moment.what, moment.point))
    }

    fn survives_power_loss(&self, scene: Scene) -> Verdict {
        let files = Vec::from_iter(scene.model.files().map(|(path, bytes)| (path, blake3::hash(bytes))));
        if self.is_new((files, scene.promises.len())) {
            recover(scene, "after the power loss")?;
        }
        Ok(())
    }

    /// The system still shows what is not durable, so what is built on that must outlast a power loss.
    fn survives_restart(&self, point: Point, scene: Scene) -> Verdict {
        if !self.is_new((point, scene.model.shape(|_| true), scene.promises.len())) {
            return Ok(());
        }
        let scene = recover(scene, "after the restart")?;
        if !self.is_new((scene.model.shape(|path| path != INDEX), scene.promises.len())) {
            return Ok(());
        }
        self.survives_power_loss(after(&scene, Loss::Everything, 0))
            .map_err(|problem| format!("after a later power loss: {problem}"))
    }

    fn is_new(&self, disk: impl Hash) -> bool {
        let mut hasher = DefaultHasher::new();
        disk.hash(&mut hasher);
        self.tried.lock().insert(hasher.finish()) || is_exhaustive()
    }

    /// The last change that is described so and that directly follows such a one.
    pub fn find(&self, before: &str, what: &str) -> &Moment {
        let moments: Vec<_> = self.moments.iter().filter(|moment| !moment.point.in_index).collect();
        let pair = moments.windows(2).rfind(|pair| pair[0].what == before && pair[1].what == what);
        pair.unwrap_or_else(|| panic!("no {what} after {before}"))[1]
    }

    /// Returns how many cases there were.
    pub fn sweep(&self) -> usize {
        let cases: Vec<_> = self
            .moments
            .iter()
            .flat_map(|moment| faults(moment).into_iter().map(move |fault| (moment, fault)))
            .collect();
        require_all(&cases, |&(moment, fault)| self.survives(moment, fault));
        self.survives_power_loss(after(&self.end, Loss::Everything, 0)).unwrap();
        cases.len() + 1
    }
}

fn after(scene: &Scene, loss: Loss, seed: u64) -> Scene {
    Scene { model: scene.model.after(loss, seed), ..scene.clone() }
}

fn is_exhaustive() -> bool {
    std::env::var_os("SEB_ALL_FAULTS").is_some()
}

fn faults(moment: &Moment) -> Vec<Fault> {
    let is_write = moment.what.starts_with("write");
    let errors = [Failure::NoSpace, Failure::Io].into_iter().chain(is_write.then_some(Failure::ShortWrite));
    let all: Vec<_> = errors.map(Fault::Error).chain(CRASHES).collect();
    if moment.point.in_index && !is_exhaustive() { vec![all[moment.point.number % all.len()]] } else { all }
}

#[test]
fn nothing_acknowledged_is_lost_whichever_change_fails() {
    let run = Run::of(Scene::empty(), WORKLOAD);
    let changes = run.moments.iter().map(|moment| &*moment.what).collect::<Vec<_>>().join(", ");
    assert!(changes.contains("after sync header, write synced, write records"), "no segment was filled");
    assert!(
        changes.contains("after sync header, write synced, create segment draft"),
        "none was ended to erase"
    );
    assert!(changes.contains("rename segment draft, create segment draft"), "no erasure spans segments");
    let (cases, in_index) = (run.sweep(), run.moments.iter().filter(|moment| moment.point.in_index).count());
    println!("first faults: {} fault points ({in_index} in the index), {cases} cases", run.moments.len());
}

#[test]
fn nothing_acknowledged_is_lost_whichever_change_of_a_recovery_fails() {
    let run = Run::of(Scene::empty(), WORKLOAD);
    let (io, torn) = (Fault::Error(Failure::Io), Fault::Power(Loss::Sectors));
    // Each first fault, and a change that shows that it left work to do.
    let firsts = [
        ("write manifest draft", "sync manifest draft", io, "rename manifest draft"),
        ("write records", "sync records", io, "write tail again"),
        ("write synced", "write records", Fault::Error(Failure::ShortWrite), "truncate segment"),
        ("write header", "sync header", Fault::Power(Loss::Data), "remove segment"),
        ("write segment draft", "sync segment draft", torn, "rename keyring draft"),
        ("write synced", "rename next key", Fault::Kill, "rename next key"),
    ];
    let (mut points, mut cases) = (0, 0);
    for (before, what, fault, work) in firsts {
        let recovery = Run::of(run.suffer(run.find(before, what), fault).unwrap(), RECOVERY);
        assert!(recovery.moments.iter().any(|moment| moment.what == work), "{fault:?} at {what}: no {work}");
        points += recovery.moments.len();
        cases += recovery.sweep();
    }
    println!("second faults, after {} first ones: {points} fault points, {cases} cases", firsts.len());
}
