//! `A2AProtocolHandler`: standalone traces and single steps in a durable store.

use seb_reasoning::{
    A2AProtocolHandler, Config, Error, EventType, Mode, Page, Query, ReasoningStep, Standing, Store, Trace,
    TraceRelation,
};
use serde_json::json;

use crate::support::{events_until, field, new_store, open_trace, replay, sealed_trace, thought};

fn bodies(trace: &Trace) -> Vec<&str> {
    trace.steps.iter().map(|step| step.body.as_ref().unwrap().json()).collect()
}

#[test]
fn a_conversation_built_in_memory_keeps_its_names_and_relations_on_disk() {
    let claim = sealed_trace("kernel", []);
    let plan = sealed_trace("policy", [TraceRelation::Extends { parent_trace_id: claim.id() }]);
    let step = ReasoningStep::Challenge {
        target_trace_id: claim.id(),
        target_step_index: 0,
        counter_evidence: "no".into(),
    };
    let mut doubt = open_trace("auditor", [step]);
    doubt.finalize();

    let (directory, store) = new_store();
    let handler = A2AProtocolHandler::new(store);
    let mut challenges = handler.subscribe("reasoning/challenges", Mode::Live).unwrap();
    let ids = [&claim, &plan, &doubt].map(|trace| handler.emit_trace(trace).unwrap());
    handler.store().close().unwrap();
    let [event] = &events_until(&mut challenges).0[..] else { panic!("there was not one challenge") };
    let fields = ["challenge_id", "target_trace", "target_step_index", "counter_evidence"]
        .map(|key| field(event, key));
    assert_eq!(fields, [json!(ids[2]), json!(ids[0]), json!(0), json!("no")]);

    let store = Store::open(Config::new(directory.path())).unwrap();
    for (built, id) in [&claim, &plan, &doubt].into_iter().zip(&ids) {
        let (built, stored) = (built.as_trace().unwrap(), store.get_trace(&built.id()).unwrap());
        assert_eq!((&stored.id(), &stored.agent_id, bodies(&stored)), (id, &built.agent_id, bodies(built)));
    }
    assert_eq!(store.find(&Query::Descendants(claim.id()), &Page::default()).unwrap(), ids[1..]);
    assert_eq!(store.standing(&plan.id()), Ok(Standing::Undermined));
}

#[test]
fn a_repeat_or_a_refusal_records_nothing() {
    let (_directory, store) = new_store();
    let handler = A2AProtocolHandler::new(store);
    let root = sealed_trace("a", []);
    let child = sealed_trace("a", [TraceRelation::Extends { parent_trace_id: root.id() }]);
    let (open, mut broken) = (open_trace("a", []), open_trace("a", []));
    broken.add_step(ReasoningStep::Custom(json!({})));

    assert_eq!(handler.emit_trace(&child), Err(Error::NotFound { id: root.id() }));
    assert_eq!(handler.emit_trace(&open), Err(Error::NotSealed { id: open.id() }));
    assert_eq!(handler.emit_trace(&broken).unwrap_err().kind(), "invalid_step");
    for trace in [&root, &child] {
        assert_eq!(handler.emit_trace(trace).unwrap(), handler.emit_trace(trace).unwrap());
    }
    assert_eq!(replay(handler.store()).0.len(), 6);
}

#[test]
fn steps_stream_one_by_one_until_a_conclusion() {
    let (_directory, store) = new_store();
    let handler = A2AProtocolHandler::new(store);
    let emit = |agent, index, step: &ReasoningStep| {
        handler.emit_step(agent, "run", index, step).map_err(|e| e.kind())
    };
    let conclusion = ReasoningStep::Conclude { conclusion: "done".into(), confidence: 0.5 };
    assert_eq!(emit("a", 0, &thought("one")), Ok(()));
    assert_eq!(emit("a", 0, &thought("one")), Ok(()));
    assert_eq!(emit("a", 0, &thought("two")), Err("step_conflict"));
    assert_eq!(emit("b", 0, &thought("one")), Err("step_conflict"));
    assert_eq!(emit("a", 2, &conclusion), Err("step_gap"));
    assert_eq!(emit("a", 1, &conclusion), Ok(()));
    assert_eq!(emit("a", 2, &thought("late")), Err("sealed"));

    let (events, _) = events_until(&mut handler.subscribe("reasoning/a", Mode::Replay).unwrap());
    let types = Vec::from_iter(events.iter().map(|event| event.event_type));
    assert_eq!(types, [EventType::TraceStart, EventType::Step, EventType::Step, EventType::TraceComplete]);
    assert_eq!(field(&events[3], "trace_id"), handler.finalize("run").unwrap());
}

#[test]
fn an_unknown_partition_is_refused() {
    let (_directory, store) = new_store();
    let refusal = A2AProtocolHandler::new(store).subscribe("challenges", Mode::Live).err();
    assert_eq!(refusal.map(|error| error.kind()), Some("invalid_argument"));
}
