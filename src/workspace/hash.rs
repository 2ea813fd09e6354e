//! Content hashes.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A BLAKE3 hash, serialized as hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash([u8; blake3::OUT_LEN]);

impl Hash {
    /// Hashes `content`.
    pub fn from_content(content: impl AsRef<[u8]>) -> Self {
        blake3::hash(content.as_ref()).into()
    }

    /// Hashes everything that `reader` yields.
    pub(crate) fn from_reader(reader: impl io::Read) -> io::Result<Self> {
        Ok(blake3::Hasher::new().update_reader(reader)?.finalize().into())
    }

    /// Hashes the JSON serialization of `value`.
    pub(crate) fn from_json(value: &impl Serialize) -> Self {
        Self::from_content(serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn as_bytes(&self) -> &[u8; blake3::OUT_LEN] {
        &self.0
    }

    /// Returns the first 8 hex digits, for display.
    pub(crate) fn to_short_hex(self) -> String {
        format!("{self:.8}")
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl From<[u8; blake3::OUT_LEN]> for Hash {
    fn from(bytes: [u8; blake3::OUT_LEN]) -> Self {
        Self(bytes)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_short_hex())
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(Self::from)
    }
}
