//! `max_trace_level`, wherever a body or a symbol could get out.

use seb_reasoning::{Format, Mode, Page, Partition, Query, StartOptions, SubscribeOptions, TraceLevel};
use serde_json::json;

use crate::logs::{Log, exported, marked, marked_step, text_of};
use crate::support::{by, events_until, next, try_step};

const LEVELS: [TraceLevel; 4] =
    [TraceLevel::PublicSafe, TraceLevel::WorkspaceSafe, TraceLevel::OperatorPrivate, TraceLevel::Restricted];

/// A trace with a query, a step named after each level, and a restricted challenge and composition.
fn layered(log: &Log, target: &str) -> String {
    let mut steps = Vec::from(LEVELS.map(|level| marked_step(level.as_str(), level.as_str())));
    for mut step in [
        json!({"type": "Challenge", "target_trace_id": target, "counter_evidence": "secret-evidence"}),
        json!({"type": "Compose", "sub_trace_ids": [target], "composition_rule": "secret-rule"}),
    ] {
        step["traceLevel"] = json!("restricted");
        steps.push(try_step(&step).unwrap());
    }
    let options = StartOptions { query: Some("the-question".into()), ..by("a") };
    log.record_trace(&options, "test", &steps).unwrap().to_string()
}

fn assert_shows_up_to(limit: TraceLevel, text: &str) {
    let texts = LEVELS.map(|level| (format!("{}-text", level.as_str()), level));
    let others = [("secret-evidence", LEVELS[3]), ("secret-rule", LEVELS[3])];
    for (marker, level) in texts.iter().map(|(text, level)| (&**text, *level)).chain(others) {
        assert_eq!(text.contains(marker), level <= limit, "{marker} under {limit:?} in {text}");
    }
    for level in LEVELS.into_iter().filter(|&level| level > limit) {
        assert!(!text.contains(&format!("{}-symbol", level.as_str())), "{text}");
    }
}

fn assert_discloses_by_level(log: &Log, id: &str) {
    let whole = log.get_trace(id).unwrap();
    for (limit, withheld) in LEVELS.into_iter().zip([6, 4, 3, 0]) {
        let max_trace_level = Some(limit);
        let verified = log.verify(&exported(log, id, max_trace_level)).unwrap();
        assert_eq!((verified.trace_id.to_string().as_str(), verified.withheld), (id, withheld));

        let options = SubscribeOptions { mode: Mode::Replay, max_trace_level, ..SubscribeOptions::default() };
        let events = text_of(events_until(&mut log.subscribe(Partition::All, options).unwrap()).0);
        let export = |format| log.export(&[id.to_owned()], format, max_trace_level).unwrap();
        // A diagram never shows the query.
        for text in [&events, &export(Format::Json)] {
            assert_eq!(text.contains("the-question"), limit >= TraceLevel::default());
        }
        for text in [events, export(Format::Json), export(Format::Mermaid)] {
            assert_shows_up_to(limit, &text);
            for step in whole.steps.iter().filter(|step| step.level > limit) {
                assert!(!text.contains(&step.body.as_ref().unwrap().salt().to_string()));
            }
        }
        for level in LEVELS {
            let query = Query::Symbol(format!("{}-symbol", level.as_str()));
            let found = log.find(&query, &Page { max_trace_level, ..Page::default() }).unwrap();
            assert_eq!(found.len(), usize::from(level <= limit), "{level:?} under {limit:?}");
        }
    }
}

#[test]
fn nothing_above_the_limit_is_exported_replayed_or_found() {
    let mut log = Log::new();
    let id = layered(&log, &marked(&log, "target"));
    let mut receiver = Log::trusting(&[&log]);
    receiver.import(&exported(&log, &id, None)).unwrap();
    log.always(|log| assert_discloses_by_level(log, &id));
    receiver.always(|log| assert_discloses_by_level(log, &id));
}

#[test]
fn live_subscribers_with_different_limits_each_get_their_own() {
    let log = Log::new();
    let target = marked(&log, "target");
    let subscriptions = LEVELS.map(|limit| {
        let options = SubscribeOptions { max_trace_level: Some(limit), ..SubscribeOptions::default() };
        log.subscribe(Partition::All, options).unwrap()
    });
    layered(&log, &target);
    for (limit, mut subscription) in LEVELS.into_iter().zip(subscriptions) {
        let deliveries = Vec::from_iter((3..log.synced_offset()).map(|_| next(&mut subscription)));
        assert_shows_up_to(limit, &format!("{deliveries:?}"));
    }
}

#[test]
fn a_symbol_is_found_at_the_lowest_level_that_has_it() {
    let log = Log::new();
    let steps = ["restricted", "public-safe", "restricted"].map(|level| marked_step("x", level));
    let id = log.record_trace(&by("a"), "test", &steps).unwrap().to_string();
    let page = Page { max_trace_level: Some(TraceLevel::PublicSafe), ..Page::default() };
    assert_eq!(log.find(&Query::Symbol("x-symbol".into()), &page), Ok(vec![id]));
}
