//! The positions in a document that a fragment can name.

use std::ops::Range;
use std::sync::OnceLock;

use regex::regex;

use super::slug::{SlugGenerator, format_heading_name, is_same_heading};
use super::{Dialect, Reference};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Heading {
    pub level: usize,
    /// The Markdown of the heading, without its markers and attribute list.
    pub source: Box<str>,
    /// The byte offset of `source` in the document.
    pub offset: usize,
    /// The rendered text, if it differs from `source`.
    pub rendered_text: Option<Box<str>>,
    /// The ID in the attribute list, which replaces the slug.
    pub id: Option<Box<str>>,
}

impl Heading {
    pub(crate) fn text(&self) -> &str {
        self.rendered_text.as_ref().unwrap_or(&self.source)
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.source.len()
    }
}

/// The result of looking up a fragment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Anchor {
    /// The index of the heading whose slug or ID is the fragment.
    Slug(usize),
    /// The indexes of the headings that an Obsidian fragment such as `Setup#Linux` names.
    Names(Vec<usize>),
    /// An element ID, a block ID, or a fragment that the application defines for every page.
    Other,
}

#[derive(Debug, Default)]
pub(crate) struct Anchors {
    pub dialect: Dialect,
    pub headings: Vec<Heading>,
    /// The IDs of elements other than headings, and each block ID with its `^`.
    pub ids: Vec<Box<str>>,
    /// The includes of Markdown files, whose anchors become those of this page.
    pub included_pages: Vec<Reference>,
    /// Whether the page generates content, which can have more anchors.
    pub is_incomplete: bool,
    /// The slug or ID of each heading, computed for the first lookup.
    slugs: OnceLock<Vec<Box<str>>>,
}

impl Anchors {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    /// Looks up `fragment`. If `accepts_names` is set, it can be the text of a heading.
    pub(crate) fn find_anchor(&self, fragment: &str, accepts_names: bool) -> Option<Anchor> {
        if accepts_names && let Some(indexes) = self.find_headings_by_name(fragment) {
            return Some(Anchor::Names(indexes));
        }
        // GitHub adds this prefix to every ID, and ignores letter case.
        let is_exact = self.dialect.is_generator();
        let fragment = fragment.strip_prefix("user-content-").unwrap_or(fragment);
        let lowercase = fragment.to_lowercase();
        let is_match = |id: &str| {
            id == fragment || (!is_exact && (id == lowercase || id.eq_ignore_ascii_case(fragment)))
        };
        if let Some(index) = self.slugs().iter().position(|slug| is_match(slug)) {
            return Some(Anchor::Slug(index));
        }
        let is_built_in = || {
            regex!(r"^(?:(?i:top)$|readme$|L[0-9]+(?:C[0-9]+)?(?:-|$)|fn(?:ref)?[-:]|__|:~:|[/!])")
                .is_match(fragment)
        };
        (self.ids.iter().any(|id| is_match(id)) || is_built_in()).then_some(Anchor::Other)
    }

    /// Each `#`-separated name in `fragment` matches a later and deeper heading than the last.
    fn find_headings_by_name(&self, fragment: &str) -> Option<Vec<usize>> {
        if fragment.starts_with('^') {
            return None;
        }
        let mut headings = self.headings.iter().enumerate();
        let mut parent_level = 0;
        let find_heading = |name| {
            let (index, heading) = headings.find(|(_, heading)| {
                heading.level > parent_level && is_same_heading(name, &heading.source)
            })?;
            parent_level = heading.level;
            Some(index)
        };
        fragment.split('#').filter(|name| !name.is_empty()).map(find_heading).collect()
    }

    pub(crate) fn slugs(&self) -> &[Box<str>] {
        self.slugs.get_or_init(|| {
            let mut generator = SlugGenerator::new(self.dialect);
            let get_slug = |heading: &Heading| {
                heading.id.clone().unwrap_or_else(|| generator.generate_slug(heading.text()).into())
            };
            self.headings.iter().map(get_slug).collect()
        })
    }

    /// Returns an Obsidian fragment that names the last heading of `indexes`. It names the other
    /// `indexes` too, or the heading's ancestors if an earlier heading has the same text.
    pub(crate) fn format_names(&self, indexes: &[usize]) -> Option<String> {
        let &target = indexes.last()?;
        let mut ancestors = vec![target];
        let mut level = self.headings.get(target)?.level;
        for (index, heading) in self.headings[..target].iter().enumerate().rev() {
            if heading.level < level {
                level = heading.level;
                ancestors.insert(0, index);
            }
        }
        let qualified = (0..ancestors.len()).rev().map(|start| &ancestors[start..]);
        std::iter::once(indexes).chain(qualified).find_map(|indexes| {
            let format_name = |&index: &usize| format_heading_name(&self.headings[index].source);
            let fragment = indexes.iter().map(format_name).collect::<Vec<_>>().join("#");
            (self.find_headings_by_name(&fragment)?.last() == Some(&target)).then_some(fragment)
        })
    }

    /// Whether every fragment that resolves in `self` also resolves in `other`.
    pub(crate) fn is_subset_of(&self, other: &Self) -> bool {
        let mut other_headings = other.headings.iter();
        let has_heading = |heading: &Heading| {
            other_headings.any(|other| {
                (other.level, &other.source, &other.id)
                    == (heading.level, &heading.source, &heading.id)
            })
        };
        let mut other_ids = other.ids.iter();
        self.dialect == other.dialect
            && self.headings.iter().all(has_heading)
            && self.ids.iter().all(|id| other_ids.any(|other| other == id))
    }
}
