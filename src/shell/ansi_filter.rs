//! Strips terminal escape sequences and control characters from command output.

/// A state machine that accepts input in arbitrary chunks and normalizes line endings to LF. An
/// unterminated escape sequence consumes only the rest of its line.
#[derive(Default, Clone, Copy, PartialEq)]
pub(crate) enum AnsiFilter {
    #[default]
    Text,
    AfterCarriageReturn,
    /// After `ESC`.
    Escape,
    /// After `ESC [` (CSI).
    ControlSequence,
    /// After the introducer of an OSC, DCS, SOS, PM or APC string.
    ControlString,
}

impl AnsiFilter {
    /// Appends the printable characters of `input` to `output`.
    pub(crate) fn append_filtered(&mut self, output: &mut String, input: &str) {
        // The compiler vectorizes `fold`, but not the short-circuiting `any`.
        let has_control = || input.bytes().fold(false, |result, byte| result | is_control(byte));
        if *self == Self::Text && !has_control() {
            return output.push_str(input);
        }
        for character in input.chars() {
            *self = match (*self, character) {
                (state, '\n' | '\r') => {
                    if state != Self::AfterCarriageReturn {
                        output.push('\n');
                    }
                    if character == '\r' { Self::AfterCarriageReturn } else { Self::Text }
                }
                (_, '\x1b') => Self::Escape,
                (Self::Escape, '[') | (Self::ControlSequence, ' '..='?') => Self::ControlSequence,
                (Self::Escape, ' '..='/') => Self::Escape,
                (Self::Escape, ']' | 'P' | 'X' | '^' | '_') => Self::ControlString,
                (Self::Escape | Self::ControlSequence, _) | (Self::ControlString, '\x07') => {
                    Self::Text
                }
                (Self::ControlString, _) => Self::ControlString,
                (Self::Text | Self::AfterCarriageReturn, _) => {
                    if !u8::try_from(character).is_ok_and(is_control) {
                        output.push(character);
                    }
                    Self::Text
                }
            };
        }
    }
}

/// Whether `byte` is an ASCII control character other than a line feed or a tab.
fn is_control(byte: u8) -> bool {
    (byte < b' ' && byte != b'\n' && byte != b'\t') || byte == 0x7F
}
