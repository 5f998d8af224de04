use std::path::PathBuf;

use clap::Args;
use seb_reasoning::keys::PublicKey;
use seb_reasoning::{BundleText, Config, Error, Json, Store};

use crate::arguments::Trust;
use crate::data_dir::DataDir;
use crate::failure::{Exit, Result};
use crate::input::{Input, Place};
use crate::output::Output;

/// Take in bundles from other logs, and print one trace id a line
///
/// Unless every bundle is sound and from a trusted signer, nothing is imported. Importing a bundle again
/// changes nothing.
#[derive(Args)]
#[command(after_help = "Example:\n  seb-reasoning import --key $THEIR_KEY bundles.jsonl")]
pub struct Import {
    /// Files of bundles; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    trust: Trust,
}

impl Import {
    pub fn run(self, data_dir: &DataDir, output: &Output) -> Result {
        let inputs = self.files.iter().map(|path| Input::read(path)).collect::<Result<Vec<_>>>()?;
        let mut bundles = Vec::new();
        for input in &inputs {
            input.each_bundle(|place, bundle| {
                bundles.push((place, bundle.map_err(|error| place.refute(error))?));
                Ok(())
            })?;
        }
        // A log trusts its own keys too, but none is made for bundles that are then refused.
        let store = match data_dir.open(|config| Store::open_existing(self.trusting(config)), output) {
            Ok(store) => {
                verify_all(&bundles, &[store.keys()?, self.trust.keys].concat(), output).map(|()| store)
            }
            Err(failure) if failure.kind() == "invalid_data_dir" => {
                verify_all(&bundles, &self.trust.keys, output)?;
                data_dir.open(|config| Store::open(self.trusting(config)), output)
            }
            Err(failure) => Err(failure),
        }?;
        for (place, bundle) in output.progress("Importing", bundles.len()).wrap_iter(bundles.iter()) {
            let trace_id = store.import_text(bundle).map_err(|error| place.failure(error))?;
            output.result(
                &Json::object([("input", place.file.into()), ("trace_id", trace_id.into())]),
                trace_id,
            )?;
        }
        // Closing packs what was imported, which takes memory of its own.
        drop(bundles);
        drop(inputs);
        store.close()?;
        Ok(Exit::Success)
    }

    fn trusting(&self, mut config: Config) -> Config {
        config.trusted_keys.clone_from(&self.trust.keys);
        config
    }
}

fn verify_all(bundles: &[(Place, BundleText)], keys: &[PublicKey], output: &Output) -> Result<()> {
    for (place, bundle) in output.progress("Verifying", bundles.len()).wrap_iter(bundles.iter()) {
        bundle.verify(keys).and_then(|verified| verified.require_trust()).map_err(|error| match error {
            Error::Untrusted { .. } => place.refute(error).with_hint("If you trust it, name it with --key."),
            _ => place.refute(error),
        })?;
    }
    Ok(())
}
