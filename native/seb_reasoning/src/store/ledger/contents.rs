//! What the index needs of a trace's steps, whether they are emitted here or imported.

use std::collections::HashSet;

use foldhash::quality::RandomState;

use crate::model::StepType;
use crate::storage::index::SymbolSet;
use crate::storage::index::schema::{Node, STEPS_PER_CHUNK};
use crate::storage::record::Record;

const USUAL_STEPS: usize = 32;

/// The number of a chunk, and its steps as distances from the node.
pub(crate) type Chunk = (usize, Vec<u64>);

#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub symbols: SymbolSet,
    pub step_types: HashSet<StepType, RandomState>,
    /// The steps after the last full chunk.
    pub last_steps: Vec<u64>,
    full_chunks: usize,
}

impl Contents {
    /// Takes in the next step of the trace at `node`. Returns a chunk if it completes one.
    pub fn absorb(&mut self, node: Node, step: &Record) -> Option<Chunk> {
        self.step_types.extend(step.step_type().cloned());
        self.symbols.add(&step.symbols, step.level());
        if self.last_steps.is_empty() {
            self.last_steps.reserve(USUAL_STEPS);
        }
        self.last_steps.push(step.offset - node);
        (self.last_steps.len() == STEPS_PER_CHUNK).then(|| {
            self.full_chunks += 1;
            (self.full_chunks - 1, std::mem::take(&mut self.last_steps))
        })
    }
}
