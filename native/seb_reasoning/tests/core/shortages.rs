//! A store that recovers by itself, once what made its disk fail has passed.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use seb_reasoning::disk::{Change, DiskHook};
use seb_reasoning::store::{Effort, Health, Recovery};
use seb_reasoning::{
    Closed, Delivery, Mode, Page, ParentKind, Partition, Query, StartOptions, Status, Store, SubscribeOptions,
};
use serde_json::json;

use crate::files::file_with_symbol_hash;
use crate::logs::{Log, exported, history, marked, with_symbol};
use crate::support::{by, events_until, field, next, record, thought_step, try_step};

type Refuses = fn(&Path, &Change) -> bool;

/// A disk that refuses some changes for a while, and can hold up the first so that calls queue behind it.
#[derive(Debug, Default)]
struct Shortage {
    refuses: Mutex<Option<Refuses>>,
    hold: Mutex<()>,
    /// Whether a segment's fsync has failed with nothing written to it since, and whether one was repeated then.
    fsync: Mutex<(bool, bool)>,
    /// How often the index's keys were written since an erasure was refused.
    keyrings: AtomicUsize,
}

impl DiskHook for Shortage {
    fn before(&self, path: &Path, change: Change) -> io::Result<()> {
        let is_refused = self.refuses.lock().is_some_and(|refuses| refuses(path, &change));
        let (has_failed, was_repeated) = &mut *self.fsync.lock();
        match change {
            Change::Sync if is_segment(path) => *was_repeated |= std::mem::replace(has_failed, is_refused),
            Change::Write { .. } if is_segment(path) => *has_failed = false,
            Change::Rename { to } if to.ends_with("index.redb.keys") => {
                _ = self.keyrings.fetch_add(1, SeqCst)
            }
            _ => {}
        }
        if is_refused {
            drop(self.hold.lock());
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(())
    }
}

fn is_segment(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "seg")
}

const NO_FILES: Refuses = |_, change| matches!(change, Change::Create);
const NO_SPACE: Refuses = |_, change| matches!(change, Change::Write { .. });
const NO_SYNC: Refuses = |path, change| is_segment(path) && matches!(change, Change::Sync);

struct Scene {
    log: Log,
    disk: Arc<Shortage>,
    health: Mutex<Receiver<Health>>,
}

impl Scene {
    /// Every batch begins a segment.
    fn new() -> Self {
        let (disk, (sender, health)) = (Arc::<Shortage>::default(), channel());
        let log = Log::with(|config| {
            (config.recovers, config.segment_bytes, config.disk_hook) =
                (true, 1, Some(Arc::clone(&disk) as _));
        });
        log.watch_health(Box::new(move |health| drop(sender.send(health.clone()))));
        Self { log, disk, health: health.into() }
    }

    /// Makes `calls` just before the store meets the shortage, none of which reaches the disk.
    fn fail_after<T>(&self, refuses: Refuses, calls: impl FnOnce(&Store) -> T) -> (T, u64) {
        self.log.sync().unwrap();
        let hold = self.disk.hold.lock();
        *self.disk.refuses.lock() = Some(refuses);
        let outcome = self.log.without_waiting(Effort::Full, |store| Ok(calls(store))).unwrap();
        drop(hold);
        assert!(matches!(self.next_health(), Health::Failed(error) if error.kind() == "storage_failed"));
        outcome
    }

    fn recover(&self) -> Recovery {
        *self.disk.refuses.lock() = None;
        let Health::Recovered(recovery) = self.next_health() else { panic!("it failed again") };
        assert!(!self.disk.fsync.lock().1, "a failed fsync was repeated");
        recovery
    }

    fn next_health(&self) -> Health {
        self.health.lock().recv_timeout(Duration::from_secs(120)).unwrap()
    }
}

fn owned(run_id: &str) -> StartOptions {
    StartOptions { run_id: Some(run_id.into()), owner: Some(run_id.into()), ..by("a") }
}

fn fates(recovery: Recovery) -> Vec<(String, u32, Option<Status>)> {
    let fates = recovery.owned.into_iter().inspect(|trace| assert_eq!(trace.owner, trace.run_id.as_bytes()));
    let mut fates =
        Vec::from_iter(fates.map(|it| (it.run_id, it.step_count, it.ending.map(|ending| ending.0))));
    fates.sort();
    fates
}

#[test]
fn what_was_acknowledged_is_kept_and_what_was_refused_is_not() {
    for refuses in [NO_FILES, NO_SPACE, NO_SYNC] {
        let mut scene = Scene::new();
        let (log, before) = (&scene.log, marked(&scene.log, "before"));
        let conclusion = try_step(&json!({"type": "Conclude", "conclusion": "so", "confidence": 1})).unwrap();
        for run_id in ["old", "finalized"] {
            log.emit_step(&log.start_trace(&owned(run_id)).unwrap(), &thought_step("0")).unwrap();
        }
        let mut live = log.subscribe(Partition::All, SubscribeOptions::default()).unwrap();
        let generation = log.generation();
        let (_, owed) = scene.fail_after(refuses, |store| {
            store.emit_step("old", &thought_step("1")).unwrap();
            marked(store, "refused");
            store.start_trace(&owned("new")).unwrap();
            store.add_parent("new", ParentKind::Extends, &before).unwrap();
            store.finalize("finalized").unwrap();
            store.emit_step_at("implicit", 0, &conclusion, None).unwrap();
        });
        assert!(matches!(next(&mut live), Delivery::Closed(Closed::Failed(_))));
        assert_eq!(log.emit_step("old", &thought_step("2")).unwrap_err().kind(), "storage_failed");
        assert_eq!(log.get_trace(&before).unwrap().steps.len(), 1);

        let expected = [("finalized".into(), 1, None), ("new".into(), 0, None), ("old".into(), 2, None)];
        assert_eq!(fates(scene.recover()), expected);
        assert_eq!(log.emit_step("old", &thought_step("2")), Ok(2));
        (0..4).for_each(|_| drop(record(log, "a", "after")));
        // The offsets are synced by now, but as other events.
        assert!(log.synced_offset() >= owed);
        assert!(matches!(log.when_synced_since(generation, owed, || Box::new(drop)), Some(Err(_))));
        log.finalize("old").unwrap();
        scene.log.always(|log| {
            assert_eq!(with_symbol(log, "refused-symbol"), [""; 0]);
            assert_eq!(log.find(&Query::Open, &Page::default()).unwrap(), ["finalized", "new"]);
            assert_eq!(log.find(&Query::Ancestors("new".into()), &Page::default()).unwrap(), [&*before]);
            let steps = ["old", "implicit"].map(|id| exported(log, id, None).trace.steps.len());
            assert_eq!(steps, [3, 1]);
        });
    }
}

#[test]
fn what_a_failed_fsync_left_is_written_again_and_not_doubled() {
    let scene = Scene::new();
    // With nothing before it, no segment has to be ended first.
    scene.fail_after(NO_SYNC, |store| store.emit_step_at("run", 0, &thought_step("0"), None).unwrap());
    std::thread::sleep(Duration::from_millis(600));
    scene.recover();
    assert_eq!(history(&scene.log).len(), 2);
    scene.log.passes();
}

#[test]
fn a_trace_that_rests_on_a_lost_seal_is_abandoned_and_so_is_one_whose_owner_went_meanwhile() {
    let scene = Scene::new();
    let log = &scene.log;
    for run_id in ["base", "orphan"] {
        log.start_trace(&owned(run_id)).unwrap();
    }
    scene.fail_after(NO_SPACE, |store| {
        store.finalize("base").unwrap();
        let parents = vec![(ParentKind::Extends, "base".into())];
        store.start_trace(&StartOptions { parents, ..owned("child") }).unwrap();
    });
    log.owner_gone("orphan".into());
    assert_eq!(
        fates(scene.recover())[..2],
        [("base".into(), 0, None), ("child".into(), 0, Some(Status::Abandoned))]
    );
    let summaries = SubscribeOptions { mode: Mode::Summary, from: Some(0), ..SubscribeOptions::default() };
    let mut summaries = log.subscribe(Partition::All, summaries).unwrap();
    let mut sealed = events_until(&mut summaries).0;
    while sealed.len() < 2 {
        let Delivery::Event(event) = next(&mut summaries) else { panic!("the subscription ended") };
        sealed.push(event);
    }
    assert_eq!([field(&sealed[1], "run_id"), field(&sealed[1], "status")], ["orphan", "abandoned"]);
}

#[test]
fn an_erasure_that_failed_on_the_index_is_finished() {
    let scene = Scene::new();
    let id = marked(&scene.log, "gone");
    *scene.disk.refuses.lock() =
        Some(|path, change| path.ends_with("index.redb") && matches!(change, Change::Sync));
    assert_eq!(scene.log.erase(&id, &"asked".into()).unwrap_err().kind(), "storage_failed");
    scene.disk.keyrings.store(0, SeqCst);
    assert!(matches!(scene.next_health(), Health::Failed(_)));
    scene.recover();
    marked(&scene.log, "after");
    assert_erased_in_time(&scene);
}

#[test]
fn a_rewrite_that_has_no_room_waits_and_fails_nothing_else() {
    let scene = Scene::new();
    let id = marked(&scene.log, "gone");
    *scene.disk.refuses.lock() =
        Some(|path, change| path.to_string_lossy().ends_with(".seg.tmp") && matches!(change, Change::Sync));
    // Large enough to be packed.
    record(&scene.log, "a", &"x".repeat(300_000));
    assert_eq!(scene.log.erase(&id, &"asked".into()).unwrap_err().kind(), "storage_failed");
    scene.disk.keyrings.store(0, SeqCst);
    for _ in 0..4 {
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(scene.log.get_trace(&id).unwrap().steps[0].body, None);
        record(&scene.log, "a", "meanwhile");
    }
    *scene.disk.refuses.lock() = None;
    assert_erased_in_time(&scene);
    assert_eq!(scene.health.lock().try_recv().ok(), None);
}

/// That the erasure of `gone` is finished unasked. The store is closed afterwards.
fn assert_erased_in_time(scene: &Scene) {
    let started = Instant::now();
    // It ends by changing a key, and closing waits for that.
    while scene.disk.keyrings.load(SeqCst) == 0 {
        assert!(started.elapsed() < Duration::from_secs(120), "it was never finished");
        std::thread::sleep(Duration::from_millis(20));
    }
    scene.log.close().unwrap();
    assert_eq!(file_with_symbol_hash(scene.log.path(), "gone-symbol"), None);
    assert_eq!((scene.log.files_holding("gone-"), scene.log.passes().erased), (vec![], 1));
}
