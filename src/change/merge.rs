//! Three-way merge, by lines and then by words within overlapping lines. In prose a paragraph is
//! often a single line, so two edits of one line are frequently independent.
//!
//! `ours` is the current content of the file, and `theirs` is the result of the incoming change.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

use super::error::Conflict;
use super::text::{DecodedText, is_crlf, replace_ranges};
use super::token_diff::{Difference, diff_lines, diff_words, measure_common_prefix};
use crate::text_format::truncate_line;
use crate::workspace::lines::get_line_number;

const MAX_EXCERPT_LINES: usize = 4;
const MAX_EXCERPT_CHARS: usize = 160;

/// How to treat an edit that both sides made identically.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdenticalChangePolicy {
    /// Apply the edit once.
    Accept,
    /// Report a conflict. A later batch may have made the edit, and undoing that batch would then
    /// revert this change too.
    Conflict,
}

/// Applies to `ours` the changes from `base` to `theirs`.
pub fn merge_contents(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    policy: IdenticalChangePolicy,
) -> Result<Vec<u8>, Conflict> {
    if base == ours || (ours == theirs && policy == IdenticalChangePolicy::Accept) {
        return Ok(theirs.to_vec());
    } else if base == theirs {
        return Ok(ours.to_vec());
    }
    let decode = |bytes| DecodedText::decode(bytes).ok_or(Conflict::NotText);
    let mut base = decode(base)?;
    let mut ours = decode(ours)?;
    let mut theirs = decode(theirs)?;
    // The encoding and the line ending style are merged separately from the text.
    let encoding = merge_value(base.encoding, ours.encoding, theirs.encoding);
    let use_crlf = merge_value(is_crlf(&base.body), is_crlf(&ours.body), is_crlf(&theirs.body));
    let mut bodies = [&mut base.body, &mut ours.body, &mut theirs.body];
    let has_uniform_line_endings =
        |body: &[u8]| body.contains(&b'\n') && (is_crlf(body) || !body.contains(&b'\r'));
    if bodies.iter().all(|body| has_uniform_line_endings(body)) {
        for body in bodies.iter_mut().filter(|body| is_crlf(body) != use_crlf) {
            let converted =
                if use_crlf { body.replace("\n", "\r\n") } else { body.replace("\r\n", "\n") };
            **body = Cow::Owned(converted);
        }
    }
    let is_reencoded = base.encoding != ours.encoding || base.encoding != theirs.encoding;
    if is_reencoded && !bodies.iter().all(|body| body.is_utf8()) {
        return Err(Conflict::NotText);
    }
    Ok(encoding.encode(merge_lines(&base.body, &ours.body, &theirs.body, policy)?))
}

/// Three-way merge of a scalar. If both sides changed it, `theirs` takes precedence.
pub(crate) fn merge_value<T: PartialEq>(base: T, ours: T, theirs: T) -> T {
    if base == theirs { ours } else { theirs }
}

/// The replacement of `range` in the base text with `text`.
#[derive(Debug, Clone, PartialEq)]
struct Edit<'a> {
    range: Range<usize>,
    text: &'a [u8],
    is_ours: bool,
}

/// Returns the edits of both sides, sorted by their range in `base`.
fn collect_edits<'a>(
    base: &[u8],
    ours: &'a [u8],
    theirs: &'a [u8],
    diff: fn(&[u8], &[u8]) -> Vec<Difference>,
) -> Vec<Edit<'a>> {
    let list_edits = |side: &'a [u8], is_ours| {
        diff(base, side).into_iter().map(move |Difference { old, new }| Edit {
            range: old,
            text: &side[new],
            is_ours,
        })
    };
    let mut edits: Vec<Edit> = list_edits(ours, true).chain(list_edits(theirs, false)).collect();
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    edits
}

/// Groups overlapping line edits into regions, and merges each region by words.
fn merge_lines(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    policy: IdenticalChangePolicy,
) -> Result<Vec<u8>, Conflict> {
    let mut merged_regions = Vec::new();
    let mut edits = collect_edits(base, ours, theirs, diff_lines).into_iter().peekable();
    // The end offsets of the previous region, from which a conflict's line number is computed.
    let mut base_offset = 0;
    let mut our_offset = 0;
    while let Some(first) = edits.next() {
        let mut range = first.range.clone();
        let mut group = vec![first];
        while let Some(next) = edits.next_if(|next| {
            next.range.start < range.end
                || next.range == range
                || group.iter().rev().any(|edit| is_appended_to_unterminated_line(edit, next))
        }) {
            range.end = range.end.max(next.range.end);
            group.push(next);
        }
        let base_region = &base[range.clone()];
        let apply_side = |is_ours| {
            let edits = group.iter().filter(|edit| edit.is_ours == is_ours).map(|edit| {
                (edit.range.start - range.start..edit.range.end - range.start, edit.text)
            });
            replace_ranges(base_region, edits)
        };
        let our_region = apply_side(true);
        let their_region = apply_side(false);
        let our_start = our_offset + range.start - base_offset;
        let Some(merged) = merge_words(base_region, &our_region, &their_region, policy) else {
            let line_number = get_line_number(ours, our_start);
            return Err(build_conflict(line_number, &our_region, &their_region));
        };
        base_offset = range.end;
        our_offset = our_start + our_region.len();
        merged_regions.push((range, merged));
    }
    Ok(replace_ranges(base, merged_regions))
}

/// Whether `next` starts directly after `edit`, and `edit` ends without a line terminator.
fn is_appended_to_unterminated_line(edit: &Edit, next: &Edit) -> bool {
    edit.range.end == next.range.start && edit.text.last().is_some_and(|&last| last != b'\n')
}

/// Returns `None` if the word edits of the two sides conflict.
fn merge_words(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    policy: IdenticalChangePolicy,
) -> Option<Vec<u8>> {
    if base == ours {
        return Some(theirs.to_vec());
    } else if base == theirs {
        return Some(ours.to_vec());
    }
    let mut edits = collect_edits(base, ours, theirs, diff_words);
    if policy == IdenticalChangePolicy::Accept {
        edits.dedup_by(|left, right| left.range == right.range && left.text == right.text);
    }
    if !edits.array_windows().all(|[edit, next]| are_independent(base, edit, next)) {
        return None;
    }
    Some(replace_ranges(base, edits.into_iter().map(|edit| (edit.range, edit.text))))
}

/// Whether two consecutive edits can both be applied. Adjacent edits can only if one is a
/// replacement within a line, the other is one too or is an insertion, and their texts do not
/// concatenate into a single word.
fn are_independent(base: &[u8], edit: &Edit, next: &Edit) -> bool {
    if edit.range.end != next.range.start {
        return edit.range.end < next.range.start;
    }
    let is_inline_replacement = |edit: &Edit| {
        let old = &base[edit.range.clone()];
        !old.is_empty() && !edit.text.is_empty() && !old.contains(&b'\n')
    };
    let preserves_context = |edit: &Edit| is_inline_replacement(edit) || edit.range.is_empty();
    let is_word_byte = |byte: &u8| !byte.is_ascii() || byte.is_ascii_alphanumeric();
    let joins_words =
        edit.text.last().is_some_and(is_word_byte) && next.text.first().is_some_and(is_word_byte);
    !joins_words
        && preserves_context(edit)
        && preserves_context(next)
        && (is_inline_replacement(edit) || is_inline_replacement(next))
}

/// Describes the conflict between two versions of the region that starts at `line_number`.
fn build_conflict(line_number: usize, ours: &[u8], theirs: &[u8]) -> Conflict {
    if ours == theirs {
        return Conflict::Superseded;
    }
    // Start the excerpt near the first difference, which can be far into a long line.
    let common_prefix = ours[..measure_common_prefix(ours, theirs)].to_str_lossy();
    let column = common_prefix.rsplit('\n').next().unwrap_or_default().chars().count();
    let skipped_chars = column.saturating_sub(MAX_EXCERPT_CHARS / 2);
    let skipped_lines = common_prefix.matches('\n').count();
    let format_side = |label: &str, text: &[u8]| {
        let text = text.to_str_lossy();
        let mut lines = text.lines().skip(skipped_lines).take(MAX_EXCERPT_LINES);
        let first_line: String =
            lines.next().unwrap_or("(empty)").chars().skip(skipped_chars).collect();
        let first_line = truncate_line(&first_line, MAX_EXCERPT_CHARS);
        let ellipsis = if skipped_chars > 0 { "…" } else { "" };
        let other_lines: String = lines
            .map(|line| format!("\n{:12}{}", "", truncate_line(line, MAX_EXCERPT_CHARS)))
            .collect();
        format!("  {label:10}{ellipsis}{first_line}{other_lines}")
    };
    let excerpt =
        format!("{}\n{}", format_side("current:", ours), format_side("incoming:", theirs));
    Conflict::Overlap { line: line_number + skipped_lines, excerpt }
}
