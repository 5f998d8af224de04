//! Traces as facts for clingo. Users' text is only ever inside a string.

use crate::standing::Standing;
use crate::trace::Trace;

/// Tells clingo that a predicate with no fact is no mistake.
pub(super) const PREAMBLE: &str =
    "#defined trace/2.\n#defined step/3.\n#defined symbol/2.\n#defined parent/3.\n#defined standing/2.\n";

/// `parent_ids` are the ids that the trace's parents have now, in order.
pub(super) fn facts(trace: &Trace, parent_ids: &[String], standing: Standing) -> String {
    let id = string(&trace.id());
    let mut out = format!("trace({id},{}).\n", string(&trace.agent_id));

    let mut fact = |name: &str, rest: String| out += &format!("{name}({id},{rest}).\n");
    for (index, step) in trace.steps.iter().enumerate() {
        fact(
            "step",
            format!(
                "{index},{}",
                step.step_type.as_ref().map_or("unknown".to_owned(), |known| string(known.as_str()))
            ),
        );
    }
    for symbol in trace.symbols() {
        fact("symbol", string(symbol));
    }
    for (parent, parent_id) in trace.parents.iter().zip(parent_ids) {
        fact("parent", format!("{},{}", parent.kind, string(parent_id)));
    }
    fact("standing", standing.to_string());
    out
}

/// clingo has these three escapes and no other, and would end a string at a NUL.
fn string(text: &str) -> String {
    let spelled = text.replace('\0', "\\u0000");
    format!("\"{}\"", spelled.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
