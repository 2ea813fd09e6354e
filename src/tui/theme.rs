//! Semantic styles, and the palettes that map them to colors.
//!
//! Widgets draw with the styles below. A [`Palette`] then recolors the cells that are written, so no widget
//! depends on the active theme.

use ratatui::buffer::Cell;
use ratatui::style::{Color, Style};

use crate::config::Theme;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
/// Uses the dim attribute, because "bright black" equals the background in some terminal themes.
pub(crate) const DIM: Style = Style::new().dim();
pub(crate) const ACCENT: Style = Style::new().cyan();
pub(crate) const TITLE: Style = ACCENT.bold();
pub(crate) const SUCCESS: Style = Style::new().green();
pub(crate) const ERROR: Style = Style::new().red();
pub(crate) const WARNING: Style = Style::new().yellow();
pub(crate) const SELECTED: Style = TITLE.reversed();
pub(crate) const SEARCH_MATCH: Style = WARNING.not_dim().reversed();

pub(crate) const KEYWORD: Style = Style::new().magenta();
pub(crate) const STRING: Style = Style::new().green();
pub(crate) const CONSTANT: Style = Style::new().yellow();
pub(crate) const FUNCTION: Style = Style::new().blue();
pub(crate) const TYPE: Style = Style::new().cyan();

/// The backgrounds of diff lines are placeholders, which the palette replaces or removes.
pub(crate) const ADDED: Style = SUCCESS.bg(Color::Green);
pub(crate) const REMOVED: Style = ERROR.bg(Color::Red);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Palette {
    /// The terminal's 16 ANSI colors, which are readable on its own background.
    Terminal,
    Dark,
    Light,
    Monochrome,
}

impl Palette {
    /// `NO_COLOR` overrides `theme`.
    pub(crate) fn from_theme(theme: Theme) -> Self {
        match theme {
            _ if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) => {
                Self::Monochrome
            }
            Theme::Auto => Self::Terminal,
            Theme::Dark => Self::Dark,
            Theme::Light => Self::Light,
        }
    }

    pub(crate) fn recolor_cell(self, mut cell: Cell) -> Cell {
        if cell.fg != Color::Reset {
            cell.fg = self.map_foreground(cell.fg);
        }
        if cell.bg != Color::Reset {
            cell.bg = self.map_background(cell.bg);
        }
        cell
    }

    fn map_foreground(self, color: Color) -> Color {
        let (dark, light) = match color {
            Color::Red => (0xF2_8B82, 0xB3_261E),
            Color::Green => (0x8F_D19E, 0x17_692F),
            Color::Yellow => (0xE9_C46A, 0x8A_5A00),
            Color::Blue => (0x8A_B4F8, 0x1A_56B8),
            Color::Magenta => (0xC9_A0F0, 0x7B_35B5),
            _ => (0x6F_CFD6, 0x00_6B78),
        };
        self.select_color(color, dark, light)
    }

    fn map_background(self, color: Color) -> Color {
        match color {
            Color::Green => self.select_color(Color::Reset, 0x17_3322, 0xE2_F6E6),
            _ => self.select_color(Color::Reset, 0x3D_1D20, 0xFD_E7E5),
        }
    }

    fn select_color(self, terminal: Color, dark: u32, light: u32) -> Color {
        match self {
            Self::Terminal => terminal,
            Self::Dark => Color::from_u32(dark),
            Self::Light => Color::from_u32(light),
            Self::Monochrome => Color::Reset,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_added_line_colors(palette: Palette) -> (Color, Color) {
        let cell = palette.recolor_cell(Cell::new("+").set_style(ADDED).clone());
        (cell.fg, cell.bg)
    }

    #[test]
    fn only_dark_and_light_palettes_set_background_colors() {
        assert_eq!(get_added_line_colors(Palette::Terminal), (Color::Green, Color::Reset));
        assert_eq!(get_added_line_colors(Palette::Monochrome), (Color::Reset, Color::Reset));
        assert!(matches!(get_added_line_colors(Palette::Light), (Color::Rgb(..), Color::Rgb(..))));
    }
}
