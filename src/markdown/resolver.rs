//! Resolves references against one revision of the workspace, as their application does.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::anchors::Anchor;
use super::link_style::{Base, LinkStyle, Suffix};
use super::mkdocs_config::is_mkdocs_config;
use super::note_index::NoteIndex;
use super::reference::{Role, Syntax};
use super::site::Site;
use super::{Dialect, Document, FileTree, Reference, Source, scan_document};
use crate::document::{Diagnostic, Rule, is_canvas, is_markdown};
use crate::text_format::truncate_line;
use crate::workspace::RelPath;

const MAX_DESTINATION_CHARS: usize = 200;
const MAX_INCLUDE_DEPTH: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resolution {
    /// The file exists, and so does the anchor if there is a fragment.
    Found(RelPath),
    MissingFile,
    /// The file exists and lacks the anchor.
    MissingAnchor(RelPath),
    /// The target may exist in a way that only the application knows. Holds the reason.
    Unchecked(&'static str),
    /// The reference is in a comment, or its target exists outside the workspace.
    Ignored,
}

/// Caches the sites, documents and note indexes of `tree`. It can be shared between threads.
pub struct Resolver<T> {
    tree: T,
    /// The sites that are configured in each directory and its ancestors, nearest first.
    sites: Cache<Arc<[Arc<Site>]>>,
    documents: Cache<Option<Arc<Document>>>,
    /// Keyed by the root of a vault or wiki.
    note_indexes: Cache<Arc<NoteIndex>>,
}

type Cache<V> = RwLock<HashMap<RelPath, V>>;

/// No lock is held during `compute`, so two threads may compute the same value.
fn get_or_compute<V: Clone>(cache: &Cache<V>, key: &RelPath, compute: impl FnOnce() -> V) -> V {
    let cached = cache.read().get(key).cloned();
    cached.unwrap_or_else(|| {
        let value = compute();
        cache.write().entry(key.clone()).or_insert(value).clone()
    })
}

impl<T: FileTree> Resolver<T> {
    pub fn new(tree: T) -> Self {
        Self {
            tree,
            sites: Cache::default(),
            documents: Cache::default(),
            note_indexes: Cache::default(),
        }
    }

    /// Scans `text`, the content of `path`, in the dialect of its site.
    pub fn scan_text(&self, path: &RelPath, text: &str) -> Document {
        scan_document(path, text, self.find_site(path).dialect)
    }

    /// Like [`Self::scan_text`], and caches the result for the references to `path`.
    pub fn add_document(&self, path: &RelPath, text: &str) -> Arc<Document> {
        let document = Arc::new(self.scan_text(path, text));
        self.documents.write().insert(path.clone(), Some(document.clone()));
        document
    }

    pub fn load_document(&self, path: &RelPath) -> Option<Arc<Document>> {
        get_or_compute(&self.documents, path, || {
            Some(Arc::new(self.scan_text(path, &self.tree.read_text(path)?)))
        })
    }

    /// Whether resolving the references of `document` can call [`FileTree::list_files`].
    pub fn needs_file_list(&self, document: &Document) -> bool {
        matches!(document.anchors.dialect, Dialect::Obsidian | Dialect::GitHubWiki)
            || document
                .references
                .iter()
                .any(|reference| matches!(reference.syntax, Syntax::Wikilink | Syntax::SitePath))
    }

    /// A file outside any site is read as a note of a vault if one of its wikilinks resolves.
    pub fn create_source<'a>(&self, path: &'a RelPath, document: &Document) -> Source<'a> {
        let source = Source { path, site: self.find_site(path) };
        let is_resolving_wikilink = |reference: &Reference| {
            reference.syntax == Syntax::Wikilink
                && self.find_by_name(&source, &reference.path).is_some()
        };
        if source.site.dialect == Dialect::GitHub
            && (is_canvas(path) || document.references.iter().any(is_resolving_wikilink))
        {
            let vault = Site::new(Dialect::Obsidian, &RelPath::default());
            return Source { path, site: Site { is_inferred: true, ..vault }.into() };
        }
        source
    }

    pub(super) fn find_site(&self, path: &RelPath) -> Arc<Site> {
        if is_mkdocs_config(path) {
            let config = self.tree.read_text(path).unwrap_or_default();
            return Site::from_mkdocs_config(path, &config).into();
        }
        let sites = self.list_sites(&path.parent());
        let containing_sites = sites.iter().filter(|site| site.contains(path));
        containing_sites.min_by_key(|site| site.is_inferred).cloned().unwrap_or_default()
    }

    fn list_sites(&self, directory: &RelPath) -> Arc<[Arc<Site>]> {
        get_or_compute(&self.sites, directory, || {
            let inherited = if directory.is_root() {
                Arc::default()
            } else {
                self.list_sites(&directory.parent())
            };
            let own_sites = Site::detect_sites(directory, &self.tree).into_iter().map(Arc::new);
            own_sites.chain(inherited.iter().cloned()).collect()
        })
    }

    pub fn resolve_reference(&self, source: &Source, reference: &Reference) -> Resolution {
        if reference.role == Role::Commented && source.site.dialect == Dialect::Obsidian {
            return Resolution::Ignored;
        }
        let Some((target, _)) = self.find_file(source, reference, &reference.path) else {
            return self.classify_missing_file(source, reference);
        };
        if reference.fragment.is_empty() || !is_markdown(&target) {
            return Resolution::Found(target);
        }
        match self.has_anchor(source, reference, &target, MAX_INCLUDE_DEPTH) {
            Some(true) => Resolution::Found(target),
            Some(false) => Resolution::MissingAnchor(target),
            None => Resolution::Unchecked("the page has content that is generated or was not read"),
        }
    }

    /// Whether `page`, or a page that it includes at up to `max_depth` levels, has the anchor of
    /// `reference`. `None` if it is not found and some of their content is unknown.
    fn has_anchor(
        &self,
        source: &Source,
        reference: &Reference,
        page: &RelPath,
        max_depth: usize,
    ) -> Option<bool> {
        let document = self.load_document(page)?;
        if find_anchor(source, reference, &document).is_some() {
            return Some(true);
        }
        let page_source = Source { path: page, site: self.find_site(page) };
        let search_include = |include: &Reference| {
            let (included, _) = self.find_file(&page_source, include, &include.path)?;
            self.has_anchor(source, reference, &included, max_depth.checked_sub(1)?)
        };
        let results: Vec<_> = document.anchors.included_pages.iter().map(search_include).collect();
        let is_found = results.contains(&Some(true));
        (is_found || !(document.anchors.is_incomplete || results.contains(&None)))
            .then_some(is_found)
    }

    /// Returns the file that `path` names if it is written in place of the path of `reference`.
    pub(super) fn find_file(
        &self,
        source: &Source,
        reference: &Reference,
        path: &str,
    ) -> Option<(RelPath, LinkStyle)> {
        let dialect = source.site.dialect;
        let create_style = |base, suffix| LinkStyle { base, suffix };
        if path.is_empty() {
            return Some((source.path.clone(), create_style(Base::Directory, Suffix::Exact)));
        }
        let find_in_style = |style: LinkStyle| {
            let candidates = style.list_candidates(source, path);
            Some((candidates.into_iter().find(|candidate| self.tree.exists(candidate))?, style))
        };
        let find_by_path =
            || LinkStyle::list_styles(dialect, reference.syntax, path).find_map(find_in_style);
        let find_by_name = || {
            let target = self.find_by_name(source, path)?;
            let style = infer_name_style(source, reference.syntax, path, &target);
            Some((target, style))
        };
        let is_explicitly_relative = path.starts_with("./") || path.starts_with("../");
        match (reference.syntax, dialect) {
            (Syntax::Wikilink, _) => find_by_name(),
            (Syntax::Markdown, Dialect::Obsidian) if !is_explicitly_relative => {
                find_by_name().or_else(find_by_path)
            }
            (Syntax::Markdown | Syntax::Html, Dialect::Obsidian | Dialect::GitHubWiki) => {
                find_by_path().or_else(find_by_name)
            }
            // GitHub displays the README of a directory, so a fragment refers to that.
            (Syntax::Markdown | Syntax::Html, Dialect::GitHub)
                if !reference.fragment.is_empty() =>
            {
                let (target, style) = find_by_path()?;
                Some(match target.join("README.md") {
                    Ok(readme) if !is_markdown(&target) && self.tree.exists(&readme) => {
                        (readme, create_style(style.base, Suffix::Omitted))
                    }
                    _ => (target, style),
                })
            }
            _ => find_by_path(),
        }
    }

    pub(super) fn find_by_name(&self, source: &Source, name: &str) -> Option<RelPath> {
        let root = &source.site.source_directory;
        // The two closest matches are found without listing the vault.
        if !self.note_indexes.read().contains_key(root) && !name.contains(['.', '/']) {
            let file_name = format!("{name}.md");
            let mut paths = [root, &source.path.parent()]
                .map(|base| base.join(&file_name))
                .into_iter()
                .flatten();
            if let Some(path) = paths.find(|path| self.tree.exists(path)) {
                return Some(path);
            }
        }
        let files = self.tree.list_files();
        let index = get_or_compute(&self.note_indexes, root, || NoteIndex::new(root, files).into());
        let find_file = |name: &str| index.find_file(name, source.path, files).cloned();
        match find_file(name) {
            None if source.site.dialect == Dialect::GitHubWiki => {
                find_file(&name.replace(' ', "-"))
            }
            found => found,
        }
    }

    fn classify_missing_file(&self, source: &Source, reference: &Reference) -> Resolution {
        let Site { dialect, has_generated_pages, is_inferred, .. } = *source.site;
        let path = &*reference.path;
        let is_url = matches!(reference.syntax, Syntax::Markdown | Syntax::Html);
        let joined = source.path.parent().join(path);
        let file_name =
            RelPath::new(path.rsplit('/').next().unwrap_or_default()).unwrap_or_default();
        let is_route = is_url && dialect.is_generator() && !is_markdown(&file_name);
        let is_page = !file_name.as_str().contains('.') || file_name.has_extension(&["html"]);
        let is_in_site = joined.as_ref().is_ok_and(|path| source.site.contains(path));
        match reference.syntax {
            Syntax::Wikilink if matches!(dialect, Dialect::Obsidian | Dialect::GitHubWiki) => {
                Resolution::MissingFile
            }
            Syntax::Wikilink => Resolution::Unchecked("it is a wikilink outside a vault"),
            Syntax::SitePath if is_inferred && self.find_by_name(source, path).is_some() => {
                Resolution::Unchecked("the vault's root is unknown")
            }
            _ if joined.is_err()
                && !path.starts_with('/')
                && self.tree.exists_outside(&format!("{}/{path}", source.path.parent())) =>
            {
                Resolution::Ignored
            }
            _ if is_route && path.starts_with('/') => {
                Resolution::Unchecked("it depends on the site's address")
            }
            _ if is_route && is_page && !is_in_site => Resolution::Unchecked("it leaves the site"),
            _ if has_generated_pages && (is_page || matches!(dialect, Dialect::MkDocs { .. })) => {
                Resolution::Unchecked("the site generates pages")
            }
            _ => Resolution::MissingFile,
        }
    }

    /// Returns a diagnostic for each required reference in `document` that does not resolve.
    pub fn check_references(&self, path: &RelPath, document: &Document) -> Vec<Diagnostic> {
        let source = self.create_source(path, document);
        let check_reference = |reference: &Reference| {
            let destination = || {
                truncate_line(&reference.format_destination(), MAX_DESTINATION_CHARS).into_owned()
            };
            let (rule, message) = match self.resolve_reference(&source, reference) {
                Resolution::Found(_) | Resolution::Ignored => return None,
                Resolution::MissingFile => {
                    let target = format_missing_target(&source, reference);
                    let target = truncate_line(&target, MAX_DESTINATION_CHARS);
                    (Rule::BrokenLink, format!("link to {target} does not resolve"))
                }
                Resolution::MissingAnchor(target) => {
                    let fragment = truncate_line(&reference.fragment, MAX_DESTINATION_CHARS);
                    (Rule::BrokenAnchor, format!("{target} has no anchor #{fragment}"))
                }
                Resolution::Unchecked(reason) => {
                    (Rule::UncheckedLink, format!("{} is not checked: {reason}", destination()))
                }
            };
            // A move rewrites the path of a link whose anchor was already missing.
            let source_text =
                if rule == Rule::BrokenAnchor { &reference.fragment } else { &reference.path };
            Some(Diagnostic {
                rule,
                offset: reference.offset,
                message,
                source_text: source_text.to_string(),
            })
        };
        let required = document
            .references
            .iter()
            .filter(|reference| matches!(reference.role, Role::Required | Role::Commented));
        required.filter_map(check_reference).collect()
    }
}

/// Looks up the fragment of `reference` in its `target`.
pub(super) fn find_anchor(
    source: &Source,
    reference: &Reference,
    target: &Document,
) -> Option<Anchor> {
    let accepts_names =
        reference.syntax == Syntax::Wikilink || source.site.dialect == Dialect::Obsidian;
    match target.anchors.find_anchor(&reference.fragment, accepts_names)? {
        // A Markdown link that is also an exact slug works outside Obsidian, and should stay so.
        Anchor::Names(indexes)
            if reference.syntax == Syntax::Markdown
                && let [index] = indexes[..]
                && target.anchors.slugs()[index] == reference.fragment =>
        {
            Some(Anchor::Slug(index))
        }
        // Obsidian does not resolve a slug. A Markdown link with one works on GitHub.
        Anchor::Slug(_)
            if reference.syntax == Syntax::Wikilink && source.site.dialect == Dialect::Obsidian =>
        {
            None
        }
        anchor => Some(anchor),
    }
}

/// Returns the style of `path`, which was resolved to `target` by name.
fn infer_name_style(source: &Source, syntax: Syntax, path: &str, target: &RelPath) -> LinkStyle {
    let has_extension =
        RelPath::new(path.trim_start_matches(['.', '/'])).is_ok_and(|path| is_markdown(&path));
    let suffix =
        if is_markdown(target) && !has_extension { Suffix::Omitted } else { Suffix::Exact };
    let is_relative = path.starts_with("./")
        || path.starts_with("../")
        || (syntax != Syntax::Wikilink && target.strip_prefix(&source.path.parent()) == Some(path));
    let base = if is_relative {
        Base::Directory
    } else if path.contains('/') {
        Base::SiteRoot
    } else {
        Base::Name
    };
    LinkStyle { base, suffix }
}

/// Formats the file that `reference` would name, relative to the workspace root if it has a base.
fn format_missing_target(source: &Source, reference: &Reference) -> String {
    let styles = LinkStyle::list_styles(source.site.dialect, reference.syntax, &reference.path);
    let mut candidates = styles
        .filter(|style| style.suffix == Suffix::Exact)
        .flat_map(|style| style.list_candidates(source, &reference.path));
    match candidates.next() {
        Some(path) => path.to_string(),
        None if reference.syntax == Syntax::Wikilink => format!("[[{}]]", reference.path),
        None => reference.path.to_string(),
    }
}
