//! Sets the terminal modes, writes frames, and restores the terminal on drop or panic.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Once;
use std::thread::{self, ThreadId};

use base64::Engine;
use crossterm::{cursor, queue, terminal};
use parking_lot::Mutex;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::{Position, Rect};

use super::theme::Palette;
use crate::text_format::{escape_control_characters, truncate_line};

/// The escape sequences that set and reset each mode. None needs a response from the terminal,
/// and a terminal ignores those that it does not support.
const TERMINAL_MODES: [(&str, &str); 8] = [
    ("\x1b[22;0t", "\x1b[23;0t"),   // save and restore the title
    ("\x1b[?1049h", "\x1b[?1049l"), // alternate screen
    ("\x1b[?7l", "\x1b[?7h"),       // disable auto-wrap
    ("\x1b[?2004h", "\x1b[?2004l"), // bracketed paste
    ("\x1b[?1004h", "\x1b[?1004l"), // focus reports
    ("\x1b[?1002h\x1b[?1006h", "\x1b[?1006l\x1b[?1002l"), // mouse reporting
    ("\x1b[>1u", "\x1b[<u"),        // kitty keyboard, for Shift+Enter
    ("\x1b[?25l", "\x1b[?2026l\x1b[0m\x1b[?25h"), // hide the cursor; end a partial frame
];

/// A cursor move is shorter than this many spaces.
const MIN_SKIPPED_CELLS: usize = 9;

/// The thread that set the terminal modes, or `None` while they are reset.
static OWNER_THREAD: Mutex<Option<ThreadId>> = Mutex::new(None);
/// The last panic message of any other thread. It is not printed, because that would corrupt the
/// screen and the panic may be caught.
static BACKGROUND_PANIC: Mutex<Option<String>> = Mutex::new(None);

pub(crate) fn take_background_panic() -> Option<String> {
    BACKGROUND_PANIC.lock().take()
}

/// A double-buffered terminal in raw mode. Dropping it restores the original modes.
pub(crate) struct Terminal {
    front_buffer: Buffer,
    /// Empty between frames.
    back_buffer: Buffer,
    palette: Palette,
    /// Escape sequences to send with the next frame, in one write.
    pending_output: Vec<u8>,
    title: String,
    cursor: Option<Position>,
    size: Rect,
}

impl Terminal {
    pub(crate) fn new(palette: Palette) -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(install_panic_hook);
        let mut terminal = Self {
            front_buffer: Buffer::default(),
            back_buffer: Buffer::default(),
            palette,
            pending_output: Vec::new(),
            title: String::new(),
            cursor: None,
            size: Rect::ZERO,
        };
        terminal.enter_alternate_screen()?;
        Ok(terminal)
    }

    /// Restores the terminal for a shell or an editor, until [`Self::enter_alternate_screen`].
    pub(crate) fn leave_alternate_screen(&mut self) {
        restore_terminal();
    }

    pub(crate) fn enter_alternate_screen(&mut self) -> io::Result<()> {
        restore_terminal();
        terminal::enable_raw_mode()?;
        *OWNER_THREAD.lock() = Some(thread::current().id());
        self.title.clear();
        let (width, height) = terminal::size()?;
        self.resize(width, height);
        write_stdout(TERMINAL_MODES.map(|(set, _)| set).concat().as_bytes())
    }

    /// Sets the frame size, and forces a full redraw of the next frame.
    pub(crate) fn resize(&mut self, width: u16, height: u16) {
        self.size = Rect::new(0, 0, width, height);
        self.front_buffer = Buffer::default();
    }

    /// Writes one frame. `render` fills an empty buffer and returns the cursor position.
    pub(crate) fn draw(
        &mut self,
        render: impl FnOnce(&mut Buffer) -> Option<Position>,
    ) -> io::Result<()> {
        self.back_buffer.resize(self.size);
        let cursor = render(&mut self.back_buffer);
        self.write_frame(self.encode_rows(&self.back_buffer)?, cursor)?;
        std::mem::swap(&mut self.front_buffer, &mut self.back_buffer);
        self.back_buffer.reset();
        Ok(())
    }

    /// Replaces the rows of the last frame that `rows` covers. Returns `false`, and writes nothing,
    /// unless they are whole rows of that frame.
    pub(crate) fn draw_rows(&mut self, rows: &Buffer, cursor: Position) -> io::Result<bool> {
        let Some(range) = locate_rows(&self.front_buffer, rows.area) else { return Ok(false) };
        self.write_frame(self.encode_rows(rows)?, Some(cursor))?;
        self.front_buffer.content[range].clone_from_slice(&rows.content);
        Ok(true)
    }

    fn encode_rows(&self, rows: &Buffer) -> io::Result<Vec<u8>> {
        let mut encoded_rows = Vec::new();
        encode_changed_rows(&self.front_buffer, rows, self.palette, &mut encoded_rows)?;
        Ok(encoded_rows)
    }

    fn write_frame(&mut self, encoded_rows: Vec<u8>, cursor: Option<Position>) -> io::Result<()> {
        if !encoded_rows.is_empty() || cursor != self.cursor {
            queue!(self.pending_output, terminal::BeginSynchronizedUpdate, cursor::Hide)?;
            self.pending_output.extend(encoded_rows);
            if let Some(Position { x, y }) = cursor {
                queue!(self.pending_output, cursor::MoveTo(x, y), cursor::Show)?;
            }
            queue!(self.pending_output, terminal::EndSynchronizedUpdate)?;
        }
        self.cursor = cursor;
        write_stdout(&std::mem::take(&mut self.pending_output))
    }

    pub(crate) fn set_title(&mut self, title: String) {
        if title != self.title {
            self.pending_output.extend(format!("\x1b]2;{}\x07", sanitize_osc_text(&title)).bytes());
            self.title = title;
        }
    }

    /// Queues a desktop notification (OSC 9) and the bell.
    pub(crate) fn send_notification(&mut self, message: &str) {
        self.pending_output
            .extend(format!("\x1b]9;Surety: {}\x07\x07", sanitize_osc_text(message)).bytes());
    }

    /// Queues an OSC 52 sequence. The terminal sets the clipboard, so this works over SSH.
    pub(crate) fn copy_to_clipboard(&mut self, text: &str) {
        let encoded = base64::engine::general_purpose::STANDARD.encode(text);
        self.pending_output.extend(format!("\x1b]52;c;{encoded}\x07").bytes());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Returns the indices of the cells of `frame` in `area`, if `area` consists of whole rows of it.
fn locate_rows(frame: &Buffer, area: Rect) -> Option<Range<usize>> {
    let to_index = |y: u16| usize::from(y) * usize::from(area.width);
    (area.width == frame.area.width && area.bottom() <= frame.area.bottom())
        .then(|| to_index(area.top())..to_index(area.bottom()))
}

/// Encodes each row of `frame` that differs from `previous` in full, in the colors of `palette`.
///
/// Terminals disagree about the width of some emoji. Rewriting the whole row, with a cursor move
/// after each wide cell, keeps borders aligned on all of them.
pub fn encode_changed_rows(
    previous: &Buffer,
    frame: &Buffer,
    palette: Palette,
    output: &mut Vec<u8>,
) -> io::Result<()> {
    let width = usize::from(frame.area.width).max(1);
    let reusable_cells = &previous.content[locate_rows(previous, frame.area).unwrap_or_default()];
    let mut previous_rows = reusable_cells.chunks(width);
    for (row, y) in frame.content.chunks(width).zip(frame.area.y..=u16::MAX) {
        if previous_rows.next() == Some(row) {
            continue;
        }
        queue!(output, cursor::MoveTo(0, y), terminal::Clear(terminal::ClearType::CurrentLine))?;
        let cells = list_cells_to_write(row, palette);
        CrosstermBackend::new(&mut *output).draw(cells.iter().map(|(x, cell)| (*x, y, cell)))?;
    }
    Ok(())
}

/// Returns the cells that reproduce `row` on a cleared line, each with its column.
fn list_cells_to_write(row: &[Cell], palette: Palette) -> Vec<(u16, Cell)> {
    let mut cells = Vec::with_capacity(row.len());
    let mut next_column = 0;
    for (column, cell) in row.iter().enumerate() {
        if column < next_column || *cell == Cell::EMPTY {
            continue;
        }
        if column - next_column < MIN_SKIPPED_CELLS {
            cells.extend((next_column..column).map(|x| (x as u16, Cell::EMPTY)));
        }
        cells.push((column as u16, palette.recolor_cell(cell.clone())));
        next_column = column + usize::from(cell.cell_width());
    }
    cells
}

fn sanitize_osc_text(text: &str) -> String {
    escape_control_characters(&truncate_line(text, 120)).replace('\t', " ")
}

fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

/// Resets the terminal modes. Errors are ignored, because they mean that the terminal is closed.
fn restore_terminal() {
    if OWNER_THREAD.lock().take().is_some() {
        let resets: String = TERMINAL_MODES.iter().rev().map(|&(_, reset)| reset).collect();
        let _ = write_stdout(resets.as_bytes());
        let _ = terminal::disable_raw_mode();
    }
}

fn install_panic_hook() {
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let owner = *OWNER_THREAD.lock();
        if owner.is_some_and(|owner| owner != thread::current().id()) {
            *BACKGROUND_PANIC.lock() = Some(panic.to_string());
        } else {
            restore_terminal();
            previous_hook(panic);
        }
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_writes_only_changed_rows_and_reproduces_frame() {
        let first = Buffer::with_lines(["same    ", "庭の計画", "long row"]);
        let second = Buffer::with_lines(["same    ", "a庭 b   ", "x       "]);
        let mut full_output = Vec::new();
        let mut diff_output = Vec::new();
        encode_changed_rows(&Buffer::default(), &first, Palette::Terminal, &mut full_output)
            .unwrap();
        encode_changed_rows(&first, &second, Palette::Terminal, &mut diff_output).unwrap();
        assert!(!String::from_utf8_lossy(&diff_output).contains("same"));
        let mut terminal = vt100::Parser::new(3.try_into().unwrap(), 8.try_into().unwrap(), 0);
        terminal.process(&[full_output, diff_output].concat());
        assert_eq!(terminal.screen().contents(), "same\na庭 b\nx");
    }

    #[test]
    fn partial_frame_is_written_at_its_row_and_skips_long_gaps() {
        let previous = Buffer::with_lines(["first row", "abcdefghijklmnopqrstuvwxyz"]);
        let mut rows = Buffer::with_lines(["庭 b                     c"]);
        rows.area.y = 1;
        let mut output = Vec::new();
        encode_changed_rows(&Buffer::default(), &previous, Palette::Terminal, &mut output).unwrap();
        encode_changed_rows(&previous, &rows, Palette::Terminal, &mut output).unwrap();
        assert!(!String::from_utf8_lossy(&output).contains("  "));
        let mut terminal = vt100::Parser::new(2.try_into().unwrap(), 26.try_into().unwrap(), 0);
        terminal.process(&output);
        assert_eq!(terminal.screen().contents(), "first row\n庭 b                     c");
    }
}
