use std::path::PathBuf;

use clap::Args;
use seb_reasoning::{Json, Limits, Recordings, StartOptions, Store};

use crate::data_dir::DataDir;
use crate::failure::{Exit, Failure, Result};
use crate::input::Input;
use crate::output::Output;

/// Record chats or reasoning events, and print one trace id a line
///
/// A file is a list of OpenAI chat messages, an object that has one under "messages", or a list or JSON Lines
/// of those. Or it is a list or JSON Lines of reasoning events, which make a trace for each runRef.
/// If any file is bad, nothing is recorded.
#[derive(Args)]
#[command(after_help = "\
Examples:
  seb-reasoning record --agent support chats.jsonl
  seb-reasoning record --field traj - < runs.json")]
pub struct Record {
    /// Files of chats or events; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The key that holds a chat's messages
    #[arg(long, value_name = "NAME", default_value = "messages")]
    field: String,
    /// Who reasoned [default: default]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// What kind of work it was [default: chat, or general for events]
    #[arg(long, value_name = "NAME")]
    competency: Option<String>,
}

impl Record {
    pub fn run(self, data_dir: &DataDir, output: &Output) -> Result {
        let limits = data_dir.config()?.limits;
        self.agent.iter().try_for_each(|agent| limits.check_agent(agent))?;
        self.competency.iter().try_for_each(|name| limits.check_id("competency", name))?;
        let mut files = Vec::new();
        for path in &self.files {
            let input = Input::read(path)?;
            let _spinner = output.spinner("Reading");
            files.push((self.runs_in(&input, &limits)?, input.name));
        }

        let store = data_dir.open(Store::open, output)?;
        let options =
            StartOptions { agent_id: self.agent, competency: self.competency, ..Default::default() };
        let bar = output.progress("Recording", files.iter().map(|(found, _)| found.runs.len()).sum());
        for (Recordings { runs, competency }, file) in &files {
            for steps in runs {
                let trace_id = store.record_trace(&options, competency, steps)?;
                output.result(
                    &Json::object([("input", file.into()), ("trace_id", trace_id.into())]),
                    trace_id,
                )?;
                bar.inc(1);
            }
        }
        store.close()?;
        Ok(Exit::Success)
    }

    fn runs_in(&self, input: &Input, limits: &Limits) -> Result<Recordings> {
        Recordings::parse(&input.text, &self.field, limits).map_err(|found| {
            let is_elsewhere = seb_reasoning::chat::is_under_another_key(&found.error);
            let failure = Failure::unreadable(&input.name, found);
            if is_elsewhere { failure.with_hint("Name that key with --field.") } else { failure }
        })
    }
}
