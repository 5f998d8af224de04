//! The last sequence number of each agent that sealed a trace lately, so that its next seal needs no disk.

use std::collections::HashMap;

use foldhash::quality::RandomState;

/// Few enough to be forgotten at once under the ledger's lock.
const MOST_AGENTS: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Sequences(HashMap<String, u64, RandomState>);

impl Sequences {
    /// None means that the index has to be asked.
    pub fn last_of(&self, agent_id: &str) -> Option<u64> {
        self.0.get(agent_id).copied()
    }

    pub fn note(&mut self, agent_id: &str, number: u64) {
        if let Some(last) = self.0.get_mut(agent_id) {
            *last = number;
        } else {
            if self.0.len() == MOST_AGENTS {
                self.0.clear();
            }
            self.0.insert(agent_id.to_owned(), number);
        }
    }
}
