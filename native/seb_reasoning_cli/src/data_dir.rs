//! Opening the data directory that the options name.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use seb_reasoning::{Config, Error, Store};

use crate::arguments::GLOBAL;
use crate::failure::Result;
use crate::output::Output;

#[derive(Args, Clone)]
pub struct DataDir {
    /// The directory that holds the log
    #[arg(long, global = true, env = "SEB_REASONING_DATA_DIR", value_name = "DIR")]
    #[arg(value_hint = ValueHint::DirPath, help_heading = GLOBAL)]
    data_dir: Option<PathBuf>,
    /// The log's private key, if it is kept outside that directory
    #[arg(long, global = true, env = "SEB_REASONING_SIGNING_KEY_FILE", value_name = "FILE")]
    #[arg(help_heading = GLOBAL)]
    signing_key_file: Option<PathBuf>,
}

impl DataDir {
    pub fn config(&self) -> Result<Config> {
        let missing =
            || Error::argument("--data-dir", "or SEB_REASONING_DATA_DIR must name the data directory");
        let mut config = Config::new(self.data_dir.as_ref().ok_or_else(missing)?);
        config.signing_key_file.clone_from(&self.signing_key_file);
        config.recovers = true;
        Ok(config)
    }

    /// Opens it for reading, beside any writer.
    pub fn read(&self, output: &Output) -> Result<Store> {
        self.open(Store::open_read_only, output)
    }

    /// Opens it with one of [`Store`]'s constructors, and tells what that found.
    pub fn open(
        &self,
        open: impl FnOnce(Config) -> seb_reasoning::Result<Store>,
        output: &Output,
    ) -> Result<Store> {
        let config = self.config()?;
        let spinner = output.spinner("Opening the log");
        let store = open(config)?;
        drop(spinner);
        store.notices().iter().for_each(|notice| output.notice(notice));
        Ok(store)
    }
}
