//! Finds the paragraphs that the work removed and that are now in no file.

use std::collections::{HashMap, HashSet};

use super::search::{ChangedDocument, Match, Search, create_note};
use crate::document::is_prose;
use crate::document::paragraph::{Paragraph, ParagraphDiff};
use crate::text_format::{format_count, join_truncated, truncate_line};
use crate::verify::check_result::MAX_DETAIL_ITEMS;
use crate::verify::criterion::quote_text;
use crate::verify::{CheckKind, CheckResult};
use crate::workspace::RelPath;

const MAX_EXCERPT_CHARS: usize = 50;

/// Searches for copies of the paragraphs that are in none of the changed files.
struct ParagraphSearch {
    /// In the order of their files and offsets.
    removed: Vec<RemovedParagraph>,
    /// Maps the words of each paragraph to its index in `removed`.
    indexes: HashMap<String, usize>,
}

struct RemovedParagraph {
    path: RelPath,
    excerpt: String,
}

pub(super) fn create_search(documents: &[ChangedDocument]) -> Option<Box<dyn Search>> {
    let documents: Vec<_> = documents.iter().filter(|document| is_prose(&document.path)).collect();
    let baseline: Vec<_> =
        documents.iter().map(|document| Paragraph::list_paragraphs(&document.old_text)).collect();
    let current: Vec<_> = documents
        .iter()
        .flat_map(|document| Paragraph::list_paragraphs(&document.new_text))
        .collect();
    let diff = ParagraphDiff::new(baseline.iter().flatten(), current.iter());
    let mut search = ParagraphSearch { removed: Vec::new(), indexes: HashMap::new() };
    for (document, paragraphs) in documents.iter().zip(&baseline) {
        for paragraph in paragraphs.iter().filter(|paragraph| diff.is_removed(paragraph)) {
            search.indexes.entry(paragraph.words.clone()).or_insert_with(|| {
                let excerpt =
                    truncate_line(&document.old_text[paragraph.range.clone()], MAX_EXCERPT_CHARS);
                search.removed.push(RemovedParagraph {
                    path: document.path.clone(),
                    excerpt: quote_text(&excerpt),
                });
                search.removed.len() - 1
            });
        }
    }
    if search.removed.is_empty() { None } else { Some(Box::new(search)) }
}

impl Search for ParagraphSearch {
    fn includes_file(&self, path: &RelPath) -> bool {
        is_prose(path)
    }

    fn find_matches(&self, path: &RelPath, text: &str) -> Vec<Match> {
        let paragraphs = Paragraph::list_paragraphs(text);
        let indexes = paragraphs.iter().filter_map(|paragraph| self.indexes.get(&paragraph.words));
        indexes.map(|&index| Match::new(index, path, 1)).collect()
    }

    fn build_notes(&self, copies: &[Match]) -> Vec<CheckResult> {
        let copied_indexes: HashSet<usize> = copies.iter().map(|copy| copy.item_index).collect();
        let lost =
            self.removed.iter().enumerate().filter(|(index, _)| !copied_indexes.contains(index));
        let lost: Vec<&RemovedParagraph> = lost.map(|(_, paragraph)| paragraph).collect();
        let notes = lost.chunk_by(|first, second| first.path == second.path).map(|paragraphs| {
            let path = &paragraphs[0].path;
            let label =
                format!("removed {} from {path}", format_count(paragraphs.len(), "paragraph"));
            let excerpts = join_truncated(
                paragraphs.iter().map(|paragraph| &paragraph.excerpt),
                MAX_DETAIL_ITEMS,
            );
            let note =
                create_note(CheckKind::Removed, label, format!("now in no file: {excerpts}"), []);
            CheckResult { file: Some(path.to_string()), ..note }
        });
        notes.collect()
    }
}
