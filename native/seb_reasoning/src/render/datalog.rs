//! Traces as facts for clingo. Users' text is only ever inside a string.

use std::collections::BTreeSet;

use crate::Result;
use crate::standing::Standing;
use crate::trace_source::TraceSource;

/// Tells clingo that a predicate with no fact is no mistake.
pub(super) const PREAMBLE: &str =
    "#defined trace/2.\n#defined step/3.\n#defined symbol/2.\n#defined parent/3.\n#defined standing/2.\n";

/// `parent_ids` are the ids that the trace's parents have now, in order.
pub(super) fn write(
    source: &dyn TraceSource,
    parent_ids: &[String],
    standing: Standing,
    out: &mut String,
) -> Result<()> {
    let (trace, mut symbols) = (source.head(), BTreeSet::new());
    let id = string(&trace.id());
    let mut fact = |name: &str, rest: String| out.extend([name, "(", &id, ",", &rest, ").\n"]);
    fact("trace", string(&trace.agent_id));
    source.each_step(&mut |index, step| {
        let step_type = step.step_type.as_ref().map_or("unknown".to_owned(), |known| string(known.as_str()));
        fact("step", format!("{index},{step_type}"));
        symbols.extend(step.symbols.iter().cloned());
        Ok(())
    })?;
    for symbol in symbols {
        fact("symbol", string(&symbol));
    }
    for (parent, parent_id) in trace.parents.iter().zip(parent_ids) {
        fact("parent", format!("{},{}", parent.kind, string(parent_id)));
    }
    fact("standing", standing.to_string());
    Ok(())
}

/// clingo has these three escapes and no other, and would end a string at a NUL.
fn string(text: &str) -> String {
    let spelled = text.replace('\0', "\\u0000");
    format!("\"{}\"", spelled.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
