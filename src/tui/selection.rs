//! Mouse selection of screen text.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::scroll::read_row;
use super::theme::PLAIN;

pub(crate) struct Selection {
    /// The area that limits each selected row.
    pub bounds: Rect,
    pub start: Position,
    pub end: Position,
    pub is_released: bool,
}

impl Selection {
    /// Highlights the selection in `frame`, and returns its text without borders or indentation.
    pub(crate) fn draw(&self, frame: &mut Buffer) -> String {
        let mut endpoints = [self.start, self.end];
        endpoints.sort_unstable_by_key(|position| (position.y, position.x));
        let [first, last] = endpoints;
        let mut lines = Vec::new();
        for row in self.bounds.intersection(frame.area).rows() {
            if !(first.y..=last.y).contains(&row.y) {
                continue;
            }
            let left = if row.y == first.y { first.x } else { row.x };
            let right = if row.y == last.y { last.x.saturating_add(1) } else { row.right() };
            let selected_area =
                Rect { x: left, width: right.saturating_sub(left), ..row }.intersection(row);
            frame.set_style(selected_area, PLAIN.reversed());
            lines.push(strip_borders(&read_row(selected_area, frame).0).to_owned());
        }
        textwrap::dedent(&lines.join("\n"))
    }
}

fn strip_borders(line: &str) -> &str {
    let line = line.trim_end();
    let inner =
        line.trim_start().strip_prefix('│').map(|rest| rest.strip_prefix(' ').unwrap_or(rest));
    inner.unwrap_or(line).trim_end_matches('│').trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backward_drag_copies_text_without_borders_or_side_panel() {
        let mut frame = Buffer::with_lines(["│ if 庭:  │ WORK", "│   dig() │ plan"]);
        let selection = Selection {
            bounds: Rect::new(0, 0, 11, 2),
            start: Position::new(14, 1),
            end: Position::ORIGIN,
            is_released: true,
        };
        assert_eq!(selection.draw(&mut frame), "if 庭:\n  dig()");
    }
}
