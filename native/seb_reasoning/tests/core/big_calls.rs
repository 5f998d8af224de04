//! A call of very many steps is like any other, and holds up nobody while it is prepared.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;
use std::{fs, io, thread};

use parking_lot::Mutex;
use seb_reasoning::disk::{Change, DiskHook};
use seb_reasoning::store::{Effort, Retry};
use seb_reasoning::{
    Config, Error, EventType, Page, ParentKind, Query, Standing, StartOptions, Step, Store, TraceLevel,
};
use serde_json::json;
use tempfile::TempDir;

use crate::logs::{Log, events_of, exported, history, marked, with_symbol};
use crate::support::{by, field, files_in, record, thought_step, try_step};

const STEPS: usize = 1500;

/// Over a megabyte in all, so that the scratch file is written to.
fn many_steps() -> Vec<Step> {
    let step = |number: usize| {
        let level = if number.is_multiple_of(2) { "restricted" } else { "public-safe" };
        let content = format!("{number:01000}");
        json!({"type": "Thought", "content": content, "symbols": [format!("s{number}"), "all"], "traceLevel": level})
    };
    (0..STEPS).map(|number| try_step(&step(number)).unwrap()).collect()
}

fn assert_whole(log: &Log, id: &str, steps: &[Step]) {
    let bundle = exported(log, id, None);
    assert_eq!(log.verify(&bundle).unwrap().withheld, 0);
    let bodies = bundle.trace.steps.iter().map(|step| step.body.as_ref().unwrap());
    assert!(bodies.eq(steps.iter().map(Step::body)));
    let public = Page { max_trace_level: Some(TraceLevel::PublicSafe), ..Page::default() };
    for (symbol, is_public) in [("all", true), ("s0", false), ("s1499", true)] {
        assert_eq!(with_symbol(log, symbol), [id]);
        assert_eq!(log.find(&Query::Symbol(symbol.into()), &public).unwrap().len(), usize::from(is_public));
    }
}

#[test]
fn a_big_trace_is_recorded_imported_and_erased_like_a_small_one() {
    let (mut log, mut steps) = (Log::new(), many_steps());
    let [base, claim] = ["base", "claim"].map(|name| marked(&log, name));
    let challenge = json!({"type": "Challenge", "target_trace_id": claim, "counter_evidence": "no"});
    steps.insert(700, try_step(&challenge).unwrap());
    steps.push(try_step(&json!({"type": "Conclude", "conclusion": "so", "confidence": 0.5})).unwrap());
    let parents = vec![(ParentKind::Extends, base.clone())];
    let options = StartOptions { run_id: Some("big".into()), parents, ..by("a") };
    let id = log.record_trace(&options, "test", &steps).unwrap().to_string();
    let after = marked(&log, "after");

    let mut copy = Log::trusting(&[&log]);
    for id in [&id, &base, &claim] {
        copy.import(&exported(&log, id, None)).unwrap();
    }
    let holds = |log: &Log| {
        assert_whole(log, &id, &steps);
        assert_eq!(log.standing(&claim), Ok(Standing::Disputed));
        assert_eq!(field(&events_of(log, EventType::Challenge)[0], "counter_evidence"), "no");
        assert_eq!(log.find(&Query::Ancestors(id.clone()), &Page::default()).unwrap(), [&*base, &*claim]);
    };
    copy.always(holds);
    log.always(|log| {
        holds(log);
        assert!(history(log).iter().map(|event| event.offset).eq(0..log.synced_offset()));
        assert_eq!(field(&events_of(log, EventType::TraceComplete)[2], "confidence"), 0.5);
        assert_eq!(log.record_trace(&options, "test", &steps).unwrap().to_string(), id);
        log.verify(&exported(log, &after, None)).unwrap();
    });
    log.erase(&id, &"asked".into()).unwrap();
    log.always(|log| assert_eq!((with_symbol(log, "all"), log.files_holding("s1499")), (vec![], vec![])));
}

#[test]
fn a_big_call_that_is_refused_at_its_last_step_records_nothing() {
    let (log, mut steps) = (Log::new(), many_steps());
    let stray = json!({"type": "Challenge", "target_trace_id": "nobody", "counter_evidence": "no"});
    steps.push(try_step(&stray).unwrap());
    let files = files_in(log.path());
    assert_eq!(log.refusal(|store| store.record_trace(&by("a"), "test", &steps)), "not_found");
    assert_eq!(files_in(log.path()), files);
}

#[test]
fn a_big_call_is_packed_though_its_records_are_not_all_held() {
    let mut log = Log::new();
    // Symbols stay in the records, so these have over 16 MiB of them.
    let step =
        |number| json!({"type": "Thought", "content": number, "symbols": [format!("{number:030000}")]});
    let steps = Vec::from_iter((0..600).map(|number| try_step(&step(number)).unwrap()));
    let id = log.record_trace(&by("a"), "test", &steps).unwrap().to_string();
    let whole = log.get_trace(&id).unwrap();
    log.restart();
    assert!(fs::metadata(&log.segments()[0]).unwrap().len() < 20 << 20);
    assert!(log.get_trace(&id).unwrap() == whole);
    log.passes();
}

#[test]
fn one_step_can_have_very_many_symbols() {
    let mut log = Log::new();
    let symbols = Vec::from_iter((0..1000).map(|number| format!("s{number}")));
    let run_id = log.start_trace(&by("a")).unwrap();
    for level in ["restricted", "public-safe"] {
        let step = json!({"type": "Thought", "content": "x", "symbols": symbols, "traceLevel": level});
        log.emit_step(&run_id, &try_step(&step).unwrap()).unwrap();
    }
    let id = log.finalize(&run_id).unwrap().to_string();
    let public = Page { max_trace_level: Some(TraceLevel::PublicSafe), ..Page::default() };
    log.always(|log| {
        assert_eq!(log.find(&Query::Symbol("s999".into()), &public).unwrap(), [&*id]);
        assert_eq!(log.get_trace(&id).unwrap().symbols().len(), 1000);
    });
}

/// Holds up each large write to a file with this extension, until it is told to go on.
#[derive(Debug)]
struct Gate {
    extension: &'static str,
    reached: Sender<()>,
    go_on: Mutex<Receiver<()>>,
}

impl DiskHook for Gate {
    fn before(&self, path: &Path, change: Change) -> io::Result<()> {
        let is_large = matches!(change, Change::Write { bytes, .. } if bytes.len() > 100_000);
        if is_large && path.extension().is_some_and(|found| found == self.extension) {
            let _ = self.reached.send(());
            let _ = self.go_on.lock().recv();
        }
        Ok(())
    }
}

/// Records a big trace, and runs `meanwhile` while the given number of its writes have passed.
fn during_big_call(extension: &'static str, passed: usize, meanwhile: impl FnOnce(&Log)) -> Log {
    let ((reached, arrivals), (permits, go_on)) = (channel(), channel());
    let log = Log::with(|config| {
        config.disk_hook = Some(Arc::new(Gate { extension, reached, go_on: go_on.into() }))
    });
    let steps = many_steps();
    let id = thread::scope(|scope| {
        let call = scope.spawn(|| log.record_trace(&by("big"), "test", &steps));
        (0..passed).for_each(|_| permits.send(()).unwrap());
        (0..=passed).for_each(|_| arrivals.recv().unwrap());
        meanwhile(&log);
        drop(permits);
        call.join().unwrap().unwrap()
    });
    assert_whole(&log, &id.to_string(), &steps);
    log
}

#[test]
fn others_record_and_read_while_a_big_call_is_prepared() {
    let log = during_big_call("tmp", 0, |log| {
        let id = record(log, "small", "hm");
        assert_eq!(log.list(&Page::default()).unwrap(), [id]);
        assert_eq!(log.find(&Query::Open, &Page::default()).unwrap(), [""; 0]);
    });
    assert_eq!(log.passes().sealed, 2);
}

#[test]
fn others_emit_while_a_big_call_is_written_and_a_kill_then_leaves_nothing_of_it() {
    let killed = TempDir::new().unwrap();
    let log = during_big_call("seg", 1, |log| {
        let run_id = log.start_trace(&by("small")).unwrap();
        assert_eq!(log.emit_step(&run_id, &thought_step("hm")), Ok(0));
        fs::create_dir(killed.path().join("log")).unwrap();
        for file in files_in(log.path()) {
            fs::copy(&file, killed.path().join(file.strip_prefix(log.path()).unwrap())).unwrap();
        }
        assert!(!log.files_holding("s700").is_empty());
    });
    log.sync().unwrap();
    assert_eq!((log.passes().sealed, log.passes().open), (1, 1));
    assert_eq!(Store::open(Config::new(killed.path())).unwrap().synced_offset(), 0);
}

#[test]
fn a_read_ends_at_its_deadline_or_when_it_is_interrupted_but_a_write_does_not() {
    let log = Log::new();
    let id = marked(&log, "x");
    let late = log.without_waiting_until(Effort::Full, Some(Instant::now()), |store| store.get_trace(&id));
    assert_eq!(late.unwrap_err(), Error::Retry(Retry::OnCpu));
    let interrupted = |first: fn(&Store)| {
        log.without_waiting(Effort::Full, |store| {
            first(store);
            log.interrupt_reads();
            store.get_trace(&id).map(drop)
        })
    };
    assert_eq!(interrupted(|_| {}), Err(Error::NotStarted));
    assert!(interrupted(|store| drop(record(store, "a", "hm"))).is_ok());
    assert!(log.get_trace(&id).is_ok());
}
