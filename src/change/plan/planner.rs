//! Validates each [`Operation`] and applies it to the overlay.

use std::collections::HashSet;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::PlanError;
use super::limits::MAX_BATCH_BYTES;
use super::links::{self, PendingMoves};
use super::matching::{Matches, Substitution, find_closest_passage};
use super::overlay::Overlay;
use crate::change::file_system::FileContent;
use crate::change::text::{DecodedText, is_crlf};
use crate::change::{self, BlobStore, FileChange, Operation};
use crate::markdown;
use crate::text_format::{format_count, join_truncated, name_invisible_characters};
use crate::workspace::secrets::{count_markers, restore_lines};
use crate::workspace::{Glob, Hash, ReadError, RelPath, Secrets, Workspace, parallel};

type Result<T = ()> = std::result::Result<T, PlanError>;

/// A file smaller than this is never listed in [`ChangePlan::shrunk_files`].
const MIN_SHRINK_WARNING_BYTES: usize = 400;
const MAX_PASSAGE_CHARS: usize = 3000;
const SECRET_PATTERNS_FILE: &str = ".suretyignore";

/// A validated batch that has not been written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangePlan {
    pub changes: Vec<FileChange>,
    #[serde(rename = "replaced")]
    pub replacements: Vec<Replacement>,
    /// Files that a `write` reduces to less than half of their size.
    #[serde(rename = "shrunk")]
    pub shrunk_files: Vec<RelPath>,
}

/// The `old` and `new` arguments of an `edit`, `replace_all` or `rename_heading` operation.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

pub(crate) struct Planner<'a> {
    overlay: Overlay<'a>,
    replacements: Vec<Replacement>,
    shrunk_files: Vec<RelPath>,
    secrets: &'a Secrets,
    get_read_hash: &'a dyn Fn(&RelPath) -> Option<Hash>,
    /// The visible files on disk, listed on first use.
    files_on_disk: Option<Vec<RelPath>>,
    pending_moves: PendingMoves,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        secrets: &'a Secrets,
        get_read_hash: &'a dyn Fn(&RelPath) -> Option<Hash>,
    ) -> Self {
        Self {
            overlay: Overlay::new(workspace),
            replacements: Vec::new(),
            shrunk_files: Vec::new(),
            secrets,
            get_read_hash,
            files_on_disk: None,
            pending_moves: PendingMoves::default(),
        }
    }

    pub(crate) fn apply_operation(&mut self, operation: &Operation) -> Result {
        match operation {
            Operation::Edit { path, old, new, all } => self.edit_file(path, old, new, *all),
            Operation::Write { path, content } => self.write_file(path, content),
            Operation::Append { path, content } => self.append_to_file(path, content),
            Operation::Delete { path } => self.delete_file(path),
            Operation::Move { path, to } => self.move_entry(path, to),
            Operation::RenameHeading { path, old, new } => self.rename_heading(path, old, new),
            Operation::ReplaceAll { path, old, new, glob } => {
                self.replace_all(path, old, new, glob)
            }
            Operation::Card { path, card, list, done } => self.move_card(path, card, list, *done),
        }?;
        self.check_secret_patterns_retained()
    }

    /// Rewrites the references to the files that were moved since the last call.
    pub(crate) fn rewrite_links(&mut self) -> Result {
        if self.pending_moves.is_empty() {
            return Ok(());
        }
        let files = self.list_visible_files();
        self.pending_moves.rewrite_references(&mut self.overlay, &files)
    }

    pub(crate) fn into_plan(self, store: &BlobStore) -> change::Result<ChangePlan> {
        Ok(ChangePlan {
            changes: self.overlay.into_changes(store)?,
            replacements: self.replacements,
            shrunk_files: self.shrunk_files,
        })
    }

    fn edit_file(&mut self, path: &str, old: &str, new: &str, allow_multiple: bool) -> Result {
        let (path, content) = self.load_editable_file(path)?;
        let text = decode_text(&path, &content)?;
        if text.body.is_empty() && old.is_empty() {
            reject_added_markers(old, new)?;
            return self.overlay.write_file(&path, text.encoding.encode(new.into()));
        }
        let substitution = match self.restore_replacement(&text.body, old, new) {
            // It is not recorded in the plan, because the plan is journaled.
            Some(restored) => compile_substitution(&restored.old, &restored.new)?,
            None => self.build_substitution(old, new)?,
        };
        let matches = substitution.find_matches(&text.body);
        match &matches.list_line_numbers()[..] {
            [] if !text.can_encode(old) => Err(PlanError::LegacyEncoding(path)),
            [] => {
                Err(PlanError::NoMatch { path, hint: self.format_mismatch_hint(&text.body, old) })
            }
            line_numbers @ [_, _, ..] if !allow_multiple => Err(PlanError::Ambiguous {
                path,
                count: line_numbers.len(),
                lines: join_truncated(line_numbers, 8),
            }),
            _ => self.substitute_matches(&path, &text, &matches),
        }
    }

    fn write_file(&mut self, path: &str, content: &str) -> Result {
        let path = self.resolve_path(path)?;
        let original = self.load_discardable_content(&path)?;
        let Some(text) = original.as_ref().and_then(|file| DecodedText::decode(&file.bytes)) else {
            reject_added_markers("", content)?;
            return self.overlay.write_file(&path, content.into());
        };
        let content = &self.restore_content(&text.body, content)?;
        if !text.can_encode(content) {
            return Err(PlanError::LegacyEncoding(path));
        }
        if text.body.len() >= MIN_SHRINK_WARNING_BYTES && content.len() * 2 < text.body.len() {
            self.shrunk_files.push(path.clone());
        }
        self.overlay.write_file(&path, encode_like_original(&text, content))
    }

    /// Starts a new line first, if the file does not end with a line ending.
    fn append_to_file(&mut self, path: &str, content: &str) -> Result {
        reject_added_markers("", content)?;
        let (path, original) = self.load_editable_file(path)?;
        let text = decode_text(&path, &original)?;
        if !text.can_encode(content) {
            return Err(PlanError::LegacyEncoding(path));
        }
        let is_at_line_start = matches!(text.body.last(), None | Some(b'\n' | b'\r'));
        let separator =
            if is_at_line_start || content.starts_with(['\r', '\n']) { "" } else { "\n" };
        let addition = match_line_endings(&text, &format!("{separator}{content}"));
        self.overlay
            .write_file(&path, text.encoding.encode([&*text.body, addition.as_bytes()].concat()))
    }

    fn delete_file(&mut self, path: &str) -> Result {
        let path = self.resolve_entry(path)?;
        self.load_discardable_content(&path)?.ok_or_else(|| PlanError::Missing(path.clone()))?;
        self.pending_moves.record_deletion(&path);
        self.overlay.delete_file(&path)
    }

    /// Moves a file or directory. A file moves into `to` if that ends with a slash.
    fn move_entry(&mut self, from: &str, to: &str) -> Result {
        let source = self.resolve_entry(from)?;
        let mut destination = self.resolve_entry(to)?;
        if self.overlay.is_directory(&source) {
            return self.move_directory(source, destination);
        }
        if to.ends_with('/') {
            destination = validate_path(destination.join(source.file_name())?, to)?;
        }
        self.move_file(&source, &destination)
    }

    fn move_directory(&mut self, from: RelPath, to: RelPath) -> Result {
        if to.strip_prefix(&from).is_some() {
            return Err(PlanError::MoveIntoSelf(from));
        } else if self.overlay.is_directory(&to) {
            return Err(PlanError::DestinationExists(to));
        }
        let files = self.overlay.list_files_below(&from)?;
        if files.is_empty() {
            return Err(PlanError::EmptyDirectory(from));
        }
        for file in files {
            self.move_file(&file, &to.join(file.strip_prefix(&from).unwrap_or_default())?)?;
        }
        self.overlay.record_moved_directory(from);
        Ok(())
    }

    fn move_file(&mut self, from: &RelPath, to: &RelPath) -> Result {
        // Moving a secret file to a path that is not secret would let the model read it.
        if !self.secrets.is_secret(to) {
            self.reject_secret_file(from)?;
        }
        self.pending_moves.record_move(from, to);
        self.overlay.move_file(from, to)
    }

    fn rename_heading(&mut self, path: &str, old: &str, new: &str) -> Result {
        reject_added_markers(old, new)?;
        self.rewrite_links()?;
        let (path, content) = self.load_editable_file(path)?;
        let text = decode_text(&path, &content)?;
        self.record_replacement(
            old.trim_start_matches(['#', ' ']),
            new.trim_start_matches(['#', ' ']),
        );
        let files = self.list_visible_files();
        links::rename_heading(&mut self.overlay, &files, (&path, &text), old, new)
    }

    /// Lists the files that are visible after the operations planned so far.
    fn list_visible_files(&mut self) -> Vec<RelPath> {
        let overlay = &self.overlay;
        overlay.list_visible_files(
            self.files_on_disk.get_or_insert_with(|| overlay.list_visible_files_on_disk()),
        )
    }

    fn replace_all(&mut self, path: &str, old: &str, new: &str, glob: &str) -> Result {
        let substitution = self.build_substitution(old, new)?;
        let glob = (!glob.is_empty()).then(|| Glob::new(glob)).transpose()?;
        let matches_glob = |file: &RelPath| glob.as_ref().is_none_or(|glob| glob.matches(file));
        let scope = self.overlay.workspace.resolve_path(path)?;
        if !scope.is_root() && !self.overlay.is_directory(&scope) && matches_glob(&scope) {
            // A file that is named explicitly is edited even if it is ignored.
            return self.edit_file(path, old, new, true);
        }

        let mut files = self.list_visible_files();
        files.retain(|file| {
            file.strip_prefix(&scope).is_some()
                && matches_glob(file)
                && !file.is_protected()
                && !self.secrets.is_secret(file)
        });
        let matching_files = find_matching_files(&self.overlay, &files, &substitution)?;
        if matching_files.is_empty() {
            return Err(PlanError::NoMatchInAnyFile(format_count(files.len(), "file")));
        }
        for file in matching_files {
            let Some(content) = self.overlay.load_entry(file)?.after.clone() else { continue };
            let Some(text) = DecodedText::decode(&content.bytes) else { continue };
            self.substitute_matches(file, &text, &substitution.find_matches(&text.body))?;
        }
        Ok(())
    }

    fn move_card(&mut self, path: &str, card: &str, list: &str, is_done: bool) -> Result {
        reject_added_markers("", card)?;
        let (path, content) = self.load_editable_file(path)?;
        let text = decode_text(&path, &content)?;
        let board = text.body.to_str().map_err(|_| PlanError::LegacyEncoding(path.clone()))?;
        let updated_board = markdown::upsert_card(board, card, list, is_done)
            .map_err(|error| PlanError::Card(path.clone(), error))?;
        self.overlay.write_file(&path, text.encoding.encode(updated_board.into()))
    }

    /// Compiles the replacement of `old` with `new`, and records it in the plan.
    fn build_substitution(&mut self, old: &str, new: &str) -> Result<Substitution> {
        self.record_replacement(old, new);
        compile_substitution(old, new)
    }

    fn record_replacement(&mut self, old: &str, new: &str) {
        let replacement = Replacement { old: old.to_owned(), new: new.to_owned() };
        if self.replacements.last() != Some(&replacement) {
            self.replacements.push(replacement);
        }
    }

    /// If `old` quotes a redacted passage of `body`, returns the replacement for the original.
    fn restore_replacement(&self, body: &[u8], old: &str, new: &str) -> Option<Replacement> {
        if count_markers(old) == 0 {
            return None;
        }
        let text = body.to_str_lossy().replace("\r\n", "\n");
        let original = self.secrets.get_redactor().find_original(&text, old)?;
        Some(Replacement { old: original.to_owned(), new: restore_lines(new, old, original) })
    }

    /// Returns `content` with the redacted lines that it retains from `body` restored.
    fn restore_content(&self, body: &[u8], content: &str) -> Result<String> {
        if count_markers(content) == 0 {
            return Ok(content.to_owned());
        }
        let original = body.to_str_lossy();
        let restored = restore_lines(content, &self.secrets.redact(&original), &original);
        reject_added_markers(&original, &restored)?;
        Ok(restored)
    }

    /// Writes `text` to `path` with `matches` replaced.
    fn substitute_matches(
        &mut self,
        path: &RelPath,
        text: &DecodedText,
        matches: &Matches,
    ) -> Result {
        if !text.can_encode(matches.new_text()) {
            Err(PlanError::LegacyEncoding(path.clone()))
        } else if matches.estimate_growth() > MAX_BATCH_BYTES {
            Err(PlanError::TooLarge)
        } else {
            self.overlay.write_file(path, text.encoding.encode(matches.apply_substitution()))
        }
    }

    /// Resolves `path` to an existing regular file that is not secret.
    fn load_editable_file(&mut self, path: &str) -> Result<(RelPath, Arc<FileContent>)> {
        let path = self.resolve_path(path)?;
        // Reporting whether `old` matches would leak information about a secret file's content.
        self.reject_secret_file(&path)?;
        match self.overlay.load_entry(&path)?.after.clone() {
            Some(content) if content.is_symlink() => Err(PlanError::NotText(path)),
            Some(content) => Ok((path, content)),
            None => Err(PlanError::Missing(path)),
        }
    }

    /// Returns the content that overwriting or deleting `path` would discard. Fails if the file
    /// had content before the batch that the model has not seen in full.
    fn load_discardable_content(&mut self, path: &RelPath) -> Result<Option<Arc<FileContent>>> {
        self.reject_secret_file(path)?;
        let entry = self.overlay.load_entry(path)?;
        let content = entry.after.clone();
        if let Some(origin) = entry.origin.clone() {
            self.check_fully_read(origin)?;
        }
        Ok(content)
    }

    fn check_fully_read(&self, path: RelPath) -> Result {
        let original = self.overlay.entries().get(&path).and_then(|entry| entry.before.as_ref());
        let Some(original) = original.filter(|file| !file.bytes.is_empty() && !file.is_symlink())
        else {
            return Ok(());
        };
        match (self.get_read_hash)(&path) {
            Some(hash) if hash == Hash::from_content(&original.bytes) => Ok(()),
            Some(_) => Err(PlanError::StaleRead(path)),
            None => Err(PlanError::Unread(path)),
        }
    }

    /// Fails if `path` is a secret file, unless this batch created it: the model wrote its content.
    fn reject_secret_file(&mut self, path: &RelPath) -> Result {
        if self.secrets.is_secret(path) && self.overlay.load_entry(path)?.origin.is_some() {
            return Err(PlanError::Secret(path.clone()));
        }
        Ok(())
    }

    /// Fails if the batch removes a line from `.suretyignore` or adds a negated pattern to it.
    fn check_secret_patterns_retained(&self) -> Result {
        let Some((path, entry)) = self.overlay.entries().get_key_value(SECRET_PATTERNS_FILE) else {
            return Ok(());
        };
        let parse_patterns = |content: &Option<Arc<FileContent>>| -> HashSet<Vec<u8>> {
            let text = content.as_ref().and_then(|content| DecodedText::decode(&content.bytes));
            let body = text.map(|text| text.body).unwrap_or_default();
            body.lines().filter(|line| !line.is_empty()).map(Vec::from).collect()
        };
        let before = parse_patterns(&entry.before);
        let after = parse_patterns(&entry.after);
        let adds_negation = after.difference(&before).any(|pattern| pattern.starts_with(b"!"));
        if adds_negation || !before.is_subset(&after) {
            return Err(PlanError::SecretPatternRemoved(path.clone()));
        }
        Ok(())
    }

    fn format_mismatch_hint(&self, body: &[u8], old: &str) -> String {
        // A passage can start inside a private key, so the whole file is redacted first.
        let text = body.to_str_lossy();
        let redacted = self.secrets.redact(&text);
        let Some((line_number, passage)) = find_closest_passage(redacted.as_bytes(), old) else {
            return "No similar text exists: call read_file, and quote the current content".into();
        };
        let passage: String = passage.chars().take(MAX_PASSAGE_CHARS).collect();
        let note =
            name_invisible_characters(&passage).map(|characters| format!(" and has {characters}"));
        format!(
            "The closest passage starts at line {line_number}{}:\n{passage}",
            note.unwrap_or_default()
        )
    }

    /// Resolves `argument`, following every symlink.
    fn resolve_path(&self, argument: &str) -> Result<RelPath> {
        validate_path(self.overlay.workspace.resolve_path(argument)?, argument)
    }

    /// Resolves `argument` without following a symlink in its last component.
    fn resolve_entry(&self, argument: &str) -> Result<RelPath> {
        validate_path(self.overlay.workspace.resolve_entry(argument)?, argument)
    }
}

/// Returns `path`, which was resolved from `argument`, if a batch may modify it.
fn validate_path(path: RelPath, argument: &str) -> Result<RelPath> {
    if path.is_root() || argument.contains(char::is_control) {
        Err(PlanError::InvalidPath(argument.escape_debug().to_string()))
    } else if path.is_protected() {
        Err(PlanError::Protected(path))
    } else {
        Ok(path)
    }
}

fn compile_substitution(old: &str, new: &str) -> Result<Substitution> {
    reject_added_markers(old, new)?;
    Substitution::new(old, new).ok_or(PlanError::EmptyOld)
}

fn reject_added_markers(old: &str, new: &str) -> Result {
    if count_markers(new) > count_markers(old) { Err(PlanError::RedactionMarker) } else { Ok(()) }
}

fn decode_text<'a>(path: &RelPath, content: &'a FileContent) -> Result<DecodedText<'a>> {
    DecodedText::decode(&content.bytes).ok_or_else(|| PlanError::NotText(path.clone()))
}

/// Returns those of `files` that are regular text files in which `substitution` matches.
fn find_matching_files<'a>(
    overlay: &Overlay,
    files: &'a [RelPath],
    substitution: &Substitution,
) -> Result<Vec<&'a RelPath>> {
    let has_match = parallel::try_map(files, |path| match overlay.read_content(path) {
        Ok(Some(content)) if !content.is_symlink() => Ok(DecodedText::decode(&content.bytes)
            .is_some_and(|text| !substitution.find_matches(&text.body).is_empty())),
        // An unreadable file is skipped here, and reported by verification.
        Ok(_) | Err(PlanError::Read(ReadError::TooLarge(_) | ReadError::Io(..))) => Ok(false),
        Err(error) => Err(error),
    })?;
    Ok(files
        .iter()
        .zip(has_match)
        .filter_map(|(path, has_match)| has_match.then_some(path))
        .collect())
}

/// Encodes `content` with the encoding and line endings of `original`.
fn encode_like_original(original: &DecodedText, content: &str) -> Vec<u8> {
    original
        .encoding
        .encode(match_line_endings(original, content.trim_start_matches('\u{FEFF}')).into())
}

fn match_line_endings(original: &DecodedText, content: &str) -> String {
    if is_crlf(&original.body) {
        content.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        content.to_owned()
    }
}
