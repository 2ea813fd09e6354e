//! The names of keys, such as `Ctrl+Home`, in the binding table, the hints and the config.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// The keys that are not named by their character. The first name of a key is the canonical one.
const NAMED_KEYS: &[(KeyCode, &[&str])] = &[
    (KeyCode::Enter, &["Enter", "Return"]),
    (KeyCode::Esc, &["Esc", "Escape"]),
    (KeyCode::Tab, &["Tab"]),
    (KeyCode::Char(' '), &["Space"]),
    (KeyCode::Backspace, &["Backspace"]),
    (KeyCode::Delete, &["Delete"]),
    (KeyCode::Insert, &["Insert"]),
    (KeyCode::Home, &["Home"]),
    (KeyCode::End, &["End"]),
    (KeyCode::PageUp, &["PgUp", "PageUp"]),
    (KeyCode::PageDown, &["PgDn", "PageDown"]),
    (KeyCode::Up, &["↑", "Up"]),
    (KeyCode::Down, &["↓", "Down"]),
    (KeyCode::Left, &["←", "Left"]),
    (KeyCode::Right, &["→", "Right"]),
];

const MODIFIER_PREFIXES: [(KeyModifiers, &str); 3] = [
    (KeyModifiers::CONTROL, "Ctrl+"),
    (KeyModifiers::ALT, "Alt+"),
    (KeyModifiers::SHIFT, "Shift+"),
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyNameError {
    #[error("is not a key. Examples: \"x\", \"Ctrl+S\", \"Alt+Enter\", \"PageUp\", \"F2\"")]
    Unknown,
    #[error("cannot be bound, because most terminals send it as {0}")]
    Ambiguous(String),
    #[error("depends on the keyboard layout. Write the character that it types")]
    ShiftedSymbol,
}

/// Formats `key` with its canonical name.
pub(crate) fn format_key_name(key: KeyEvent) -> String {
    let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
    let base_name = match key.code {
        KeyCode::BackTab => return "Shift+Tab".to_owned(),
        code if let Some((_, names)) = NAMED_KEYS.iter().find(|(named, _)| *named == code) => {
            names[0].to_owned()
        }
        // Terminals encode the combinations of each arm as the same byte, from 0x1C to 0x1F.
        KeyCode::Char('4') if has_control => "\\".to_owned(),
        KeyCode::Char('5') if has_control => "]".to_owned(),
        KeyCode::Char('6') if has_control => "^".to_owned(),
        KeyCode::Char('7' | '/' | '-') if has_control => "_".to_owned(),
        KeyCode::Char(character) if has_control => character.to_uppercase().to_string(),
        KeyCode::Char(character) => character.to_string(),
        KeyCode::F(number) => format!("F{number}"),
        other => format!("{other:?}"),
    };
    let mut modifiers = key.modifiers;
    if key.code.as_char().is_some() {
        modifiers.remove(KeyModifiers::SHIFT);
    }
    let prefixes = MODIFIER_PREFIXES.iter().filter(|(modifier, _)| modifiers.contains(*modifier));
    prefixes.map(|(_, prefix)| *prefix).chain([base_name.as_str()]).collect()
}

/// Parses a key from the config. Only a letter without `Ctrl+` is case-sensitive.
pub(crate) fn parse_key_name(name: &str) -> Result<KeyEvent, KeyNameError> {
    let mut modifiers = KeyModifiers::NONE;
    let mut base_name = name;
    while let Some((modifier, prefix)) = MODIFIER_PREFIXES.iter().find(|(_, prefix)| {
        base_name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    }) {
        modifiers |= *modifier;
        base_name = &base_name[prefix.len()..];
    }
    let key = KeyEvent::new(parse_key_code(base_name).ok_or(KeyNameError::Unknown)?, modifiers);
    let Some(character) = key.code.as_char() else { return Ok(key) };
    let has_control = modifiers.contains(KeyModifiers::CONTROL);
    let has_shift = modifiers.contains(KeyModifiers::SHIFT);
    match character.to_ascii_lowercase() {
        'i' if has_control => Err(KeyNameError::Ambiguous("Tab".to_owned())),
        'm' if has_control => Err(KeyNameError::Ambiguous("Enter".to_owned())),
        '[' if has_control => Err(KeyNameError::Ambiguous("Esc".to_owned())),
        _ if !has_shift => Ok(key),
        _ if has_control => Err(KeyNameError::Ambiguous(format_key_name(key))),
        'a'..='z' => Ok(KeyEvent::new(KeyCode::Char(character.to_ascii_uppercase()), modifiers)),
        _ => Err(KeyNameError::ShiftedSymbol),
    }
}

fn parse_key_code(name: &str) -> Option<KeyCode> {
    let has_name = |names: &[&str]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
    if let Some((code, _)) = NAMED_KEYS.iter().find(|(_, names)| has_name(names)) {
        Some(*code)
    } else if let Ok(character) = name.parse::<char>() {
        (!character.is_control()).then_some(KeyCode::Char(character))
    } else {
        let number = name.strip_prefix(['F', 'f'])?.parse().ok()?;
        (1..=24).contains(&number).then_some(KeyCode::F(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_parses_to_its_canonical_form_or_an_error() {
        for (name, expected) in [
            ("ctrl+s", "Ctrl+S"),
            ("alt+CTRL+pageup", "Ctrl+Alt+PgUp"),
            ("Shift+g", "G"),
            ("Alt+b", "Alt+b"),
            ("shift+tab", "Shift+Tab"),
            ("Ctrl+Space", "Ctrl+Space"),
            ("Ctrl++", "Ctrl++"),
            ("Ctrl+5", "Ctrl+]"),
            ("f", "f"),
            ("f12", "F12"),
        ] {
            assert_eq!(format_key_name(parse_key_name(name).unwrap()), expected);
        }
        for (name, expected) in [
            ("", "is not a key"),
            ("Ctrl+", "is not a key"),
            ("Cmd+S", "is not a key"),
            ("F25", "is not a key"),
            ("Ctrl+M", "send it as Enter"),
            ("Ctrl+Shift+P", "send it as Ctrl+P"),
            ("Shift+1", "keyboard layout"),
        ] {
            let error = parse_key_name(name).unwrap_err().to_string();
            assert!(error.contains(expected), "{name}: {error}");
        }
    }
}
