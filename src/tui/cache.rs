//! Caches the rendered rows of list items, so that each item is laid out once.

use std::collections::HashMap;

use super::highlight;
use super::text::Row;

const MAX_CACHED_ITEMS: usize = 1000;

#[derive(Default)]
pub(crate) struct LayoutCache {
    width: usize,
    /// The number of compiled grammars when the entries were laid out.
    grammar_count: usize,
    entries: HashMap<usize, CacheEntry>,
}

struct CacheEntry {
    revision: u64,
    rows: Vec<Row>,
}

impl LayoutCache {
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// Sets the layout width for this frame. Returns whether earlier layouts are stale, because
    /// the width or the number of compiled grammars changed.
    pub(crate) fn set_width(&mut self, width: u16) -> bool {
        let width = usize::from(width);
        let grammar_count = highlight::count_compiled_grammars();
        let is_stale = self.width != width || self.grammar_count != grammar_count;
        self.width = width;
        self.grammar_count = grammar_count;
        if is_stale || self.entries.len() > MAX_CACHED_ITEMS {
            self.clear();
        }
        is_stale
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
    }

    /// Returns the rows of the item at `index`. Calls `render_rows` with the width unless they are
    /// cached for `revision`.
    pub(crate) fn get_or_layout(
        &mut self,
        index: usize,
        revision: u64,
        render_rows: impl FnOnce(usize) -> Vec<Row>,
    ) -> &[Row] {
        if self.entries.get(&index).is_some_and(|entry| entry.revision != revision) {
            self.entries.remove(&index);
        }
        let create_entry = || CacheEntry { revision, rows: render_rows(self.width) };
        &self.entries.entry(index).or_insert_with(create_entry).rows
    }
}
