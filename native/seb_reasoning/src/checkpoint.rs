//! Checkpoints: a log's size and root as a C2SP signed note.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::hash::{Digest, sha256};
use crate::keys::{PublicKey, Signer};
use crate::{Error, Result};

/// The state of a log at one size.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The log's name.
    pub origin: String,
    /// How many events it covers.
    pub size: u64,
    /// The RFC 6962 root over their leaves.
    pub root: Digest,
}

impl Checkpoint {
    /// The signed note. The key's name is the origin.
    pub fn sign(&self, signer: &Signer) -> String {
        let text = self.text();
        let signed = signer.sign(text.as_bytes());
        let signature = [&key_id(&self.origin, signed.public_key)[..], &signed.value.0].concat();
        format!("{text}\n\u{2014} {} {}\n", self.origin, BASE64.encode(signature))
    }

    fn text(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin, self.size, BASE64.encode(self.root.0))
    }
}

fn key_id(name: &str, key: PublicKey) -> [u8; 4] {
    const ED25519: u8 = 1;
    let [a, b, c, d, ..] = sha256([name.as_bytes(), &[b'\n', ED25519], &key.0].concat()).0;
    [a, b, c, d]
}

/// An origin is also a key name in a signed note, which may not hold spaces or `+`.
pub(crate) fn check_origin(origin: &str) -> Result<()> {
    let forbidden = |c: char| c.is_whitespace() || c.is_control() || c == '+';
    if origin.is_empty() || origin.len() > 255 || origin.contains(forbidden) {
        return Err(Error::argument(
            "origin",
            "must be 1 to 255 bytes with no space, control character or '+'",
        ));
    }
    Ok(())
}

/// A name for a log that no other has.
pub fn generate_origin() -> String {
    format!("seb-reasoning/{}", crate::hash::Hex::<8>::random())
}
