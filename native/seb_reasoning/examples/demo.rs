//! The protocol's example of three agents, in memory, and then the same kind of exchange in a store
//! on disk. Run it with `cargo run --example demo`.

use seb_reasoning::*;

#[rustfmt::skip]
#[allow(unused_variables, reason = "the protocol's example, as written")]
#[tokio::main]
async fn main() {
    // Phase 1: Kernel reasons about offset 101
    let mut kernel_trace = ReasoningTrace::new("kernel_001".into(), "append".into(), 1);
    kernel_trace.add_step(ReasoningStep::Retrieve {
        source: "L1::WAL".into(),
        symbol: "offset_101".into(),
        result: serde_json::json!({"offset": 101, "hash": "abc123"}),
    });
    kernel_trace.add_step(ReasoningStep::Verify {
        target: "offset_101".into(),
        method: "prev_hash_chain".into(),
        valid: true,
        error: None,
    });
    let kernel_id = kernel_trace.finalize();

    // Phase 2: Policy extends kernel trace with authorization
    let mut policy_trace = ReasoningTrace::new("policy_001".into(), "authorize".into(), 1);
    policy_trace.add_parent(TraceRelation::Extends {
        parent_trace_id: kernel_id.clone(),
    });
    policy_trace.add_step(ReasoningStep::CheckAuthorization {
        principal: "kernel_001".into(),
        action: "commit_offset".into(),
        resource: "offset_101".into(),
        allowed: true,
        reason: "L0_invariant_satisfied".into(),
    });
    let policy_id = policy_trace.finalize();

    // Phase 3: Auditor challenges policy with counter-evidence
    let mut auditor_trace = ReasoningTrace::new("auditor_001".into(), "challenge".into(), 1);
    auditor_trace.add_parent(TraceRelation::Challenges {
        parent_trace_id: policy_id.clone(),
    });
    auditor_trace.add_step(ReasoningStep::Challenge {
        target_trace_id: policy_id,
        target_step_index: 0,
        counter_evidence: "Audit log shows offset not monotonic".into(),
    });
    let auditor_id = auditor_trace.finalize();

    // Phase 4: Store and visualize
    let manager = ReasoningStreamManager::new();
    manager.store_trace(kernel_trace).await;
    manager.store_trace(policy_trace).await;
    manager.store_trace(auditor_trace).await;

    let diagrams = manager.generate_diagrams().await;
    for diagram in diagrams {
        println!("{}", diagram.render());
    }

    let summary = manager.get_summary().await;
    println!("{:?}", summary);

    if let Err(error) = record_durably() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

/// One agent streams its steps and another disputes them. Then the store is opened anew.
fn record_durably() -> Result<(), Box<dyn std::error::Error>> {
    let data_dir = tempfile::tempdir()?;
    let handler = A2AProtocolHandler::new(Store::open(Config::new(data_dir.path()))?);
    let events = handler.subscribe("reasoning/*", Mode::Live)?;

    let conclusion =
        ReasoningStep::Conclude { conclusion: "offset 101 is committed".into(), confidence: 0.9 };
    handler.emit_step("kernel_001", "commit-101", 0, &conclusion)?;
    let kernel_id = handler.finalize("commit-101")?;

    let mut audit = ReasoningTrace::try_new("auditor_001".into(), "challenge".into(), 1)?;
    audit.try_add_step(ReasoningStep::Challenge {
        target_trace_id: kernel_id.clone(),
        target_step_index: 0,
        counter_evidence: "Audit log shows offset not monotonic".into(),
    })?;
    audit.try_finalize()?;
    handler.emit_trace(&audit)?;
    handler.store().close()?;

    println!("\nIn a durable store, a live subscriber saw:");
    for delivery in events {
        if let Delivery::Event(event) = delivery {
            println!("  {} {:<14} on {}", event.offset, event.event_type.as_str(), event.partition);
        }
    }
    let store = Store::open(Config::new(data_dir.path()))?;
    println!("After a restart, the kernel's trace is still there, and {}.", store.standing(&kernel_id)?);
    Ok(())
}
