//! Bundles: a sealed trace with all that an outsider needs to check it.

mod document;
mod parse;
mod verify;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

pub use verify::Verified;

use crate::error::Path;
use crate::hash::Digest;
use crate::json::Json;
use crate::keys::PublicKey;
use crate::trace::{Seal, Trace};
use crate::{Body, Error, Result};

/// That a trace's TRACE_COMPLETE event is in its log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The event's leaf.
    pub leaf: String,
    /// Its offset.
    pub index: u64,
    /// The RFC 6962 inclusion path.
    pub path: Vec<Digest>,
    /// The signed checkpoint that the path leads to.
    pub checkpoint: String,
    /// The key that signed the checkpoint.
    pub public_key: PublicKey,
}

impl<'a> From<&'a Proof> for Json<'a> {
    fn from(proof: &'a Proof) -> Self {
        Json::object([
            ("checkpoint", (&proof.checkpoint).into()),
            ("index", proof.index.into()),
            ("leaf", BASE64.encode(&proof.leaf).into()),
            ("path", Json::array(proof.path.iter().map(|node| node.to_base64()))),
            ("public_key", proof.public_key.into()),
        ])
    }
}

/// A sealed trace and its proof.
#[derive(Debug, Clone, PartialEq)]
pub struct Bundle {
    /// The trace.
    pub trace: Trace,
    /// Its place in its log.
    pub proof: Proof,
}

impl Bundle {
    pub(crate) fn seal(&self) -> Result<&Seal> {
        self.trace.seal.as_ref().ok_or_else(|| Error::NotSealed { id: self.trace.run_id.clone() })
    }

    /// The bundle as `export(Id, json)` writes it.
    pub fn to_json(&self) -> Result<Json<'_>> {
        let Self { trace, proof } = self;
        let seal = self.seal()?;
        let mut header = seal.header.to_json();
        header.insert("trace_id", seal.trace_id);
        let steps = trace.steps.iter().enumerate().map(|(index, step)| {
            Ok(Json::object([
                ("index", index.into()),
                ("salt", step.body.as_ref().map(Body::salt).into()),
                ("step", step.value()?),
                ("step_hash", step.step_hash.into()),
                ("timestamp", step.timestamp.into()),
            ]))
        });
        Ok(Json::object([
            ("proof", proof.into()),
            ("query", query_json(trace)?),
            ("signature", seal.signature.into()),
            ("steps", Json::Array(steps.collect::<Result<_>>()?)),
            ("trace", header.into()),
        ]))
    }
}

fn query_json(trace: &Trace) -> Result<Json<'_>> {
    Ok(match &trace.query {
        Some(query) => Json::object([("salt", query.salt().into()), ("text", query.value()?)]),
        None => Json::Null,
    })
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::InvalidBundle { problem: problem.into(), path: Path::default() }
}
