//! Reading traces and their evidence back.

use super::view::View;
use super::{Ack, Retry, Store};
use crate::bundle::{Bundle, Proof};
use crate::checkpoint::Checkpoint;
use crate::index::schema::{Node, Row};
use crate::keys::{PublicKey, Signer};
use crate::log::Parts;
use crate::record::{Entry, Record};
use crate::trace::{RecordedStep, Trace};
use crate::{Error, Result, merkle};

impl Store {
    /// A trace, open or sealed, with every step emitted before the call.
    pub fn get_trace(&self, id: &str) -> Result<Trace> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            read_trace(view, node, view.row(node)?)
        })
    }

    /// A sealed trace with the proof that it is in the log.
    pub fn bundle(&self, id: &str) -> Result<Bundle> {
        self.call(Ack::Synced, |view| {
            let node = view.resolve(id)?;
            let row = view.row(node)?;
            let sealed = row.sealed.ok_or_else(|| Error::NotSealed { id: id.to_owned() })?;
            Ok(Bundle { proof: prove(view, sealed.offset)?, trace: read_trace(view, node, row)? })
        })
    }

    /// The key that signs traces and checkpoints.
    pub fn public_key(&self) -> Result<PublicKey> {
        self.call(Ack::Synced, |view| Ok(signer(view)?.public_key()))
    }

    /// The signed note of the log's size and root. It covers what is synced, and nothing else.
    pub fn checkpoint(&self) -> Result<String> {
        self.call(Ack::Synced, |view| {
            let frontier = view.shared.tree.lock().frontier().clone();
            Ok(sign(view, &signer(view)?, &frontier))
        })
    }
}

fn signer(view: View) -> Result<Signer> {
    view.ledger(|ledger| ledger.signer.clone())?.ok_or(Error::NotStarted)
}

fn sign(view: View, signer: &Signer, frontier: &merkle::Frontier) -> String {
    Checkpoint { origin: view.shared.origin().to_owned(), size: frontier.size(), root: frontier.root() }
        .sign(signer)
}

fn prove(view: View, index: u64) -> Result<Proof> {
    let frontier = view.shared.tree.lock().frontier().clone();
    if index >= frontier.size() {
        return Err(Error::Retry(Retry::WhenSynced(index + 1)));
    }
    let path = merkle::prove_inclusion(frontier.size(), index, view.nodes(&frontier))?;
    let leaf = view.record(index, Parts::Front)?.leaf(view.shared.origin());
    if !merkle::check_inclusion(frontier.size(), frontier.root(), index, merkle::leaf_hash(&leaf), &path) {
        return Err(view
            .shared
            .log
            .damage(index, "it, or a record near it, is not what the Merkle tree holds"));
    }
    let signer = signer(view)?;
    let leaf = String::from_utf8(leaf).map_err(Error::internal)?;
    Ok(Proof {
        leaf,
        index,
        path,
        checkpoint: sign(view, &signer, &frontier),
        public_key: signer.public_key(),
    })
}

fn read_trace(view: View, node: Node, row: Row) -> Result<Trace> {
    let misplaced = |offset| view.shared.log.damage(offset, "it is not the record that the index expects");
    let Record { entry: Entry::Start(start), body: query, .. } = view.record(node, Parts::All)? else {
        return Err(misplaced(node));
    };
    let read_step = |offset| match view.record(offset, Parts::All)? {
        Record { entry: Entry::Step(step), time, symbols, body, .. } => Ok(RecordedStep {
            timestamp: time,
            step_hash: step.step_hash,
            step_type: Some(step.step_type),
            level: step.level,
            symbols,
            body,
        }),
        _ => Err(misplaced(offset)),
    };
    let read_seal =
        |offset| view.record(offset, Parts::Front)?.seal().cloned().ok_or_else(|| misplaced(offset));
    Ok(Trace {
        steps: view.step_offsets(node, &row)?.into_iter().map(read_step).collect::<Result<_>>()?,
        seal: row.sealed.map(|sealed| read_seal(sealed.offset)).transpose()?,
        origin: row.origin.unwrap_or_else(|| view.shared.origin().to_owned()),
        run_id: row.run.run_id.clone(),
        agent_id: row.run.agent_id.clone(),
        competency: start.competency,
        created_at: row.created_at,
        query,
        parents: row.parents,
    })
}
