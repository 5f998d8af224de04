//! The narration verifier on generated runs with known answers.

use seb_reasoning::narration::{Claim, judge};
use seb_reasoning::{Limits, StartOptions, flow};
use serde_json::Value;

use crate::support::{new_store, shared_data};

#[test]
#[ignore = "needs SEB_SHARED_DIR"]
fn every_verdict_is_allowed_and_every_decidable_claim_is_decided() {
    let ((_directory, store), limits) = (new_store(), Limits::default());
    let (mut wanted, mut wrong) = (0, Vec::new());
    for (number, line) in
        std::fs::read_to_string(shared_data("../cases/narration.jsonl")).unwrap().lines().enumerate()
    {
        let case: Value = serde_json::from_str(line).unwrap();
        let [steps] = &flow::parse_file(&case["events"].to_string(), &limits).unwrap()[..] else {
            panic!("not one run")
        };
        let id = store.record_trace(&StartOptions::default(), "test", steps).unwrap().to_string();
        let narration =
            judge(&store.get_trace(&id).unwrap(), &Claim::parse_all(line, &limits).unwrap()).unwrap();
        for (claim, judgement) in case["claims"].as_array().unwrap().iter().zip(&narration.verdicts) {
            let (verdict, expect) =
                (Value::from(judgement.verdict.as_str().to_uppercase()), &claim["expect"]);
            wanted += usize::from(expect["want"].is_string());
            if !expect["allow"].as_array().unwrap().contains(&verdict)
                || (expect["want"].is_string() && expect["want"] != verdict)
            {
                wrong.push(format!("run {number}: {claim} got {judgement:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert_eq!(wanted, 410);
}
