//! Checking a bundle, with nothing but the bundle.

use super::{Bundle, Proof, invalid};
use crate::checkpoint::Note;
use crate::event::EventType;
use crate::hash::Digest;
use crate::json::Json;
use crate::keys::{PublicKey, trace_message};
use crate::trace::{Seal, StepsHasher, Trace};
use crate::{Error, Result, merkle};

/// What was found of a bundle whose hashes, signature and proof hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Verified {
    /// Its id.
    pub trace_id: Digest,
    /// How many bodies it leaves out: steps, and the query.
    pub withheld: usize,
    /// A key, of the trace or of its checkpoint, that is not among the trusted. Anyone can make a
    /// bundle that holds, so without trust it says nothing of who did.
    pub untrusted_key: Option<PublicKey>,
}

impl Verified {
    /// Itself, if its keys are trusted.
    pub fn require_trust(self) -> Result<Self> {
        self.untrusted_key.map_or(Ok(self), |public_key| Err(Error::Untrusted { public_key }))
    }

    /// What Erlang's `verify/1` gives.
    pub fn to_json(self) -> Json<'static> {
        Json::object([
            ("trace_id", self.trace_id.into()),
            ("trusted", self.untrusted_key.is_none().into()),
            ("withheld", self.withheld.into()),
        ])
    }
}

impl Bundle {
    /// Checks every hash, the signature and the proof.
    pub fn verify(&self, trusted_keys: &[PublicKey]) -> Result<Verified> {
        let (seal, trace) = (self.seal()?, &self.trace);
        trace.verify()?;
        self.proof.verify(seal)?;
        Ok(Verified {
            trace_id: seal.trace_id,
            withheld: trace.steps.iter().filter(|step| step.body.is_none()).count()
                + usize::from(trace.query.is_none() && seal.header.query_hash.is_some()),
            untrusted_key: [seal.signature.public_key, self.proof.public_key]
                .into_iter()
                .find(|key| !trusted_keys.contains(key)),
        })
    }
}

impl Trace {
    /// Checks the bodies against their hashes and, if it is sealed, all of it against its signature.
    pub(super) fn verify(&self) -> Result<()> {
        self.seal.as_ref().map(Seal::verify).transpose()?;
        let mut steps = StepsHasher::default();
        for (index, step) in self.steps.iter().enumerate() {
            if step.body.as_ref().is_some_and(|body| body.hash() != step.step_hash) {
                return Err(invalid("does not match its hash").within(index).within("steps"));
            }
            steps.push(step.timestamp, step.step_hash);
        }
        let Some(Seal { header, .. }) = &self.seal else { return Ok(()) };
        let sealed_steps = (header.step_count, header.steps_hash);
        require((steps.count(), steps.finish()) == sealed_steps, "steps", "are not those that were sealed")?;
        let query_holds = self.query.as_ref().is_none_or(|query| Some(query.hash()) == header.query_hash);
        require(query_holds, "query", "does not match its hash")
    }
}

impl Seal {
    pub(crate) fn verify(&self) -> Result<()> {
        require(self.header.trace_id() == self.trace_id, "trace", "does not hash to its trace_id")?;
        let is_signed = self.signature.covers(trace_message(self.trace_id).as_bytes());
        require(is_signed, "signature", "is not that key's signature of this trace")
    }
}

impl Proof {
    pub(crate) fn verify(&self, seal: &Seal) -> Result<()> {
        self.check(seal).map_err(|error| error.within("proof"))
    }

    fn check(&self, seal: &Seal) -> Result<()> {
        let leaf = Json::parse(self.leaf.as_bytes(), Bundle::MAX_DEPTH).unwrap_or_default();
        let completes = leaf.get("code") == Some(&EventType::TraceComplete.code().into())
            && leaf.get("payload").and_then(|payload| payload.get("trace_id")) == Some(&seal.trace_id.into());
        require(completes, "leaf", "is not this trace's TRACE_COMPLETE event")?;
        let note = Note::parse(&self.checkpoint)
            .map_err(|error| invalid(format!("is an {error}")).within("checkpoint"))?;
        require(note.is_signed_by(self.public_key), "checkpoint", "is not signed by the proof's key")?;
        require(note.claim.origin == seal.header.origin, "checkpoint", "is another log's")?;
        let leaf_hash = merkle::leaf_hash(self.leaf.as_bytes());
        let included =
            merkle::check_inclusion(note.claim.size, note.claim.root, self.index, leaf_hash, &self.path);
        require(included, "path", "does not lead from the leaf at that index to the checkpoint's root")
    }
}

pub(super) fn require(holds: bool, field: &str, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(problem).within(field)) }
}
