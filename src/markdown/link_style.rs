//! The ways in which a path can name a file, for reading a link and for writing one like it.

use super::reference::Syntax;
use super::{Dialect, Source};
use crate::document::is_markdown;
use crate::workspace::RelPath;

/// The files that a site serves for the URL of their directory.
const INDEX_PAGES: &[&str] = &["index.md", "README.md", "index.mdx", "_index.md"];

pub(crate) fn is_index_page(path: &RelPath) -> bool {
    INDEX_PAGES.contains(&path.file_name())
}

/// What a path is relative to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Base {
    /// The directory of the file that contains the reference.
    Directory,
    /// The URL of the page, which a generator makes a directory: `a/b.md` is served as `a/b/`.
    PageUrl,
    SiteRoot,
    ProjectRoot,
    WorkspaceRoot,
    /// The path is a file's name, or the end of its path.
    Name,
}

/// How a path spells the file name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Suffix {
    Exact,
    /// `page` for `page.md`, and a directory for its index page.
    Omitted,
    /// `page.html` for `page.md`, and `index.html` for any index page.
    Html,
    /// `index.md` for `README.md`, which mdBook renames.
    IndexAlias,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LinkStyle {
    pub base: Base,
    pub suffix: Suffix,
}

impl LinkStyle {
    /// Returns the styles in which `dialect` reads `path`, in the order in which to try them. The
    /// lookup by name of a vault or a wiki is not among them.
    pub(crate) fn list_styles(
        dialect: Dialect,
        syntax: Syntax,
        path: &str,
    ) -> impl Iterator<Item = Self> {
        use {Base::*, Suffix::*};
        let is_absolute = path.starts_with('/');
        let styles: &[(Base, Suffix)] = match (syntax, dialect) {
            (Syntax::Wikilink, _) => &[],
            (Syntax::SitePath, _) => &[(SiteRoot, Exact)],
            (Syntax::ProjectPath, _) => &[(ProjectRoot, Exact)],
            (Syntax::Include, _) if is_absolute => &[],
            (Syntax::RelativePath, _) if is_absolute => &[(SiteRoot, Exact)],
            (Syntax::Include | Syntax::RelativePath, _) => &[(Directory, Exact)],
            (_, Dialect::GitHub | Dialect::GitHubWiki | Dialect::Obsidian) if is_absolute => {
                &[(SiteRoot, Exact), (WorkspaceRoot, Exact)]
            }
            (_, Dialect::GitHub | Dialect::Obsidian) => &[(Directory, Exact)],
            (_, Dialect::GitHubWiki) => &[(Directory, Omitted), (Directory, Exact)],
            _ if is_absolute => {
                &[(SiteRoot, Omitted), (SiteRoot, Html), (SiteRoot, Exact), (WorkspaceRoot, Exact)]
            }
            // MkDocs converts a Markdown link to a source file, and leaves any other URL as it is.
            (Syntax::Html, Dialect::MkDocs { has_directory_urls: true, .. }) => {
                &[(PageUrl, Omitted), (PageUrl, Html), (PageUrl, Exact)]
            }
            (_, Dialect::MkDocs { has_directory_urls: true, .. }) => {
                &[(PageUrl, Omitted), (Directory, Exact), (PageUrl, Html)]
            }
            (_, Dialect::MkDocs { .. } | Dialect::MdBook { .. } | Dialect::VitePress) => &[
                (Directory, Omitted),
                (Directory, Exact),
                (Directory, Html),
                (Directory, IndexAlias),
            ],
            (_, Dialect::OtherGenerator) => {
                &[(Directory, Omitted), (Directory, Exact), (Directory, Html), (PageUrl, Omitted)]
            }
        };
        styles.iter().map(|&(base, suffix)| Self { base, suffix })
    }

    /// Returns the files that `path` can name in this style, in order of precedence.
    pub(crate) fn list_candidates(self, source: &Source, path: &str) -> Vec<RelPath> {
        let base = self.get_base_directory(source);
        let Ok(joined) = base.join(path.trim_start_matches('/')) else { return Vec::new() };
        let list_pages = |stem: &str| ["md", "mdx"].map(|extension| format!("{stem}.{extension}"));
        let list_index_pages = |directory: &RelPath| {
            INDEX_PAGES.iter().map(|name| format!("{directory}/{name}")).collect()
        };
        let names: Vec<String> = match (self.suffix, joined.file_name()) {
            (Suffix::Exact, _) => return vec![joined],
            (Suffix::Omitted, _) if !is_markdown(&joined) => {
                [list_pages(joined.as_str()).into(), list_index_pages(&joined)].concat()
            }
            (Suffix::Html, "index.html") | (Suffix::IndexAlias, "index.md") => {
                list_index_pages(&joined.parent())
            }
            (Suffix::Html, _) if let Some(stem) = joined.as_str().strip_suffix(".html") => {
                list_pages(stem).into()
            }
            _ => Vec::new(),
        };
        names.iter().filter_map(|name| RelPath::new(name).ok()).collect()
    }

    /// Formats the path from `source` to `target`, with the leading and trailing punctuation of the
    /// `old` path. Returns `None` if this style cannot reach `target`.
    pub(crate) fn format_path(
        self,
        source: &Source,
        target: &RelPath,
        old: &str,
    ) -> Option<String> {
        let stem = || target.as_str().rsplit_once('.').map_or("", |(stem, _)| stem);
        let is_index = source.site.dialect.is_generator() && is_index_page(target);
        let page = match self.suffix {
            _ if !is_markdown(target) => target.clone(),
            Suffix::Omitted if is_index || (source.site.dialect == Dialect::GitHub) => {
                target.parent()
            }
            Suffix::Omitted => RelPath::new(stem()).ok()?,
            Suffix::Html if is_index => target.parent().join("index.html").ok()?,
            Suffix::Html => RelPath::new(&format!("{}.html", stem())).ok()?,
            Suffix::IndexAlias if is_index => target.parent().join("index.md").ok()?,
            Suffix::Exact | Suffix::IndexAlias => target.clone(),
        };
        let base = self.get_base_directory(source);
        let mut path = match self.base {
            Base::Name => page.file_name().to_owned(),
            Base::Directory | Base::PageUrl | Base::ProjectRoot => {
                let path = compute_relative_path(&base, &page);
                let needs_dot = match path.split('/').next() {
                    Some(".") => false,
                    Some("..") => old.starts_with("./../"),
                    _ if source.site.dialect == Dialect::Obsidian && old.starts_with("../") => true,
                    _ => old.starts_with("./"),
                };
                if needs_dot { format!("./{path}") } else { path }
            }
            Base::SiteRoot | Base::WorkspaceRoot => {
                let prefix = ["/", "./"].into_iter().find(|prefix| old.starts_with(prefix));
                format!("{}{}", prefix.unwrap_or_default(), page.strip_prefix(&base)?)
            }
        };
        let is_directory_url = is_index && self.suffix == Suffix::Omitted;
        if (old.ends_with('/') || is_directory_url) && !path.ends_with('/') && !is_markdown(&page) {
            path.push('/');
        }
        Some(path)
    }

    fn get_base_directory(self, source: &Source) -> RelPath {
        match self.base {
            Base::PageUrl if !is_index_page(source.path) => {
                let stem = source.path.as_str().rsplit_once('.').map(|(stem, _)| stem);
                RelPath::new(stem.unwrap_or_default()).unwrap_or_default()
            }
            Base::Directory | Base::PageUrl | Base::Name => source.path.parent(),
            Base::SiteRoot => source.site.source_directory.clone(),
            Base::ProjectRoot => source.site.project_directory.clone(),
            Base::WorkspaceRoot => RelPath::default(),
        }
    }
}

/// Computes the relative path from `directory` to `target`.
pub(crate) fn compute_relative_path(directory: &RelPath, target: &RelPath) -> String {
    let common_count =
        directory.components().zip(target.components()).take_while(|(a, b)| a == b).count();
    let parent_steps = directory.components().skip(common_count).map(|_| "..");
    let names: Vec<&str> = parent_steps.chain(target.components().skip(common_count)).collect();
    if names.is_empty() { ".".to_owned() } else { names.join("/") }
}
