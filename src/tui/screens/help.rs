//! The help page, generated from the key binding and slash-command tables.

use super::{Block, Page};
use crate::tui::action::Action;
use crate::tui::keymap::{HelpEntry, HelpSection, Keymap};
use crate::tui::text::{WrapMode, create_span};
use crate::tui::theme::{BOLD, DIM, PLAIN};

const KEY_COLUMN_WIDTH: usize = 19;

const INTRODUCTION: &str = "A message that starts with ! runs a command of your own. \
    Readline's keys edit the text. The mouse scrolls, clicks, and copies what it drags over.";

pub(crate) fn build_help_page(keymap: &Keymap) -> Page {
    let mut page = Page::new("Keys and commands")
        .with_close_action(Action::Help)
        .with_blocks([Block::from_text(INTRODUCTION, DIM)]);
    for HelpSection { title, entries } in keymap.list_help_sections() {
        page = page.with_section(title, entries.iter().flat_map(build_entry_blocks));
    }
    page
}

/// Keys that are wider than their column get a row of their own.
fn build_entry_blocks(entry: &HelpEntry) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut keys = entry.inputs.join(", ");
    if keys.chars().count() >= KEY_COLUMN_WIDTH {
        blocks.push(Block::from_text(std::mem::take(&mut keys), BOLD));
    }
    blocks.push(Block::Text {
        prefix: vec![create_span(format!("{keys:KEY_COLUMN_WIDTH$}"), BOLD)],
        text: vec![create_span(entry.help, PLAIN)],
        wrap_mode: WrapMode::Word,
    });
    blocks
}
