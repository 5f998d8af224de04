//! The records of one fsync, which the writer and the dispatcher share.

use crossbeam_channel::{Receiver, Sender};

use crate::storage::record::Record;

/// How many emptied buffers are kept, and for how many records each at the most.
const SPARES: usize = 3;
const SPARE_RECORDS: usize = 4096;

#[derive(Default)]
pub(crate) struct Batch {
    pub records: Vec<Record>,

    home: Option<Sender<Vec<Record>>>,
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Some(home) = self.home.take().filter(|_| self.records.capacity() <= SPARE_RECORDS) {
            self.records.clear();
            let _ = home.try_send(std::mem::take(&mut self.records));
        }
    }
}

/// The buffers of finished batches. A new one would grow, and fault its pages in, under the ledger's lock.
pub(crate) struct Buffers(Sender<Vec<Record>>, Receiver<Vec<Record>>);

impl Default for Buffers {
    fn default() -> Self {
        let (home, spares) = crossbeam_channel::bounded(SPARES);
        Self(home, spares)
    }
}

impl Buffers {
    /// Takes the first `count` records out of `queue`.
    pub fn take(&self, queue: &mut Vec<Record>, count: usize) -> Batch {
        let mut rest = self.1.try_recv().unwrap_or_default();
        rest.extend(queue.drain(count..));
        let records = std::mem::replace(queue, rest);
        Batch { records, home: Some(self.0.clone()) }
    }
}
