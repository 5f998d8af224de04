use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use seb_reasoning::{Error, Json, Store};

use crate::data_dir::DataDir;
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, safe};

/// Remove the bodies and symbols of a sealed trace, or of a query, for good
///
/// Ids, times and hashes stay, so proofs still verify. The erasure is recorded with its reason.
#[derive(Args)]
#[command(after_help = "Example:\n  seb-reasoning erase $TRACE_ID --reason 'customer request 4711'")]
pub struct Erase {
    /// A whole trace id, run id or query id
    id: String,
    /// Why; this stays in the log
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    reason: String,
}

impl Erase {
    pub fn run(self, data_dir: &DataDir, output: &Output) -> Result {
        let store = data_dir.open(Store::open_existing, output)?;
        let spinner = output.spinner("Erasing");
        store.erase(&self.id, &self.reason.into()).map_err(|error| match error {
            Error::NotFound { .. } => Failure::from(error).with_hint("erase takes a whole id, not a prefix."),
            _ => error.into(),
        })?;
        store.close()?;
        drop(spinner);
        output.result(
            &Json::object([("erased", (&self.id).into())]),
            format_args!("erased {}", safe(&self.id)),
        )?;
        Ok(Exit::Success)
    }
}
