//! Reduces a proposed batch to the files, hunks or edited content that the user approved.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::diff::group_into_hunks;
use super::text::{DecodedText, replace_ranges};
use super::{BlobStore, FileChange, FileVersion, Result};
use crate::workspace::{Hash, RelPath};

/// The user's modification of the change proposed for `path`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amendment {
    pub path: RelPath,
    #[serde(rename = "keep")]
    pub selection: HunkSelection,
}

/// The part of one file's proposed change to apply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HunkSelection {
    Nothing,
    /// The 0-based indexes of the selected hunks in the file's diff.
    Hunks(Vec<usize>),
    /// The blob that the user saved in an editor. It replaces the proposed content.
    Edited(Hash),
}

/// Returns `changes` as modified by `amendments`. A change with no amendment is returned as is.
pub(crate) fn apply_amendments(
    store: &BlobStore,
    changes: &[FileChange],
    amendments: &[Amendment],
) -> Result<Vec<FileChange>> {
    let selections: HashMap<_, _> =
        amendments.iter().map(|amendment| (&amendment.path, &amendment.selection)).collect();
    let mut amended = Vec::new();
    for change in changes {
        amended.extend(match selections.get(&change.path) {
            None => Some(change.clone()),
            Some(HunkSelection::Nothing) => None,
            Some(HunkSelection::Hunks(indexes)) => select_hunks(store, change, indexes)?,
            Some(HunkSelection::Edited(hash)) => {
                let version = FileVersion::new_regular(*hash);
                let bytes = store.load_version(&change.path, Some(version))?;
                Some(FileChange { links_only: false, ..replace_content(store, change, &bytes)? })
            }
        });
    }
    amended.retain(|change| !change.is_no_op());
    Ok(amended)
}

/// Restricts `change` to the hunks at `indexes`. A binary file counts as a single hunk.
fn select_hunks(
    store: &BlobStore,
    change: &FileChange,
    indexes: &[usize],
) -> Result<Option<FileChange>> {
    let (before, after) = change.load_contents(store)?;
    let Some((old, new)) = DecodedText::decode_pair(&before, &after) else {
        return Ok((!indexes.is_empty()).then(|| change.clone()));
    };
    let hunks = group_into_hunks(&old.body, &new.body);
    let indexes: HashSet<_> = indexes.iter().collect();
    let selected: Vec<_> =
        hunks.iter().enumerate().filter(|(index, _)| indexes.contains(index)).collect();
    if selected.len() == hunks.len() {
        return Ok(Some(change.clone()));
    } else if selected.is_empty() && change.from.is_none() {
        return Ok(None);
    }
    let edits = selected
        .into_iter()
        .flat_map(|(_, hunk)| hunk)
        .map(|difference| (difference.old.clone(), &new.body[difference.new.clone()]));
    let body = replace_ranges(&old.body, edits);
    replace_content(store, change, &old.encoding.encode(body)).map(Some)
}

/// Returns `change` with `bytes` as its resulting content.
fn replace_content(store: &BlobStore, change: &FileChange, bytes: &[u8]) -> Result<FileChange> {
    let hash = store.put_blob(bytes)?;
    let after = change.after.or(change.before).map(|version| FileVersion { hash, ..version });
    let before = store.load_version(&change.path, change.before)?;
    Ok(FileChange { after, ..change.clone() }.with_line_counts(&before, bytes))
}
