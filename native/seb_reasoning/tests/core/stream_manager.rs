//! `ReasoningStreamManager`, driven with no async runtime.

use seb_reasoning::TraceRelation::{Challenges, Extends, Rebuts};
use seb_reasoning::standing::Standing;
use seb_reasoning::{Error, ReasoningStep, ReasoningStreamManager, StreamSummary};
use serde_json::json;

use crate::support::{now, open_trace, sealed_trace, thought};

#[test]
fn standing_follows_the_argument_in_any_order_of_storing() {
    let claim = sealed_trace("kernel", []);
    let plan = sealed_trace("policy", [Extends { parent_trace_id: claim.id() }]);
    let challenge = sealed_trace("auditor", [Challenges { parent_trace_id: claim.id() }]);
    let mut rebuttal = open_trace("kernel", []);
    rebuttal.add_parent(Rebuts { parent_trace_id: challenge.id() });

    let manager = ReasoningStreamManager::new();
    let standings = || [&claim, &plan, &challenge].map(|trace| now(manager.standing(&trace.id())).unwrap());
    for trace in [&rebuttal, &challenge, &plan, &claim] {
        now(manager.store_trace(trace.clone()));
    }
    assert_eq!(standings(), [Standing::Disputed, Standing::Undermined, Standing::Unchallenged]);
    rebuttal.finalize();
    now(manager.store_trace(rebuttal));
    assert_eq!(standings(), [Standing::Upheld, Standing::Unchallenged, Standing::Disputed]);

    let agents = [("auditor".into(), 1), ("kernel".into(), 2), ("policy".into(), 1)].into();
    let summary = StreamSummary { traces: 4, open: 0, steps: 3, attacks: 2, agents, refused: vec![] };
    assert_eq!(now(manager.get_summary()), summary);
}

#[test]
fn a_trace_is_found_by_either_name_and_by_symbol() {
    let mut trace =
        open_trace("a", [ReasoningStep::Custom(json!({"type": "a.b", "symbols": ["offset_101"]}))]);
    let (run_id, trace_id) = (trace.id(), trace.finalize());
    let manager = ReasoningStreamManager::new();
    now(manager.store_trace(sealed_trace("other", [])));
    assert_eq!(now(manager.try_store_trace(trace.clone())), Ok(trace_id.clone()));
    for id in [&run_id, &trace_id] {
        assert_eq!(now(manager.get_trace(id)), trace.as_trace().cloned());
    }
    assert_eq!(now(manager.find_by_symbol("offset_101")), [trace_id]);
    assert_eq!(now(manager.get_trace("nobody")), Err(Error::NotFound { id: "nobody".into() }));
}

#[test]
fn each_conversation_has_its_own_diagram() {
    let (root, loner) = (sealed_trace("root", []), sealed_trace("loner", []));
    let [left, right] =
        ["left", "right"].map(|agent| sealed_trace(agent, [Extends { parent_trace_id: root.id() }]));
    let manager = ReasoningStreamManager::new();
    for trace in [left, loner, root, right] {
        now(manager.store_trace(trace));
    }
    let diagrams = now(manager.generate_diagrams());
    assert_eq!(
        Vec::from_iter(diagrams.iter().map(|diagram| diagram.render().matches("participant").count())),
        [3, 1]
    );
}

#[test]
fn what_is_not_kept_shows_in_the_summary() {
    let mut broken = open_trace("a", []);
    broken.add_step(ReasoningStep::Custom(json!({})));
    let stale = open_trace("a", [thought("one")]);
    let mut sealed = stale.clone();
    let id = sealed.finalize();

    let manager = ReasoningStreamManager::new();
    for trace in [&broken, &sealed, &sealed, &stale] {
        now(manager.store_trace(trace.clone()));
    }
    let summary = now(manager.get_summary());
    assert_eq!((summary.traces, summary.open), (1, 0));
    assert_eq!(summary.refused, [broken.error().unwrap().clone(), Error::Sealed { id }]);
}
