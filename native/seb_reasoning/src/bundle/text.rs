//! A bundle that stays in its text, so that memory does not grow with its steps.

use super::parse::{self, Head};
use super::verify::{self, Tally};
use super::{Bundle, Verified};
use crate::body::BodyText;
use crate::hash::Digest;
use crate::json::RawJson;
use crate::keys::PublicKey;
use crate::trace::Seal;
use crate::{Result, Store};

/// Like a [`Bundle`], with the same checks and errors, but its steps are read from the text one at
/// a time and none is kept.
#[derive(Debug, Clone)]
pub struct BundleText<'a> {
    head: Head<'a>,
    tally: Tally,
}

impl<'a> BundleText<'a> {
    /// Reads the [text](crate::file::decode) of one bundle. Nothing is [verified](Self::verify) yet.
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::from_raw(RawJson::check(text, Bundle::MAX_DEPTH)?)
    }

    /// Likewise for one of the values of a file.
    pub fn from_raw(json: RawJson<'a>) -> Result<Self> {
        let mut tally = Tally::default();
        let head = parse::bundle(json, |step| {
            tally.push(step.timestamp, step.step_hash, step.body.as_ref().map(BodyText::hash));
        })?;
        Ok(Self { head, tally })
    }

    /// Checks every hash, the signature and the proof.
    pub fn verify(&self, trusted_keys: &[PublicKey]) -> Result<Verified> {
        let Head { seal, query, proof, .. } = &self.head;
        verify::bundle(seal, query.as_ref().map(BodyText::hash), &self.tally, proof, trusted_keys)
    }

    pub(crate) fn seal(&self) -> &Seal {
        &self.head.seal
    }
}

impl Store {
    /// Like [`verify`](Self::verify).
    pub fn verify_text(&self, bundle: &BundleText) -> Result<Verified> {
        bundle.verify(&self.trusted_keys()?)
    }

    /// Like [`import`](Self::import).
    pub fn import_text(&self, bundle: &BundleText) -> Result<Digest> {
        self.verify_text(bundle)?.require_trust()?;
        self.import_verified_text(bundle)
    }

    pub(crate) fn import_verified_text(&self, bundle: &BundleText) -> Result<Digest> {
        let Head { seal, query, proof, steps } = &bundle.head;
        let steps = parse::steps(*steps)?.map(|step| step.map(parse::StepText::into_recorded));
        self.import_steps(seal, proof, query.clone().map(BodyText::into_body).as_ref(), steps)
    }
}
