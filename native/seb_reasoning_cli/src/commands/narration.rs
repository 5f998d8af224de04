use std::path::PathBuf;

use clap::Args;
use seb_reasoning::narration::{self, Claim, Gate};
use seb_reasoning::{StartOptions, Store};

use crate::data_dir::DataDir;
use crate::failure::{Exit, Failure, Result};
use crate::input::Input;
use crate::output::{Output, safe};

/// Check what an agent says it did against its trace
///
/// The verdicts are recorded as a trace that challenges the run if one is neg, and the exit status is then 1.
/// Beside a running VM, or on a read-only copy, the claims are judged, but nothing can be recorded.
#[derive(Args)]
#[command(after_help = r#"Example:
  echo '[{"claim_id": "c1", "clause": {"primitive": "CALLED", "tool": "refund"}}]' > claims.json
  seb-reasoning narration 3fa9c1 claims.json"#)]
pub struct Narration {
    /// A trace id or run id, or a unique prefix of one
    id: String,
    /// A list or JSON Lines of claims; - is standard input
    #[arg(value_name = "CLAIMS.json")]
    claims: PathBuf,
    /// The agent that the attestation is recorded for [default: default]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
}

impl Narration {
    pub fn run(self, data_dir: &DataDir, output: &Output) -> Result {
        let input = Input::read(&self.claims)?;
        let claims = Claim::parse_all(&input.text, &data_dir.config()?.limits)
            .map_err(|found| Failure::unreadable(&input.name, found))?;
        let judged = match data_dir.open(Store::open_existing, output) {
            Err(failure) if matches!(failure.kind(), "locked" | "storage_failed") => {
                let store = data_dir.read(output)?;
                output.notice(match failure.kind() {
                    "locked" => {
                        "no attestation is recorded: another process is writing the data directory".to_owned()
                    }
                    _ => format!(
                        "no attestation is recorded: the data directory cannot be written ({failure})"
                    ),
                });
                narration::judge(&store.get_trace(&store.complete_id(&self.id)?)?, &claims)?
            }
            store => {
                let (store, options) = (store?, StartOptions { agent_id: self.agent, ..Default::default() });
                let judged = store.verify_narration(&store.complete_id(&self.id)?, &claims, &options)?;
                store.close().map(|()| judged)?
            }
        };
        output.result(&judged.to_json(), describe(&judged))?;
        Ok(if judged.gate() == Gate::Fail { Exit::Refuted } else { Exit::Success })
    }
}

fn describe(judged: &narration::Narration) -> String {
    let verdicts = judged.verdicts.iter().map(|judgement| {
        let id = judgement.claim_id.as_str().map_or_else(|| safe(&judgement.claim_id), safe);
        format!("{:<4} {id}: {}", judgement.verdict.as_str(), judgement.reason)
    });
    let anomalies = judged
        .anomalies
        .iter()
        .map(|anomaly| format!("anomaly at step {}: {}", anomaly.step_index, anomaly.kind));
    let taint = judged.taint.iter().map(|taint| {
        format!("taint at step {}: {} ({})", taint.step_index, safe(&taint.site), taint.trust_level)
    });
    let attestation = judged.attestation.map(|id| format!("attestation: {id}"));
    verdicts
        .chain(anomalies)
        .chain(taint)
        .chain([format!("gate: {}", judged.gate())])
        .chain(attestation)
        .collect::<Vec<_>>()
        .join("\n")
}
