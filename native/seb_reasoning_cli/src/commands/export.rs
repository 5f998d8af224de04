use clap::Args;
use seb_reasoning::{Format, Json};

use crate::arguments::{Disclosure, word};
use crate::data_dir::DataDir;
use crate::failure::{Exit, Result};
use crate::output::Output;

const PIECE_BYTES: usize = 1 << 20;

/// Write traces as signed bundles, or in another format
#[derive(Args)]
#[command(after_help = "\
Examples:
  seb-reasoning export 3fa9c1 --max-trace-level public-safe > bundle.json
  seb-reasoning export --format mermaid 3fa9c1 b07e22")]
pub struct Export {
    /// Trace ids or run ids, or unique prefixes of them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// json is one bundle a line
    #[arg(long, default_value = "json", value_parser = word::<Format>())]
    format: Format,
    #[command(flatten)]
    disclosure: Disclosure,
}

impl Export {
    pub fn run(self, data_dir: &DataDir, output: &Output) -> Result {
        let store = data_dir.read(output)?;
        let spinner = output.spinner("Exporting");
        let ids =
            self.ids.iter().map(|id| store.complete_id(id)).collect::<seb_reasoning::Result<Vec<_>>>()?;
        let mut text = store.export(&ids, self.format, self.disclosure.max_trace_level)?;
        drop(spinner);
        if output.json && self.format != Format::Json {
            write_as_json(self.format, &text, output)?;
        } else {
            text.extend((!text.ends_with('\n')).then_some('\n'));
            output.exact(&text)?;
        }
        Ok(Exit::Success)
    }
}

/// `{"format", "text"}`, a piece at a time, so that the text is never in memory twice.
fn write_as_json(format: Format, mut text: &str, output: &Output) -> Result<()> {
    output.exact(&format!(r#"{{"format":"{format}","text":""#))?;
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        let quoted = Json::from(piece).canonical();
        output.exact(&quoted[1..quoted.len() - 1])?;
        text = rest;
    }
    output.exact("\"}\n")
}
