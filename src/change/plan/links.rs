//! Rewrites the references that a batch's moves and heading renames would break.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::PlanError;
use super::overlay::Overlay;
use crate::change::file_system::FileContent;
use crate::change::text::{DecodedText, replace_ranges};
use crate::markdown::{self, FileTree, MoveSet, NameFilter, Resolver, Rewriter, has_references};
use crate::workspace::lines::get_line_number;
use crate::workspace::{RelPath, parallel};

/// The moves whose references have not been rewritten yet. Collecting them means that each note is
/// read once, regardless of their number.
#[derive(Default)]
pub(crate) struct PendingMoves {
    /// Maps each moved file's path to the one that references still name.
    sources: BTreeMap<RelPath, RelPath>,
}

impl PendingMoves {
    pub(crate) fn record_move(&mut self, from: &RelPath, to: &RelPath) {
        let source = self.sources.remove(from).unwrap_or_else(|| from.clone());
        if source != *to {
            self.sources.insert(to.clone(), source);
        }
    }

    pub(crate) fn record_deletion(&mut self, path: &RelPath) {
        self.sources.remove(path);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Rewrites the references in `files`, the visible files of `overlay`, and forgets the moves.
    pub(crate) fn rewrite_references(
        &mut self,
        overlay: &mut Overlay,
        files: &[RelPath],
    ) -> Result<(), PlanError> {
        let sources = std::mem::take(&mut self.sources);
        let unmoved_files = files.iter().filter(|path| !sources.contains_key(*path));
        let old_files: Vec<RelPath> = unmoved_files.chain(sources.values()).cloned().collect();
        // References to a path at which the batch wrote a new file are meant for that file.
        let is_replaced =
            |path: &RelPath| overlay.has_planned_file(path) && !sources.contains_key(path);
        let moved: Vec<(RelPath, RelPath)> = sources
            .iter()
            .filter(|(_, from)| !is_replaced(from))
            .map(|(to, from)| (from.clone(), to.clone()))
            .collect();
        let moves = MoveSet::new(&moved, &old_files);
        let mut aliases: HashMap<_, _> = sources.keys().map(|to| (to, None)).collect();
        aliases.extend(moved.iter().map(|(from, to)| (from, Some(to))));
        let before =
            Resolver::new(OverlayTree { aliases, ..OverlayTree::new(overlay, &old_files) });
        let after = Resolver::new(OverlayTree::new(overlay, files));
        let rewriter = Rewriter { before: &before, after: &after, moves: &moves };
        // A new name can shadow the target of a link by name.
        let filter = NameFilter::new(moves.list_moves().flat_map(|(from, to)| [from, to]));
        let rewrites =
            rewrite_files(overlay, files, &rewriter, |path, bytes| match sources.get(path) {
                Some(from) => Some(from.clone()),
                None => filter.is_match(path, bytes).then(|| path.clone()),
            });
        apply_rewrites(overlay, rewrites)
    }
}

/// Changes the heading `old` in the note `path` to `new`, and rewrites the references in `files`.
/// `text` is the current content of the note. No move may be pending.
pub(crate) fn rename_heading(
    overlay: &mut Overlay,
    files: &[RelPath],
    (path, text): (&RelPath, &DecodedText),
    old: &str,
    new: &str,
) -> Result<(), PlanError> {
    let old_text =
        str::from_utf8(&text.body).map_err(|_| PlanError::LegacyEncoding(path.clone()))?;
    let old_resolver = Resolver::new(OverlayTree::new(overlay, files));
    let new_text = markdown::rename_heading(&old_resolver, path, old_text, old, new)
        .map_err(|error| PlanError::Heading(path.clone(), error))?;
    overlay.write_file(path, text.encoding.encode(new_text.into()))?;

    let before = Resolver::new(OverlayTree::new(overlay, files));
    before.add_document(path, old_text);
    let after = Resolver::new(OverlayTree::new(overlay, files));
    let rewriter = Rewriter { before: &before, after: &after, moves: &MoveSet::default() };
    let filter = NameFilter::new([path]);
    let rewrites = rewrite_files(overlay, files, &rewriter, |source, bytes| {
        (source == path || filter.is_match(source, bytes)).then(|| source.clone())
    });
    apply_rewrites(overlay, rewrites)
}

/// The new content of a file whose references change.
struct FileRewrite {
    path: RelPath,
    old_content: Arc<FileContent>,
    /// `None` if no reference could be rewritten.
    new_bytes: Option<Vec<u8>>,
    /// The line of the first reference that cannot keep its target.
    failed_line: Option<usize>,
}

/// `find_old_path` takes a file's path and content, and returns the path that the file had before
/// the change, or `None` if the change cannot affect it.
fn rewrite_files(
    overlay: &Overlay,
    files: &[RelPath],
    rewriter: &Rewriter<OverlayTree>,
    find_old_path: impl Fn(&RelPath, &[u8]) -> Option<RelPath> + Sync,
) -> Vec<FileRewrite> {
    let sources: Vec<&RelPath> = files.iter().filter(|path| has_references(path)).collect();
    // An unreadable file is skipped here, and reported by verification.
    let rewrites = parallel::map(&sources, |&path| {
        let old_path = find_old_path(path, &overlay.read_bytes(path)?)?;
        let content = overlay.read_content(path).ok()?.filter(|content| !content.is_symlink())?;
        rewrite_file(content, &old_path, path, rewriter)
    });
    rewrites.into_iter().flatten().collect()
}

fn rewrite_file(
    content: Arc<FileContent>,
    from: &RelPath,
    to: &RelPath,
    rewriter: &Rewriter<OverlayTree>,
) -> Option<FileRewrite> {
    let text = DecodedText::decode(&content.bytes)?;
    let utf8_text = replace_invalid_bytes(&text.body);
    let markdown::Rewrite { mut edits, failed_offsets } =
        rewriter.rewrite_references(&utf8_text, from, to);
    edits.retain(|(range, link)| {
        text.body[range.clone()] == utf8_text.as_bytes()[range.clone()] && text.can_encode(link)
    });
    let failed_line = failed_offsets.first().map(|&offset| get_line_number(&text.body, offset));
    let new_bytes =
        (!edits.is_empty()).then(|| text.encoding.encode(replace_ranges(&text.body, edits)));
    (new_bytes.is_some() || failed_line.is_some()).then(|| FileRewrite {
        path: to.clone(),
        old_content: content,
        new_bytes,
        failed_line,
    })
}

fn apply_rewrites(overlay: &mut Overlay, rewrites: Vec<FileRewrite>) -> Result<(), PlanError> {
    for FileRewrite { path, old_content, new_bytes, failed_line } in rewrites {
        if let Some(line) = failed_line {
            return Err(PlanError::UnreachableTarget { path, line });
        } else if let Some(bytes) = new_bytes {
            overlay.get_or_insert_entry(&path, Some(old_content))?;
            overlay.replace_content(&path, bytes)?;
        }
    }
    Ok(())
}

/// Replaces each byte that is not valid UTF-8 with one placeholder byte, which preserves offsets.
fn replace_invalid_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(std::iter::repeat_n('_', chunk.invalid().len()));
    }
    text
}

/// The files of an overlay, optionally with its pending moves reverted.
struct OverlayTree<'a> {
    overlay: &'a Overlay<'a>,
    files: &'a [RelPath],
    /// The overlay path that holds the file of each path in this tree. `None` if there is no file.
    aliases: HashMap<&'a RelPath, Option<&'a RelPath>>,
}

impl<'a> OverlayTree<'a> {
    fn new(overlay: &'a Overlay<'a>, files: &'a [RelPath]) -> Self {
        Self { overlay, files, aliases: HashMap::new() }
    }
}

impl FileTree for OverlayTree<'_> {
    fn exists(&self, path: &RelPath) -> bool {
        let exists_on_disk = || self.overlay.workspace.to_absolute(path).exists();
        match (self.aliases.get(path), self.overlay.entries().get(path)) {
            (Some(alias), _) => alias.is_some(),
            (None, Some(entry)) if entry.after.is_some() => true,
            // Before the moves, the directories are those on disk.
            (None, None) if !self.aliases.is_empty() => exists_on_disk(),
            (None, entry) => {
                self.overlay.has_planned_files_below(path)
                    || (entry.is_none()
                        && !self.overlay.is_in_moved_directory(path)
                        && exists_on_disk())
            }
        }
    }

    fn exists_outside(&self, path: &str) -> bool {
        self.overlay.workspace.root().join(path).exists()
    }

    fn read_text(&self, path: &RelPath) -> Option<String> {
        let bytes =
            self.overlay.read_bytes(self.aliases.get(path).copied().unwrap_or(Some(path))?)?;
        Some(replace_invalid_bytes(&DecodedText::decode(&bytes)?.body))
    }

    fn list_files(&self) -> &[RelPath] {
        self.files
    }
}
