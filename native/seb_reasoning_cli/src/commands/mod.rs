//! The commands. Each one's help is on its arguments.

mod check;
mod completions;
mod erase;
mod export;
mod find;
mod import;
mod narration;
mod record;
mod serve;
mod show;
mod signing;
mod tail;
mod verify;

use clap::Subcommand;

use crate::data_dir::DataDir;
use crate::failure::Result;
use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    Record(record::Record),
    Find(find::Find),
    Show(show::Show),
    Export(export::Export),
    Tail(tail::Tail),
    Serve(serve::Serve),
    Checkpoint(signing::Checkpoint),
    Key(signing::Key),
    Verify(verify::Verify),
    Check(check::Check),
    Import(import::Import),
    Narration(narration::Narration),
    Erase(erase::Erase),
    RotateKey(signing::RotateKey),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, data_dir: &DataDir, output: &Output) -> Result {
        match self {
            Self::Record(command) => command.run(data_dir, output),
            Self::Find(command) => command.run(data_dir, output),
            Self::Show(command) => command.run(data_dir, output),
            Self::Export(command) => command.run(data_dir, output),
            Self::Tail(command) => command.run(data_dir, output),
            Self::Serve(command) => command.run(data_dir, output),
            Self::Checkpoint(command) => command.run(data_dir, output),
            Self::Key(command) => command.run(data_dir, output),
            Self::Verify(command) => command.run(output),
            Self::Check(command) => command.run(data_dir, output),
            Self::Import(command) => command.run(data_dir, output),
            Self::Narration(command) => command.run(data_dir, output),
            Self::Erase(command) => command.run(data_dir, output),
            Self::RotateKey(command) => command.run(data_dir, output),
            Self::Completions(command) => command.run(output),
        }
    }
}
