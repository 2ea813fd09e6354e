//! The diffs of several files as one scrollable list.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;

use super::file::ReviewFile;
use crate::change::{DiffLine, DiffLineKind};
use crate::tui::cache::LayoutCache;
use crate::tui::highlight::Highlighter;
use crate::tui::scroll::ScrollContent;
use crate::tui::styles;
use crate::tui::text::{self, Row, WrapMode, create_padding, create_span};
use crate::tui::theme::{ACCENT, ADDED, BOLD, DIM, PLAIN, REMOVED, WARNING};

/// A hunk is split into items of this many lines, so that only its visible part is laid out.
const LINES_PER_ITEM: usize = 32;

enum DiffItemKind {
    Separator,
    FileHeader,
    HunkHeader { hunk_index: usize },
    Lines { hunk_index: usize, line_range: Range<usize> },
}

struct DiffItem {
    file_index: usize,
    kind: DiffItemKind,
}

/// The items of a file, or of one hunk if the file has several, which are selected together.
pub(crate) struct SelectableRegion {
    pub file_index: usize,
    pub hunk_index: Option<usize>,
    pub item_range: Range<usize>,
}

#[derive(Default)]
pub(crate) struct DiffList {
    pub files: Vec<ReviewFile>,
    pub regions: Vec<SelectableRegion>,
    pub cache: LayoutCache,
    items: Vec<DiffItem>,
    /// Whether files and hunks can be included or excluded.
    has_checkboxes: bool,
}

impl DiffList {
    pub(crate) fn new(files: Vec<ReviewFile>, has_checkboxes: bool) -> Self {
        let mut list = Self { has_checkboxes, ..Self::default() };
        files.into_iter().for_each(|file| list.push_file(file));
        list
    }

    fn push_file(&mut self, file: ReviewFile) {
        let file_index = self.files.len();
        let create_item = |kind| DiffItem { file_index, kind };
        if file_index > 0 {
            self.items.push(create_item(DiffItemKind::Separator));
        }
        let file_start = self.items.len();
        self.items.push(create_item(DiffItemKind::FileHeader));
        let mut hunk_regions = Vec::new();
        for (hunk_index, hunk) in file.hunks.iter().enumerate() {
            let hunk_start = self.items.len();
            self.items.push(create_item(DiffItemKind::HunkHeader { hunk_index }));
            for start in (0..hunk.lines.len()).step_by(LINES_PER_ITEM) {
                let line_range = start..hunk.lines.len().min(start + LINES_PER_ITEM);
                self.items.push(create_item(DiffItemKind::Lines { hunk_index, line_range }));
            }
            if file.has_selectable_hunks() {
                let item_range = hunk_start..self.items.len();
                hunk_regions.push(SelectableRegion {
                    file_index,
                    hunk_index: Some(hunk_index),
                    item_range,
                });
            }
        }
        let file_end = if file.has_selectable_hunks() { file_start + 1 } else { self.items.len() };
        self.regions.push(SelectableRegion {
            file_index,
            hunk_index: None,
            item_range: file_start..file_end,
        });
        self.regions.extend(hunk_regions);
        self.files.push(file);
    }

    /// Returns the index of the region that contains the item at `item_index`.
    pub(crate) fn find_region_index(&self, item_index: usize) -> usize {
        self.regions
            .partition_point(|region| region.item_range.start <= item_index)
            .saturating_sub(1)
    }
}

impl ScrollContent for DiffList {
    fn item_count(&self) -> usize {
        self.items.len()
    }

    fn layout_item(&mut self, index: usize) -> &[Row] {
        self.cache.get_or_layout(index, 0, |width| {
            if let Some(item) = self.items.get(index)
                && let Some(file) = self.files.get(item.file_index)
            {
                render_item(file, &item.kind, self.has_checkboxes, width)
            } else {
                Vec::new()
            }
        })
    }

    fn get_search_text(&self, index: usize) -> Cow<'_, str> {
        let Some(item) = self.items.get(index) else { return "".into() };
        match (self.files.get(item.file_index), &item.kind) {
            (Some(file), DiffItemKind::FileHeader) => file.change.path.as_str().into(),
            (Some(file), DiffItemKind::Lines { hunk_index, line_range }) => {
                join_lines(get_hunk_lines(file, *hunk_index, line_range)).into()
            }
            _ => "".into(),
        }
    }
}

fn render_file_label(file: &ReviewFile, has_checkboxes: bool) -> Vec<Span<'static>> {
    let checkbox =
        has_checkboxes.then(|| create_span(format!("{} ", file.format_checkbox()), ACCENT));
    checkbox.into_iter().chain(styles::render_file_name(&file.change)).collect()
}

fn get_hunk_lines<'a>(
    file: &'a ReviewFile,
    hunk_index: usize,
    line_range: &Range<usize>,
) -> &'a [DiffLine] {
    file.hunks
        .get(hunk_index)
        .and_then(|hunk| hunk.lines.get(line_range.clone()))
        .unwrap_or_default()
}

fn join_lines(lines: &[DiffLine]) -> String {
    lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
}

fn render_item(
    file: &ReviewFile,
    kind: &DiffItemKind,
    has_checkboxes: bool,
    width: usize,
) -> Vec<Row> {
    match kind {
        DiffItemKind::Separator => vec![Row::default()],
        DiffItemKind::FileHeader => render_file_header(file, has_checkboxes, width),
        DiffItemKind::HunkHeader { hunk_index } => {
            let mut rows =
                Vec::from_iter(render_hunk_header(file, *hunk_index, has_checkboxes, width));
            if let Some(line) = file.find_untested_line(*hunk_index) {
                let note = format!("! No test fails without the change at line {line}");
                rows.extend(text::wrap_text(&note, WARNING, width));
            }
            rows
        }
        DiffItemKind::Lines { hunk_index, line_range } => {
            let lines = get_hunk_lines(file, *hunk_index, line_range);
            render_diff_lines(file, lines, file.is_hunk_included(*hunk_index), width)
        }
    }
}

fn render_file_header(file: &ReviewFile, has_checkboxes: bool, width: usize) -> Vec<Row> {
    let label = render_file_label(file, has_checkboxes);
    let mut header: Vec<_> = label.into_iter().map(|span| span.patch_style(BOLD)).collect();
    header.push(create_padding(2));
    header.extend(styles::render_line_counts([&file.change]));
    if file.edited_hash.is_some() {
        header.push(create_span("  edited by you", ACCENT));
    }
    let mut rows = text::wrap_spans(&header, width, WrapMode::Code);
    for note in &file.notes {
        rows.extend(text::wrap_text(&format!("! {note}"), WARNING, width));
    }
    rows
}

/// Returns `None` for a file's only hunk if it has no heading.
fn render_hunk_header(
    file: &ReviewFile,
    hunk_index: usize,
    has_checkboxes: bool,
    width: usize,
) -> Option<Row> {
    let heading = &file.hunks.get(hunk_index)?.heading;
    let hunk_count = file.hunks.len();
    if hunk_count == 1 && heading.is_empty() {
        return None;
    }
    let mut counter = Vec::new();
    if has_checkboxes && file.has_selectable_hunks() {
        let checkbox = if file.is_hunk_included(hunk_index) { "[x] " } else { "[ ] " };
        counter.push(create_span(checkbox, ACCENT));
    }
    if hunk_count > 1 {
        counter.push(create_span(format!("{}/{hunk_count}", hunk_index + 1), DIM));
    }
    let heading = create_span(format!("@@ {heading}").trim_end().to_owned(), DIM);
    Some(styles::render_labeled_rule(&[heading], &counter, DIM, width))
}

pub(super) fn render_diff_lines(
    file: &ReviewFile,
    lines: &[DiffLine],
    is_included: bool,
    width: usize,
) -> Vec<Row> {
    let is_prose = crate::document::is_prose(&file.change.path);
    let language = if is_prose { None } else { file.change.path.file_name().rsplit('.').next() };
    let mut highlighter = Highlighter::new(language.unwrap_or_default(), || join_lines(lines));
    let last_line = file.hunks.last().and_then(|hunk| hunk.lines.last());
    let gutter_width = last_line.map_or(0, |line| line.line_number.to_string().len()).max(3);
    let mut rows = Vec::new();
    for line in lines {
        // A removed line has no syntax highlighting, so that it is recognizable in every palette.
        let (sign, style, spans) = match line.kind {
            DiffLineKind::Context => (" ", PLAIN, highlighter.highlight_line(&line.text)),
            DiffLineKind::Added => ("+", ADDED, highlighter.highlight_line(&line.text)),
            DiffLineKind::Removed => ("−", REMOVED, vec![Span::raw(&line.text)]),
        };
        let style = if is_included { style } else { DIM };
        let spans = if is_included {
            highlight_changed_words(&spans, &line.highlights, style)
        } else {
            vec![Span::styled(&line.text, DIM)]
        };
        let wrap_mode = if is_prose { WrapMode::Word } else { WrapMode::Code };
        let text_width = width.saturating_sub(gutter_width + 3);
        for (row_index, row) in
            text::wrap_spans(&spans, text_width, wrap_mode).into_iter().enumerate()
        {
            let gutter = if row_index == 0 {
                create_span(format!("{:gutter_width$} ", line.line_number), DIM)
            } else {
                create_span(format!("{:>gutter_width$} ", "↪"), DIM)
            };
            let padding =
                create_padding(text_width.saturating_sub(text::measure_width(&row.spans)))
                    .style(style);
            rows.push(
                [vec![gutter, create_span(format!("{sign} "), style)], row.spans, vec![padding]]
                    .concat()
                    .into(),
            );
        }
    }
    rows
}

/// Patches `base_style` with each of `spans`, and shows the byte ranges in `highlights` reversed.
fn highlight_changed_words<'a>(
    spans: &'a [Span],
    highlights: &[Range<usize>],
    base_style: Style,
) -> Vec<Span<'a>> {
    let mut segments = Vec::new();
    let mut offset = 0;
    for source_span in spans {
        let mut rest = &*source_span.content;
        while !rest.is_empty() {
            let next_range = highlights.iter().find(|range| range.end > offset);
            let (boundary, style) = match next_range {
                Some(range) if range.start <= offset => (range.end, base_style.reversed()),
                _ => (
                    next_range.map_or(usize::MAX, |range| range.start),
                    base_style.patch(source_span.style),
                ),
            };
            let (segment, remainder) = rest.split_at(rest.ceil_char_boundary(boundary - offset));
            rest = remainder;
            segments.push(Span::styled(segment, style));
            offset += segment.len();
        }
    }
    segments
}
