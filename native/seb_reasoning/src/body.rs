//! Free text, which enters a leaf or a trace id by salted hash only.

use std::sync::Arc;

use crate::hash::{Digest, Hex, Salt};
use crate::json::Json;
use crate::{Limits, Result};

/// A value as canonical JSON, with the salt of its hash. Erasing one erases both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Body {
    salt: Salt,
    json: Arc<str>,
}

impl Body {
    /// Canonicalises `value` within the limits and gives it a fresh salt.
    pub fn new(what: &'static str, value: &Json, limits: &Limits) -> Result<Self> {
        value.with_canonical(what, limits, |json| Self::salted(Salt::random(), json))
    }

    pub(crate) fn salted(salt: Salt, json: &str) -> Self {
        Self { salt, json: json.into() }
    }

    /// The salt.
    pub fn salt(&self) -> Salt {
        self.salt
    }

    pub(crate) fn salt_bytes(&self) -> &[u8] {
        &self.salt.0
    }

    /// The canonical JSON.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The value that the JSON spells.
    pub fn value(&self) -> Result<Json<'_>> {
        Json::parse(self.json.as_bytes(), Limits::CEILING.max_depth)
    }

    /// BLAKE3 of the salt followed by the JSON.
    pub fn hash(&self) -> Digest {
        Hex(blake3::Hasher::new().update(&self.salt.0).update(self.json.as_bytes()).finalize().into())
    }
}
