//! The IDs of git objects.

use std::fmt;

use bstr::ByteSlice;
use sha1::Digest;

const SHA1_HEX_LENGTH: usize = 40;
const SHA256_HEX_LENGTH: usize = 64;

/// The SHA-1 or SHA-256 ID of a git object, in hex.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ObjectId(Box<str>);

impl ObjectId {
    pub(crate) fn parse(hex: &[u8]) -> Option<Self> {
        let is_valid = matches!(hex.len(), SHA1_HEX_LENGTH | SHA256_HEX_LENGTH)
            && hex.iter().all(u8::is_ascii_hexdigit);
        is_valid.then(|| Self(hex.to_str_lossy().into()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_sha256(&self) -> bool {
        self.0.len() == SHA256_HEX_LENGTH
    }

    /// Whether this is the ID of a blob with exactly `content`.
    pub(crate) fn matches_content(&self, content: &[u8]) -> bool {
        let header = format!("blob {}\0", content.len());
        let parts = [header.as_bytes(), content];
        let digest = if self.is_sha256() {
            compute_hex_digest::<sha2::Sha256>(&parts)
        } else {
            compute_hex_digest::<sha1::Sha1>(&parts)
        };
        digest == self.as_str()
    }

    /// Whether a checkout of this blob can have `content`: unchanged, with CRLF line endings, or
    /// as the file that a Git LFS pointer refers to.
    pub(crate) fn matches_checkout(&self, content: &[u8]) -> bool {
        let build_lfs_pointer = || {
            let digest = compute_hex_digest::<sha2::Sha256>(&[content]);
            let size = content.len();
            format!(
                "version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {size}\n"
            )
        };
        self.matches_content(content)
            || (content.contains(&b'\r') && self.matches_content(&content.replace("\r\n", "\n")))
            || self.matches_content(build_lfs_pointer().as_bytes())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn compute_hex_digest<D: Digest>(parts: &[&[u8]]) -> String {
    let digest = parts.iter().fold(D::new(), |hasher, part| hasher.chain_update(part)).finalize();
    let nibbles = digest.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}
