//! The stored format of a snapshot.
//!
//! A snapshot is a manifest blob that lists chunk blobs, each a sequence of encoded entries. Chunk
//! boundaries depend only on paths, so two snapshots share every chunk in which no file changed.

use std::fs::{self, File};
use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::snapshot::{ContentLocation, RepositoryPaths, Snapshot, SnapshotEntry};
use crate::change::{BlobStore, Error, Result};
use crate::workspace::file_stat::{FileStat, UnixNanos};
use crate::workspace::git::ObjectId;
use crate::workspace::ignore_rules::Visibility;
use crate::workspace::{Hash, RelPath, parallel, private_files};

/// The prefix of a manifest blob. The digit of the format version and a line feed follow it.
const MAGIC: &[u8] = b"surety snapshot ";
/// Each entry of format 2 also has its visibility, and its path is prefixed with its length.
const FORMAT: u8 = b'2';
/// Contains the hash of the latest snapshot, whose file hashes a new process reuses.
const LATEST_SNAPSHOT_FILE: &str = "latest-snapshot";

#[derive(Serialize, Deserialize)]
struct SnapshotManifest {
    #[serde(rename = "taken")]
    taken_at: UnixNanos,
    head: Option<String>,
    #[serde(default)]
    repository: Option<RepositoryPaths>,
    chunks: Vec<Hash>,
}

/// Returns the hash of the stored snapshot, and the hashes of the chunks that were newly written.
pub(crate) fn save_snapshot(store: &BlobStore, snapshot: &Snapshot) -> Result<(Hash, Vec<Hash>)> {
    let mut chunks = Vec::new();
    let mut new_chunks = Vec::new();
    let mut buffer = Vec::new();
    for entries in snapshot.entries.split_inclusive(|entry| is_chunk_boundary(&entry.path)) {
        buffer.clear();
        entries.iter().for_each(|entry| encode_entry(entry, &mut buffer));
        let hash = Hash::from_content(&buffer);
        if !store.has_blob(hash, buffer.len() as u64) {
            store.put_blob_with_hash(hash, &buffer)?;
            new_chunks.push(hash);
        }
        chunks.push(hash);
    }
    let manifest = SnapshotManifest {
        taken_at: snapshot.taken_at,
        head: snapshot.head.clone(),
        repository: snapshot.repository.clone(),
        chunks,
    };
    let bytes =
        [MAGIC, &[FORMAT, b'\n'], &serde_json::to_vec(&manifest).unwrap_or_default()].concat();
    Ok((store.put_blob(&bytes)?, new_chunks))
}

pub(crate) fn load_snapshot(store: &BlobStore, hash: Hash) -> Result<Snapshot> {
    let (format, manifest) = load_manifest(store, hash)?;
    load_chunks(store, format, &manifest)
}

/// Returns the format and the content of the manifest `hash`.
fn load_manifest(store: &BlobStore, hash: Hash) -> Result<(u8, SnapshotManifest)> {
    match store.get_blob(hash)?.strip_prefix(MAGIC) {
        Some([format @ b'1'..=FORMAT, json @ ..])
            if let Ok(manifest) = serde_json::from_slice(json) =>
        {
            Ok((*format, manifest))
        }
        _ => Err(Error::MissingBlob(hash)),
    }
}

fn load_chunks(store: &BlobStore, format: u8, manifest: &SnapshotManifest) -> Result<Snapshot> {
    let decode_chunk = |&chunk: &Hash| {
        let mut input = &store.get_blob(chunk)?[..];
        let mut entries = Vec::new();
        while !input.is_empty() {
            let entry = decode_entry(&mut input, format).ok_or(Error::MissingBlob(chunk))?;
            entries.push(Arc::new(entry));
        }
        Ok::<_, Error>(entries)
    };
    Ok(Snapshot {
        taken_at: manifest.taken_at,
        head: manifest.head.clone(),
        repository: manifest.repository.clone(),
        entries: parallel::try_map(&manifest.chunks, decode_chunk)?.into_iter().flatten().collect(),
        ..Snapshot::default()
    })
}

/// Returns the last snapshot that any process stored, or an empty one if it cannot be loaded.
pub(crate) fn load_latest_snapshot(store: &BlobStore) -> Snapshot {
    let hash = read_latest_snapshot_hash(store);
    hash.and_then(|hash| load_snapshot(store, hash).ok()).unwrap_or_default()
}

pub(crate) fn write_latest_snapshot_hash(store: &BlobStore, hash: Hash) -> Result<()> {
    let path = store.directory().join(LATEST_SNAPSHOT_FILE);
    private_files::replace_file(&path, hash.as_bytes()).map_err(Error::from_storage_io(&path))
}

pub(crate) fn read_latest_snapshot_hash(store: &BlobStore) -> Option<Hash> {
    let bytes = fs::read(store.directory().join(LATEST_SNAPSHOT_FILE)).ok()?;
    <[u8; 32]>::try_from(bytes).ok().map(Hash::from)
}

/// Returns the chunks and bundles that the blob `hash` references: none unless it is a manifest.
pub(crate) fn list_snapshot_blobs(store: &BlobStore, hash: Hash) -> Vec<Hash> {
    if has_manifest_prefix(store, hash)
        && let Ok((format, manifest)) = load_manifest(store, hash)
        && let Ok(snapshot) = load_chunks(store, format, &manifest)
    {
        snapshot.list_bundles().into_iter().chain(manifest.chunks).collect()
    } else {
        Vec::new()
    }
}

/// Reads only the start of the blob, because most blobs are file contents and can be large.
fn has_manifest_prefix(store: &BlobStore, hash: Hash) -> bool {
    let mut prefix = [0; MAGIC.len()];
    let file = File::open(store.get_blob_path(hash));
    file.and_then(|mut file| file.read_exact(&mut prefix)).is_ok() && prefix == MAGIC
}

/// Whether a chunk ends after the entry for `path`. This holds for 1 in 256 paths.
fn is_chunk_boundary(path: &RelPath) -> bool {
    let hash = path
        .as_str()
        .bytes()
        .fold(0u32, |hash, byte| (hash.rotate_left(5) ^ u32::from(byte)).wrapping_mul(0x9E37_79B1));
    hash >> 24 == 0
}

fn encode_entry(entry: &SnapshotEntry, output: &mut Vec<u8>) {
    let FileStat { size, inode, mtime, ctime, mode } = entry.stat;
    output.push(match entry.visibility {
        Visibility::Visible => b'v',
        Visibility::Ignored => b'i',
        Visibility::Git => b'g',
        Visibility::Cache => b'c',
    });
    output.extend((entry.path.as_str().len() as u32).to_le_bytes());
    output.extend_from_slice(entry.path.as_str().as_bytes());
    for number in [size, inode, mtime as u64, ctime as u64, mode.into()] {
        output.extend(number.to_le_bytes());
    }
    output.extend(entry.hash.as_bytes());
    match &entry.location {
        ContentLocation::Unavailable => output.push(b'-'),
        ContentLocation::Pending => output.push(b'?'),
        ContentLocation::Children => output.push(b'd'),
        ContentLocation::Git(id) => {
            output.push(b'g');
            output.extend_from_slice(id.as_str().as_bytes());
            output.push(0);
        }
        ContentLocation::Bundle { hash, offset } => {
            output.push(b'b');
            output.extend(hash.as_bytes());
            output.extend(offset.to_le_bytes());
        }
    }
}

/// Decodes one entry and advances `input` past it. Returns `None` if it is malformed.
fn decode_entry(input: &mut &[u8], format: u8) -> Option<SnapshotEntry> {
    let mut visibility = Visibility::Visible;
    let path = if format == b'1' {
        take_until_nul(input)?
    } else {
        visibility = match take_array(input)? {
            [b'v'] => Visibility::Visible,
            [b'i'] => Visibility::Ignored,
            [b'g'] => Visibility::Git,
            [b'c'] => Visibility::Cache,
            _ => return None,
        };
        let length = u32::from_le_bytes(take_array(input)?);
        input.split_off(..length as usize)?
    };
    let path = RelPath::new(str::from_utf8(path).ok()?).ok()?;
    let mut take_u64 = || take_array(input).map(u64::from_le_bytes);
    let stat = FileStat {
        size: take_u64()?,
        inode: take_u64()?,
        mtime: take_u64()? as UnixNanos,
        ctime: take_u64()? as UnixNanos,
        mode: take_u64()? as u32,
    };
    let hash = take_array(input)?.into();
    let location = match take_array(input)? {
        [b'-'] => ContentLocation::Unavailable,
        [b'?'] => ContentLocation::Pending,
        [b'd'] => ContentLocation::Children,
        [b'g'] => ContentLocation::Git(ObjectId::parse(take_until_nul(input)?)?),
        [b'b'] => ContentLocation::Bundle {
            hash: take_array(input)?.into(),
            offset: u32::from_le_bytes(take_array(input)?),
        },
        _ => return None,
    };
    Some(SnapshotEntry { path, stat, hash, location, visibility })
}

fn take_array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

fn take_until_nul<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let bytes = input.split_off(..memchr::memchr(0, input)?);
    input.split_off_first();
    bytes
}
