//! That the sweep notices a missing fsync: the disk ignores those of one place in the code at a time.

use std::collections::BTreeSet;

use crate::machine::{Failure, Moment, Scene};
use crate::model::Loss;
use crate::support::require_all;
use crate::sweep::{Fault, Run};
use crate::workload::{RECOVERY, WORKLOAD};

const POWER: Fault = Fault::Power(Loss::Everything);

/// Each sync that an acknowledgement rests on, and a fault that shows it: at some change from the one
/// named on, or with none named, from the sync on.
const NEEDED: &[(&str, Fault, Option<&str>)] = &[
    ("sync / after create var", POWER, None),
    ("sync var/ after create data", POWER, None),
    ("sync key draft", POWER, None),
    ("sync keys/ after rename key draft", POWER, None),
    ("sync manifest draft", POWER, None),
    ("sync records", POWER, None),
    ("sync table", POWER, None),
    ("sync log/ after sync header", POWER, None),
    ("sync segment draft", POWER, None),
    ("sync log/ after rename segment draft", POWER, None),
    ("sync data/ after rename keyring draft", POWER, None),
    ("sync next key draft", POWER, None),
    ("sync keys/ after rename next key draft", POWER, None),
    ("sync keys/ after rename next key", POWER, None),
    ("sync header", Fault::Power(Loss::Sectors), None),
    ("sync log/ after rename synced draft", Fault::Kill, Some("sync header")),
];

/// Needed for what a recovered store hands out before its first write.
const OF_RECOVERY: &str = "sync tail again";

/// The others, and why nothing acknowledged rests on them.
const REDUNDANT: &[(&str, &str)] = &[
    ("sync data/ after create log", "the same directory is synced again for the manifest"),
    ("sync data/ after sync keys/", "it repeats that one, since the log's directory is still empty"),
    ("sync data/ after rename manifest draft", "a new log's index puts its keys in the same directory"),
    ("sync data/ after the start", "likewise, since a start that was killed there has made no index"),
    ("sync synced draft", "the file is made again if it is unreadable"),
    ("sync closing mark", "the mark only tells later damage from a torn write"),
    ("sync keyring draft", "an index whose keys are lost is rebuilt"),
    ("sync index", "the index is checked when it is opened, and rebuilt"),
];

#[test]
fn each_sync_is_listed() {
    let run = Run::of(Scene::empty(), WORKLOAD);
    let made = run.moments.iter().map(|moment| &*moment.what).filter(|what| what.starts_with("sync"));
    let listed = NEEDED.iter().map(|sync| sync.0).chain(REDUNDANT.iter().map(|sync| sync.0));
    assert_eq!(BTreeSet::from_iter(made), BTreeSet::from_iter(listed.chain([OF_RECOVERY])));
}

#[test]
fn without_a_sync_that_an_acknowledgement_rests_on_the_sweep_fails() {
    require_all(NEEDED, |&(sync, fault, after)| {
        let run = Run::of(Scene { ignored: Some(sync), ..Scene::empty() }, WORKLOAD);
        let outside_index = run.moments.iter().filter(|moment| !moment.point.in_index);
        let is_early = |moment: &&Moment| moment.what != after.unwrap_or(sync);
        let problem = outside_index.skip_while(is_early).find_map(|moment| run.survives(moment, fault).err());
        println!("no {sync}: {}", problem.ok_or(format!("nothing was lost with no {sync}"))?);
        Ok(())
    });
}

#[test]
fn without_the_sync_of_a_recovered_tail_the_sweep_fails() {
    let first = Run::of(Scene::empty(), WORKLOAD);
    let scene = first.suffer(first.find("write records", "sync records"), Fault::Error(Failure::Io)).unwrap();
    let run = Run::of(Scene { ignored: Some(OF_RECOVERY), ..scene }, RECOVERY);
    let problem = run.moments.iter().find_map(|moment| run.survives(moment, POWER).err());
    println!("no {OF_RECOVERY}: {}", problem.expect("nothing was lost"));
}
