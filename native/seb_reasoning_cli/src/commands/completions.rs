use clap::{Args, CommandFactory as _};
use clap_complete::Shell;

use crate::Cli;
use crate::failure::{Exit, Result};
use crate::output::Output;

/// Print the script that completes this command in a shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(seb-reasoning completions bash)")]
pub struct Completions {
    /// Whose script to print
    shell: Shell,
}

impl Completions {
    pub fn run(self, output: &Output) -> Result {
        // Not straight to standard output: the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
        output.exact(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Success)
    }
}
