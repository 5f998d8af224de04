use std::path::{Path, PathBuf};

use clap::Args;
use seb_reasoning::{BundleText, Json, Verified};

use crate::arguments::Trust;
use crate::failure::{Exit, Result};
use crate::input::{Input, Place};
use crate::output::{BAD, DOUBTFUL, GOOD, Output, safe};

/// Check bundles offline: hashes, signature, and proof of inclusion in a log
///
/// It needs no data directory. Anyone can make a bundle that is sound, so only --key shows who made it.
#[derive(Args)]
#[command(after_help = "\
Examples:
  seb-reasoning verify --key $KEY bundles.jsonl
  seb-reasoning export 3fa9c1 | seb-reasoning verify -")]
pub struct Verify {
    /// Files of bundles; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    trust: Trust,
}

impl Verify {
    pub fn run(self, output: &Output) -> Result {
        let mut exit = Exit::Success;
        for path in &self.files {
            exit = exit.max(self.verify_file(path, output).unwrap_or_else(|failure| output.fail(&failure)));
        }
        if exit == Exit::Success && self.trust.keys.is_empty() {
            output.notice(
                "no trusted key was given, so anyone could have made this; name the signer with --key",
            );
        }
        Ok(exit)
    }

    fn verify_file(&self, path: &Path, output: &Output) -> Result {
        let (input, mut exit) = (Input::read(path)?, Exit::Success);
        let _spinner = output.spinner("Verifying");
        input.each_bundle(|place, bundle| match bundle.and_then(|bundle| self.verify(&bundle)) {
            Ok(verified) => accept(place, verified, output),
            Err(error) => {
                let failure = place.refute(error);
                let json = [("ok", false.into()), ("input", place.file.into()), ("error", failure.to_json())];
                let text = format!("{BAD}FAILED{BAD:#} {}, line {}", safe(place.file), place.line());
                output.result(&Json::object(json), text)?;
                exit = output.fail(&failure);
                Ok(())
            }
        })?;
        Ok(exit)
    }

    fn verify(&self, bundle: &BundleText) -> seb_reasoning::Result<Verified> {
        let verified = bundle.verify(&self.trust.keys)?;
        if self.trust.keys.is_empty() { Ok(verified) } else { verified.require_trust() }
    }
}

fn accept(place: Place, verified: Verified, output: &Output) -> Result<()> {
    let Verified { trace_id, withheld, untrusted_key } = verified;
    let mut json = verified.to_json();
    json.insert("ok", true);
    json.insert("input", place.file);
    let (style, verdict, signer) = match untrusted_key {
        None => (GOOD, "verified", "signed by a trusted key".to_owned()),
        Some(key) => (DOUBTFUL, "sound", format!("no trusted key was given (signed by {key})")),
    };
    output.result(&json, format_args!("{style}{verdict}{style:#} {trace_id}: {signer}, {withheld} withheld"))
}
