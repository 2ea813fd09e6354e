//! The content of the decisions on a plan and on a commit.

use super::Block;
use crate::conversation::CommitProposal;
use crate::text_format::format_count;
use crate::tui::styles;
use crate::tui::text::{WrapMode, create_span};
use crate::tui::theme::{BOLD, DIM, PLAIN, WARNING};
use crate::work::Plan;

pub(super) fn build_plan_blocks(plan: &Plan) -> (String, Vec<Block>) {
    let mut blocks = vec![Block::from_text(&plan.goal, BOLD)];
    blocks.extend(plan.open_steps().zip(1..).map(|(step, number)| Block::Text {
        prefix: vec![create_span(format!("{number}. "), DIM)],
        text: vec![create_span(step.text.clone(), PLAIN)],
        wrap_mode: WrapMode::Word,
    }));
    blocks.push(Block::from_text("Accepting it leaves read-only mode.", DIM));
    ("Start this plan?".to_owned(), blocks)
}

pub(super) fn build_commit_blocks(proposal: &CommitProposal) -> (String, Vec<Block>) {
    let lines = proposal.message.lines().enumerate();
    let mut blocks = Vec::from_iter(
        lines.map(|(index, line)| Block::from_text(line, if index == 0 { BOLD } else { PLAIN })),
    );
    blocks.push(Block::from_text("", PLAIN));
    blocks.extend(proposal.changes.iter().map(|change| {
        let gap = vec![create_span("  ", PLAIN)];
        Block::Text {
            prefix: Vec::new(),
            text: [styles::render_file_name(change), gap, styles::render_line_counts([change])]
                .concat(),
            wrap_mode: WrapMode::Word,
        }
    }));
    let notes = proposal.list_notes().into_iter();
    blocks.extend(notes.map(|note| Block::from_text(format!("! {note}"), WARNING)));
    (format!("Commit {}?", format_count(proposal.changes.len(), "file")), blocks)
}
