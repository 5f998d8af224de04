//! Traces from other logs.

use seb_reasoning::{
    Bundle, Error, EventType, Mode, Page, Partition, Query, Standing, StartOptions, SubscribeOptions,
    TraceLevel,
};
use serde_json::json;

use crate::logs::{Log, events_of, exported, history, marked, marked_step, with_symbol};
use crate::support::{by, events_until, field, try_step};

fn run(run_id: &str, agent: &str) -> StartOptions {
    StartOptions { run_id: Some(run_id.into()), ..by(agent) }
}

fn empty_trace(log: &Log, run_id: &str, agent: &str) -> Bundle {
    exported(log, &log.record_trace(&run(run_id, agent), "test", &[]).unwrap().to_string(), None)
}

#[test]
fn both_keys_of_a_bundle_must_be_trusted() {
    let source = Log::new();
    let id = marked(&source, "x");
    let (stranger, friend, before) = (Log::new(), Log::trusting(&[&source]), exported(&source, &id, None));
    assert_eq!(stranger.verify(&before).unwrap().untrusted_key, source.public_key().ok());
    assert_eq!(stranger.refusal(|store| store.import(&before)), "untrusted");

    let public_key = source.rotate_key().unwrap();
    let after = exported(&source, &id, None);
    assert_eq!(friend.import(&after), Err(Error::Untrusted { public_key }));
    assert!(after.verify(&[public_key]).unwrap().require_trust().is_err());
    assert_eq!(friend.import(&before).unwrap().to_string(), id);
}

#[test]
fn a_trace_is_kept_with_its_own_proof_and_only_once() {
    let source = Log::new();
    let id = marked(&source, "x");
    let (mut log, bundle) = (Log::trusting(&[&source]), exported(&source, &id, None));
    log.import(&bundle).unwrap();
    marked(&source, "later");
    log.always(|log| {
        for again in [&bundle, &exported(&source, &id, Some(TraceLevel::PublicSafe))] {
            assert_eq!(log.import(again).unwrap().to_string(), id);
        }
        let kinds = Vec::from_iter(history(log).into_iter().map(|event| event.event_type));
        assert_eq!(kinds, [EventType::ImportStart, EventType::ImportStep, EventType::Import]);
        assert_eq!(exported(log, &id, None), bundle);
        assert_eq!(log.get_trace(&bundle.trace.run_id), source.get_trace(&id));
        assert_eq!(with_symbol(log, "x-symbol"), [id.as_str()]);
        assert_eq!(log.refusal(|store| store.emit_step(&id, &marked_step("y", "restricted"))), "sealed");
    });
    // The agent of that name here has numbers of its own.
    assert_eq!(log.get_trace(&marked(&log, "own")).unwrap().seal.unwrap().header.sequence_no, 1);
    assert_eq!((log.passes().imported, log.passes().sealed), (1, 1));
}

#[test]
fn another_trace_under_a_known_number_or_run_id_is_a_replay() {
    let mut source = Log::new();
    let (fork, mut log) = (source.fork(), Log::trusting(&[&source]));
    let (same_number, same_run) = (empty_trace(&fork, "other", "a"), empty_trace(&fork, "run", "b"));
    let genuine = empty_trace(&source, "run", "a");
    log.import(&genuine).unwrap();
    log.always(|log| {
        assert_eq!(log.refusal(|store| store.import(&same_number)), "replay");
        assert_eq!(log.refusal(|store| store.import(&same_run)), "replay");
    });
    assert_eq!(source.refusal(|store| store.import(&same_number)), "replay");
    assert_eq!(source.import(&genuine).unwrap().to_string(), genuine.trace.id());
    assert_eq!(source.passes().imported, 0);
}

#[test]
fn standing_is_the_same_in_whatever_order_traces_arrive() {
    let source = Log::new();
    let open = source.start_trace(&by("a")).unwrap();
    source.emit_step(&open, &marked_step("x", "public-safe")).unwrap();
    let challenge = source.challenge(&open, "no".into(), Some(0), &by("b")).unwrap().to_string();
    let claim = source.finalize(&open).unwrap().to_string();
    let composed = source.compose(std::slice::from_ref(&claim), "all".into(), &by("c")).unwrap().to_string();
    let rebuttal = source.rebut(&challenge, "yes".into(), &by("a")).unwrap().to_string();
    for order in
        [[&composed, &challenge, &claim], [&claim, &challenge, &composed], [&challenge, &claim, &composed]]
    {
        let mut log = Log::trusting(&[&source]);
        for id in order {
            log.import(&exported(&source, id, None)).unwrap();
            log.standing(id).unwrap();
        }
        log.always(|log| {
            assert_eq!(log.standing(&claim), Ok(Standing::Disputed));
            assert_eq!(log.standing(&composed), Ok(Standing::Undermined));
            assert_eq!(log.find(&Query::Standing(Standing::Disputed), &Page::default()).unwrap(), [&*claim]);
            assert_eq!(log.find(&Query::Challenges(claim.clone()), &Page::default()).unwrap(), [&*challenge]);
        });
        log.import(&exported(&source, &rebuttal, None)).unwrap();
        assert_eq!(log.standing(&claim), Ok(Standing::Upheld));
    }
}

#[test]
fn a_foreign_challenge_is_announced_with_its_origin_and_text() {
    let mut home = Log::new();
    let (claim, critic) = (marked(&home, "x"), Log::trusting(&[&home]));
    critic.import(&exported(&home, &claim, None)).unwrap();
    let run_id = home.get_trace(&claim).unwrap().run_id;
    let challenge = critic.challenge(&run_id, "it is stale".into(), Some(0), &by("b")).unwrap().to_string();
    home.config.trusted_keys = critic.keys().unwrap();
    home.restart();
    home.import(&exported(&critic, &challenge, None)).unwrap();
    home.always(|home| {
        let options = SubscribeOptions { mode: Mode::Replay, ..SubscribeOptions::default() };
        let (events, _) = events_until(&mut home.subscribe(Partition::Challenges, options).unwrap());
        let [event] = &events[..] else { panic!("{events:?}") };
        assert_eq!(event.origin, critic.origin());
        assert_eq!(
            ["challenge_id", "target_trace", "target_step_index", "counter_evidence"]
                .map(|key| field(event, key)),
            [json!(challenge), json!(claim), json!(0), json!("it is stale")]
        );
        assert_eq!(home.standing(&claim), Ok(Standing::Disputed));
    });
}

#[test]
fn a_withheld_challenge_is_not_given_the_text_of_another() {
    let source = Log::new();
    let steps = [("secret", "restricted"), ("plain", "public-safe")].map(|(text, level)| {
        let target = marked(&source, text);
        let step = json!({"type": "Challenge", "target_trace_id": target, "counter_evidence": text, "traceLevel": level});
        try_step(&step).unwrap()
    });
    let id = source.record_trace(&by("b"), "test", &steps).unwrap().to_string();
    let log = Log::trusting(&[&source]);
    log.import(&exported(&source, &id, Some(TraceLevel::PublicSafe))).unwrap();
    let events = events_of(&log, EventType::Challenge);
    let texts = Vec::from_iter(events.iter().map(|event| field(event, "counter_evidence")));
    assert_eq!(texts, [json!(null), json!("plain")]);
}

#[test]
fn what_was_withheld_stays_so_and_still_counts() {
    let source = Log::new();
    let claim = marked(&source, "x");
    let challenge = source.challenge(&claim, "no".into(), None, &by("b")).unwrap().to_string();
    let mut log = Log::trusting(&[&source]);
    let bundles = [&claim, &challenge].map(|id| exported(&source, id, Some(TraceLevel::PublicSafe)));
    for bundle in &bundles {
        log.import(bundle).unwrap();
    }
    log.always(|log| {
        assert_eq!([&claim, &challenge].map(|id| exported(log, id, None)), bundles);
        assert_eq!(log.verify(&exported(log, &claim, None)).unwrap().withheld, 2);
        assert!(with_symbol(log, "x-symbol").is_empty());
        assert_eq!(log.standing(&claim), Ok(Standing::Disputed));
        assert_eq!(field(&events_of(log, EventType::Challenge)[0], "counter_evidence"), json!(null));
        log.export(&[claim.clone(), challenge.clone()], seb_reasoning::Format::Mermaid, None).unwrap();
    });
}

#[test]
fn a_run_id_of_two_other_logs_is_ambiguous_until_this_log_has_it() {
    let sources = [Log::new(), Log::new()];
    let mut log = Log::trusting(&[&sources[0], &sources[1]]);
    let mut ids = sources.map(|source| log.import(&empty_trace(&source, "run", "a")).unwrap().to_string());
    ids.sort();
    log.always(|log| {
        let Err(Error::Ambiguous { mut candidates, .. }) = log.get_trace("run") else { panic!() };
        candidates.sort();
        assert_eq!(candidates, ids);
        assert_eq!(log.refusal(|store| store.erase("run", &"asked".into())), "ambiguous");
    });
    let own = empty_trace(&log, "run", "a").trace.id();
    log.always(|log| assert_eq!(log.get_trace("run").unwrap().id(), own));
}

#[test]
fn a_long_trace_arrives_whole_or_is_refused_by_the_limits() {
    let source = Log::new();
    let mut log = Log::trusting(&[&source]);
    let bundles = [255, 256, 257, 513].map(|count| {
        let steps = Vec::from_iter((0..count).map(|n| marked_step(&n.to_string(), "public-safe")));
        exported(&source, &source.record_trace(&by("a"), "test", &steps).unwrap().to_string(), None)
    });
    for bundle in &bundles {
        log.import(bundle).unwrap();
    }
    log.always(|log| bundles.iter().for_each(|it| assert!(log.bundle(&it.trace.id()).unwrap() == *it)));

    let strict =
        Log::with(|config| (config.trusted_keys, config.limits.max_steps) = (source.keys().unwrap(), 256));
    assert_eq!(strict.refusal(|store| store.import(&bundles[2])), "too_many");
}
