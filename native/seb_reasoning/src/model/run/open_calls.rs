//! Which call a result answers. Real runs reuse ids, and leave them empty or out.

use std::collections::{HashMap, VecDeque};

/// A result that names its tool is looked for among this many calls that share its id.
const MOST_SEARCHED: usize = 256;

/// A result answers a call with its id, in the latest turn that has one unanswered. The calls of one
/// turn are answered in order. Agents that run side by side may share ids, so a turn in the result's own span comes first.
pub(crate) struct OpenCalls<T> {
    /// By id, and then by turn, oldest first.
    by_id: HashMap<String, Vec<Turn<T>>>,
    turn: usize,
}

type Turn<T> = (usize, VecDeque<(Marks, T)>);

/// What tells apart the calls, or the results, that share an id.
#[derive(Default)]
pub(crate) struct Marks {
    pub tool: Option<String>,
    pub span_id: Option<String>,
    pub parent_span_id: Option<String>,
}

impl<T> Default for OpenCalls<T> {
    fn default() -> Self {
        Self { by_id: HashMap::new(), turn: 0 }
    }
}

impl<T> OpenCalls<T> {
    pub fn begin_turn(&mut self) {
        self.turn += 1;
    }

    pub fn forget(&mut self, id: &str) {
        self.by_id.remove(id);
    }

    pub fn open(&mut self, id: &str, call: Marks, noted: T) {
        let turns = self.by_id.entry(id.to_owned()).or_default();
        match turns.last_mut() {
            Some((turn, calls)) if *turn == self.turn => calls.push_back((call, noted)),
            _ => turns.push((self.turn, [(call, noted)].into())),
        }
    }

    /// Gives what was noted of the call that this result answers.
    pub fn close(&mut self, id: &str, result: &Marks) -> Option<T> {
        let turns = self.by_id.get_mut(id)?;
        let latest = |is_near: &dyn Fn(&Marks) -> bool| {
            let calls = turns.iter().enumerate().rev();
            let calls = calls.flat_map(|(at, (_, calls))| calls.iter().map(move |(call, _)| (at, call)));
            calls.take(MOST_SEARCHED).find(|(_, call)| is_near(call)).map(|(at, _)| at)
        };
        let turn = latest(&|call| call.span_id == result.span_id)
            .or_else(|| latest(&|call| call.parent_span_id == result.parent_span_id))
            .or(turns.len().checked_sub(1))?;
        let (_, calls) = &mut turns[turn];
        // With no id, a result that names another tool is not this call's.
        let has_its_tool = |call: &Marks| result.tool.is_none() || call.tool == result.tool;
        let searched = || calls.iter().take(MOST_SEARCHED).map(|(call, _)| call);
        let position = searched()
            .position(|call| has_its_tool(call) && call.span_id == result.span_id)
            .or_else(|| searched().position(has_its_tool))
            .or((!id.is_empty()).then_some(0))?;
        let (_, noted) = calls.remove(position)?;
        if calls.is_empty() {
            turns.remove(turn);
        }
        if turns.is_empty() {
            self.by_id.remove(id);
        }
        Some(noted)
    }
}
