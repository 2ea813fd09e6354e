//! The content of the card on which the user accepts rows that code cannot decide.

use super::Block;
use crate::change::{Segment, align_lines};
use crate::tui::text::{WrapMode, create_span};
use crate::tui::theme::{BOLD, DIM, ERROR, PLAIN, SUCCESS};
use crate::verify::{ChangedTest, CheckKind, CheckResult};

/// Returns the title and the content.
pub(super) fn build_waiver_blocks(results: &[CheckResult]) -> (String, Vec<Block>) {
    let mut blocks = Vec::new();
    for result in results {
        if result.changed_tests().is_empty() {
            blocks.push(Block::from_text(result.label(), BOLD));
            blocks.push(Block::from_text(result.detail(), PLAIN));
        }
        blocks.extend(result.changed_tests().iter().flat_map(build_test_blocks));
    }
    let title = if results.iter().all(|result| !result.changed_tests().is_empty()) {
        "Accept the change to what these tests check?"
    } else if results.iter().any(|result| result.kind() == CheckKind::Loss) {
        "A command destroyed data. Accept the loss?"
    } else {
        "Accept the work without a result from this check?"
    };
    (title.to_owned(), blocks)
}

fn build_test_blocks(test: &ChangedTest) -> Vec<Block> {
    let mut blocks = vec![Block::from_text(&test.name, BOLD)];
    let note = match (&test.failure, &test.before, &test.after) {
        (Some(failure), ..) => failure,
        (None, Some(before), after) if after.as_ref() != Some(before) => {
            blocks.extend(build_diff_blocks(before, after.as_deref().unwrap_or_default()));
            return blocks;
        }
        _ => "A change to its data, a helper or the runner's settings hides its failure.",
    };
    blocks.push(Block::from_text(note, DIM));
    blocks
}

fn build_diff_blocks(before: &str, after: &str) -> Vec<Block> {
    let [before, after] = [before, after].map(|text| Vec::from_iter(text.lines()));
    let mut blocks = Vec::new();
    let mut push_lines = |lines: &[&str], marker: &'static str, style| {
        blocks.extend(lines.iter().map(|&line| Block::Text {
            prefix: vec![create_span(marker, style)],
            text: vec![create_span(line.to_owned(), style)],
            wrap_mode: WrapMode::Code,
        }));
    };
    for Segment { is_equal, old, new } in align_lines(&before, &after) {
        if is_equal {
            push_lines(&after[new], "  ", DIM);
        } else {
            push_lines(&before[old], "- ", ERROR);
            push_lines(&after[new], "+ ", SUCCESS);
        }
    }
    blocks
}
