//! Rewrites references so that they keep their targets after moves and heading renames.

use std::collections::HashMap;
use std::ops::Range;

use super::anchors::Anchor;
use super::link_style::{Base, LinkStyle, Suffix, compute_relative_path};
use super::reference::{Role, Syntax};
use super::resolver::find_anchor;
use super::{Dialect, FileTree, Reference, Resolver, Source};
use crate::document::is_markdown;
use crate::workspace::RelPath;

/// The files that one change moves.
#[derive(Debug, Default)]
pub struct MoveSet {
    /// Maps each moved file, and each directory whose files all move, to its new path.
    destinations: HashMap<RelPath, RelPath>,
}

impl MoveSet {
    /// `moved` pairs each file's old path with its new one.
    pub fn new(moved: &[(RelPath, RelPath)], all_files_before: &[RelPath]) -> Self {
        let mut destinations = find_moved_directories(moved, all_files_before);
        destinations.extend(moved.iter().cloned());
        Self { destinations }
    }

    /// Lists the old and the new path of each moved file and directory.
    pub fn list_moves(&self) -> impl Iterator<Item = (&RelPath, &RelPath)> {
        self.destinations.iter()
    }

    pub fn get_destination<'a>(&'a self, path: &'a RelPath) -> &'a RelPath {
        self.destinations.get(path).unwrap_or(path)
    }
}

/// Finds the directories whose `files` all move to one other directory and keep their relative
/// paths.
fn find_moved_directories(
    moved: &[(RelPath, RelPath)],
    files: &[RelPath],
) -> HashMap<RelPath, RelPath> {
    let mut directories: HashMap<RelPath, (RelPath, usize)> = HashMap::new();
    for (from, to) in moved {
        let mut from = from.clone();
        let mut to = to.clone();
        while from.file_name() == to.file_name() && !from.parent().is_root() {
            from = from.parent();
            to = to.parent();
            let (destination, moved_count) =
                directories.entry(from.clone()).or_insert((to.clone(), 0));
            *moved_count += usize::from(*destination == to);
        }
    }
    let mut file_counts: HashMap<&str, usize> = HashMap::new();
    for path in files.iter().map(RelPath::as_str) {
        let ancestors = path.match_indices('/').map(|(offset, _)| &path[..offset]);
        for directory in ancestors.filter(|directory| directories.contains_key(*directory)) {
            *file_counts.entry(directory).or_default() += 1;
        }
    }
    directories.retain(|directory, (_, moved_count)| {
        file_counts.get(directory.as_str()) == Some(moved_count)
    });
    directories.into_iter().map(|(from, (to, _))| (from, to)).collect()
}

/// The edits to one file.
#[derive(Debug, Default)]
pub struct Rewrite {
    /// Sorted ranges that do not overlap, each with its replacement.
    pub edits: Vec<(Range<usize>, String)>,
    /// The offsets of the references whose syntax cannot name their target any more.
    pub failed_offsets: Vec<usize>,
}

/// Compares two revisions that differ only in `moves` and in the text of headings.
pub struct Rewriter<'a, T> {
    pub before: &'a Resolver<T>,
    pub after: &'a Resolver<T>,
    pub moves: &'a MoveSet,
}

/// A reference, and its file in both revisions.
#[derive(Clone, Copy)]
struct Occurrence<'a> {
    reference: &'a Reference,
    old_source: &'a Source<'a>,
    new_source: &'a Source<'a>,
}

/// The replacement for the path or the fragment of a reference.
enum Replacement {
    Unchanged,
    Text(String),
    Inexpressible,
}

impl<T: FileTree> Rewriter<'_, T> {
    /// Returns the edits that preserve the target of each reference in `text`, whose own file moves
    /// from `from` to `to`.
    pub fn rewrite_references(&self, text: &str, from: &RelPath, to: &RelPath) -> Rewrite {
        let document = self.before.scan_text(from, text);
        let old_source = self.before.create_source(from, &document);
        // A vault that was inferred from a wikilink is still one when that link has been rewritten.
        let new_source = match self.after.find_site(to) {
            site if site.dialect == Dialect::GitHub
                && self.before.find_site(from).dialect == Dialect::GitHub =>
            {
                Source { path: to, site: old_source.site.clone() }
            }
            site => Source { path: to, site },
        };
        let mut rewrite = Rewrite::default();
        for reference in &document.references {
            let Some(span) = &reference.span else { continue };
            let occurrence =
                Occurrence { reference, old_source: &old_source, new_source: &new_source };
            let replacements = self.compute_replacements(occurrence);
            for (range, replacement) in [&span.path, &span.fragment].into_iter().zip(replacements) {
                let encoded = match replacement {
                    Replacement::Unchanged => continue,
                    Replacement::Text(value) => reference.encode_part(text, range.clone(), &value),
                    Replacement::Inexpressible => None,
                };
                match encoded {
                    Some(encoded) => rewrite.edits.push((range.clone(), encoded)),
                    None if reference.role == Role::Commented => {}
                    None => rewrite.failed_offsets.push(reference.offset),
                }
            }
        }
        rewrite.edits.sort_by_key(|(range, _)| range.start);
        // Two syntaxes can claim the same text, such as an include inside a link.
        rewrite.edits.dedup_by(|(range, _), (previous, _)| range.start < previous.end);
        rewrite
    }

    /// Returns the replacements for the path and for the fragment.
    fn compute_replacements(&self, occurrence: Occurrence) -> [Replacement; 2] {
        let Occurrence { reference, old_source, .. } = occurrence;
        match self.before.find_file(old_source, reference, &reference.path) {
            Some((target, style)) => [
                self.compute_path(occurrence, self.moves.get_destination(&target), style),
                self.compute_fragment(occurrence, &target).unwrap_or(Replacement::Unchanged),
            ],
            None => [self.rebase_unresolved_path(occurrence), Replacement::Unchanged],
        }
    }

    /// Tries the `style` in which the reference was written, and then ever more explicit ones.
    fn compute_path(
        &self,
        occurrence: Occurrence,
        target: &RelPath,
        style: LinkStyle,
    ) -> Replacement {
        let Occurrence { reference, new_source, .. } = occurrence;
        let find_style = |path: &str| {
            let (found, style) = self.after.find_file(new_source, reference, path)?;
            (found == *target).then_some(style)
        };
        // A relative link that now resolves only by name would break outside Obsidian.
        if find_style(&reference.path)
            .is_some_and(|new| style.base != Base::Directory || new.base == style.base)
        {
            return Replacement::Unchanged;
        }
        let fallback_bases: &[Base] = match reference.syntax {
            Syntax::Wikilink => &[Base::SiteRoot],
            Syntax::Markdown | Syntax::Html if style.base == Base::Name => {
                &[Base::SiteRoot, Base::Directory]
            }
            Syntax::Markdown | Syntax::Html => &[Base::Directory, Base::PageUrl],
            Syntax::Include | Syntax::RelativePath | Syntax::SitePath | Syntax::ProjectPath => &[],
        };
        let bases = || std::iter::once(&style.base).chain(fallback_bases);
        let styles = [style.suffix, Suffix::Exact]
            .into_iter()
            .flat_map(|suffix| bases().map(move |&base| LinkStyle { base, suffix }));
        let bare_path = reference.path.trim_start_matches(['.', '/']);
        // With `./`, a relative path in a vault cannot be shadowed by a path from the root.
        let dotted_path = format!("./{bare_path}");
        // An import without a leading dot would name a package.
        let needs_dot =
            reference.syntax == Syntax::RelativePath && reference.path.starts_with("../");
        let templates: [&str; _] =
            [if needs_dot { &dotted_path } else { &*reference.path }, bare_path, &dotted_path];
        styles
            .flat_map(|style| templates.map(|old| style.format_path(new_source, target, old)))
            .flatten()
            .find(|path| find_style(path).is_some())
            .map_or(Replacement::Inexpressible, Replacement::Text)
    }

    /// Returns `None` if the fragment did not name a heading of `target`.
    fn compute_fragment(&self, occurrence: Occurrence, target: &RelPath) -> Option<Replacement> {
        let Occurrence { reference, old_source, new_source } = occurrence;
        if reference.fragment.is_empty() || !is_markdown(target) {
            return None;
        }
        let old_document = self.before.load_document(target)?;
        let new_document = self.after.load_document(self.moves.get_destination(target))?;
        let old_headings = &old_document.anchors.headings;
        let anchors = &new_document.anchors;
        let old_anchor = find_anchor(old_source, reference, &old_document)?;
        // Headings are identified by their index, which differs if two dialects disagree on one.
        if old_headings.len() != anchors.headings.len() {
            return None;
        }
        let is_same =
            find_anchor(new_source, reference, &new_document).as_ref() == Some(&old_anchor);
        let is_renamed =
            |&index: &usize| old_headings[index].source != anchors.headings[index].source;
        let accepts_names =
            reference.syntax == Syntax::Wikilink || new_source.site.dialect == Dialect::Obsidian;
        let get_slug = |index: usize| anchors.slugs()[index].to_string();
        let fragment = match old_anchor {
            Anchor::Names(indexes) if !accepts_names => Some(get_slug(*indexes.last()?)),
            Anchor::Names(indexes) if !is_same || indexes.iter().any(is_renamed) => {
                anchors.format_names(&indexes)
            }
            Anchor::Slug(index) if !is_same => Some(get_slug(index)),
            _ => return None,
        };
        let fragment = fragment.filter(|fragment| !fragment.is_empty());
        Some(fragment.map_or(Replacement::Inexpressible, Replacement::Text))
    }

    /// Keeps a relative link of a moved file pointing at a path that is missing or outside the
    /// workspace. A link that resolves from the new directory, or by name, is left as it is.
    fn rebase_unresolved_path(&self, occurrence: Occurrence) -> Replacement {
        let Occurrence { reference, old_source, new_source } = occurrence;
        let path = &*reference.path;
        let old_directory = old_source.path.parent();
        let new_directory = new_source.path.parent();
        let is_relative = reference.syntax == Syntax::Markdown
            && matches!(reference.role, Role::Required | Role::Definition)
            && !path.starts_with('/')
            && (old_source.site.dialect != Dialect::Obsidian || path.starts_with('.'));
        if !is_relative
            || old_directory == new_directory
            || self.after.find_file(new_source, reference, path).is_some()
            || self.after.find_by_name(new_source, path).is_some()
        {
            return Replacement::Unchanged;
        }
        let style = LinkStyle { base: Base::Directory, suffix: Suffix::Exact };
        let rebased = match old_directory.join(path) {
            Ok(target) => {
                // The target follows the nearest of its directories that moves.
                let moved_target = target.ancestors().find_map(|directory| {
                    self.moves
                        .destinations
                        .get(&directory)?
                        .join(target.strip_prefix(&directory)?)
                        .ok()
                });
                style.format_path(new_source, &moved_target.unwrap_or(target), path)
            }
            Err(_) => {
                Some(format!("{}/{path}", compute_relative_path(&new_directory, &old_directory)))
            }
        };
        rebased.filter(|rebased| rebased != path).map_or(Replacement::Unchanged, Replacement::Text)
    }
}
