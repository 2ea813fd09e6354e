//! The keys in effect: the binding table, with the replacements from the user's config.

use crossterm::event::KeyModifiers;

use super::action::{Action, BINDINGS, KeyBinding, KeyHint, KeyScope};
use super::key_name::{KeyNameError, format_key_name, parse_key_name};
use crate::config::KeyConfig;
use crate::engine::slash_command::SLASH_COMMANDS;

/// Stands for the key of an action that the config unbinds.
const NO_KEY: &str = "(no key)";

/// An invalid entry under `[keys]`. Each `name` has the form `scope.action`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum KeymapError {
    #[error("[keys] has no scope {scope:?}. Choose from: {valid_names}")]
    UnknownScope { scope: String, valid_names: String },
    #[error("keys.{scope} has no action {action:?}. Choose from: {valid_names}")]
    UnknownAction { scope: String, action: String, valid_names: String },
    #[error("keys.{name}: {key:?} {error}")]
    InvalidKey { name: String, key: String, error: KeyNameError },
    #[error("keys.{name}: {key:?} could no longer be typed. Add Ctrl+ or Alt+")]
    TextKey { name: String, key: String },
    #[error(
        "keys.{name}: {key} is also the key of {other_name}. Give one of them another key, or [] \
         for none"
    )]
    Collision { name: String, key: String, other_name: String },
}

struct ActiveBinding {
    default: &'static KeyBinding,
    /// Canonical key names.
    keys: Vec<String>,
}

impl ActiveBinding {
    /// Returns whether one key press could mean either action. The table resolves the overlaps
    /// between its own keys by scope priority, so those pairs may also share other keys.
    fn competes_with(&self, other: &Self) -> bool {
        let [left, right] = [self.default, other.default];
        left.action != right.action
            && left.scope.overlaps_with(right.scope)
            && !left.keys.iter().any(|key| right.keys.contains(key))
    }

    fn list_custom_keys(&self) -> impl Iterator<Item = &String> {
        self.keys.iter().filter(|key| !self.default.keys.contains(&key.as_str()))
    }
}

/// The bindings of one scope, or the slash commands.
pub(crate) struct HelpSection {
    pub title: &'static str,
    pub entries: Vec<HelpEntry>,
}

/// One row of the help screen.
pub(crate) struct HelpEntry {
    /// The alternative keys of a binding, or the usage of a slash command.
    pub inputs: Vec<String>,
    pub help: &'static str,
}

/// Has one entry for each row of [`BINDINGS`], in the same order.
pub(crate) struct Keymap(Vec<ActiveBinding>);

impl Default for Keymap {
    fn default() -> Self {
        let activate = |default: &'static KeyBinding| ActiveBinding {
            default,
            keys: default.keys.iter().map(|&key| key.to_owned()).collect(),
        };
        Self(BINDINGS.iter().map(activate).collect())
    }
}

impl Keymap {
    pub(crate) fn from_config(config: &KeyConfig) -> Result<Self, KeymapError> {
        let mut keymap = Self::default();
        for (scope, actions) in config {
            for (action, keys) in actions {
                let binding = &mut keymap.0[find_binding_index(scope, action)?];
                let keys = keys.as_slice().iter().map(|key| canonicalize_key(key, binding.default));
                binding.keys = keys.collect::<Result<_, _>>()?;
            }
        }
        keymap.check_collisions()?;
        Ok(keymap)
    }

    fn check_collisions(&self) -> Result<(), KeymapError> {
        for binding in &self.0 {
            for key in binding.list_custom_keys() {
                let mut others = self.0.iter().filter(|other| other.keys.contains(key));
                if let Some(other) = others.find(|other| binding.competes_with(other)) {
                    return Err(KeymapError::Collision {
                        name: binding.default.format_config_name(),
                        key: key.clone(),
                        other_name: other.default.format_config_name(),
                    });
                }
            }
        }
        Ok(())
    }

    fn list_bindings(&self, scope: KeyScope) -> impl Iterator<Item = &ActiveBinding> {
        self.0.iter().filter(move |binding| binding.default.scope == scope)
    }

    /// Returns the action of `key` in the first of `scopes` that binds it.
    pub(crate) fn find_action(&self, scopes: &[KeyScope], key: &str) -> Option<Action> {
        let mut bindings = scopes.iter().flat_map(|&scope| self.list_bindings(scope));
        let binding = bindings.find(|binding| binding.keys.iter().any(|other| other == key))?;
        Some(binding.default.action)
    }

    /// Returns the key to show for `hint`, or `None` if its action is unbound.
    pub(crate) fn find_hint_key(&self, hint: &KeyHint) -> Option<&str> {
        let mut bindings = self.list_bindings(hint.scope);
        let keys = &bindings.find(|binding| binding.default.action == hint.action)?.keys;
        let preferred_key = keys.iter().find(|key| Some(key.as_str()) == hint.preferred_key);
        preferred_key.or(keys.first()).map(String::as_str)
    }

    /// Returns the key of `action`, for use in a sentence.
    pub(crate) fn get_key_name(&self, scope: KeyScope, action: Action) -> &str {
        self.find_hint_key(&KeyHint::new(scope, action)).unwrap_or(NO_KEY)
    }

    /// Lists a section for each key scope, followed by one for the slash commands.
    pub(crate) fn list_help_sections(&self) -> Vec<HelpSection> {
        let scopes = self.0.chunk_by(|left, right| left.default.scope == right.default.scope);
        let key_sections = scopes.map(|bindings| {
            let entries = bindings.iter().map(|ActiveBinding { default, keys }| HelpEntry {
                inputs: if keys.is_empty() { vec![NO_KEY.to_owned()] } else { keys.clone() },
                help: default.help,
            });
            HelpSection { title: bindings[0].default.scope.title(), entries: entries.collect() }
        });
        let commands = SLASH_COMMANDS
            .iter()
            .map(|command| HelpEntry { inputs: vec![command.format_usage()], help: command.help });
        let command_section = HelpSection { title: "Commands", entries: commands.collect() };
        key_sections.chain([command_section]).collect()
    }
}

fn find_binding_index(scope: &str, action: &str) -> Result<usize, KeymapError> {
    let is_in_scope = |binding: &KeyBinding| binding.scope.as_ref() == scope;
    let is_match = |binding: &KeyBinding| is_in_scope(binding) && binding.action.as_ref() == action;
    BINDINGS.iter().position(is_match).ok_or_else(|| {
        let siblings = BINDINGS.iter().filter(|binding| is_in_scope(binding));
        let actions: Vec<&str> = siblings.map(|binding| binding.action.as_ref()).collect();
        let mut scopes: Vec<&str> = BINDINGS.iter().map(|binding| binding.scope.as_ref()).collect();
        scopes.dedup();
        let scope = scope.to_owned();
        if actions.is_empty() {
            KeymapError::UnknownScope { scope, valid_names: scopes.join(", ") }
        } else {
            let action = action.to_owned();
            KeymapError::UnknownAction { scope, action, valid_names: actions.join(", ") }
        }
    })
}

/// Returns the canonical name of `key`, which the config assigns to `binding`.
fn canonicalize_key(key: &str, binding: &KeyBinding) -> Result<String, KeymapError> {
    let name = binding.format_config_name();
    let event = match parse_key_name(key) {
        Ok(event) => event,
        Err(error) => return Err(KeymapError::InvalidKey { name, key: key.to_owned(), error }),
    };
    let key = format_key_name(event);
    let is_text =
        event.code.as_char().is_some() && (event.modifiers - KeyModifiers::SHIFT).is_empty();
    if is_text && binding.scope.has_text_input() && !binding.keys.contains(&key.as_str()) {
        return Err(KeymapError::TextKey { name, key });
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_keymap(toml: &str) -> Result<Keymap, String> {
        Keymap::from_config(&toml::from_str(toml).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_default_key_is_canonical_and_has_one_action_per_scope() {
        let keymap = Keymap::default();
        for (index, binding) in BINDINGS.iter().enumerate() {
            let KeyBinding { scope, action, keys, .. } = binding;
            assert_eq!(find_binding_index(scope.as_ref(), action.as_ref()).unwrap(), index);
            for key in *keys {
                assert_eq!(canonicalize_key(key, binding).unwrap(), *key);
                assert_eq!(keymap.find_action(&[*scope], key), Some(*action), "{key}");
            }
        }
    }

    #[test]
    fn configured_keys_replace_the_defaults() {
        let toml = "composer = { send = 'ctrl+s', new_line = ['Enter'] }\nglobal.suspend = []";
        let keymap = load_keymap(toml).unwrap();
        let find_action = |key| keymap.find_action(&[KeyScope::Composer, KeyScope::Global], key);
        assert_eq!(
            ["Ctrl+S", "Enter", "Ctrl+J", "Ctrl+Z", "F1"].map(find_action),
            [Some(Action::Send), Some(Action::NewLine), None, None, Some(Action::Help)]
        );
        assert_eq!(keymap.find_hint_key(&KeyHint::new_line()), Some("Enter"));
        assert_eq!(keymap.find_hint_key(&KeyHint::new(KeyScope::Global, Action::Suspend)), None);
    }

    #[test]
    fn key_can_be_shared_where_it_is_unambiguous() {
        for toml in [
            "checks.waive = 'u'",
            "approval.edit = 'E'\nreview.edit = 'E'",
            "cards.previous = 'p'\npager.up = 'p'",
        ] {
            assert_eq!(load_keymap(toml).err(), None);
        }
    }

    #[test]
    fn invalid_entry_is_named_in_the_error() {
        for (toml, expected) in [
            ("chat.send = 'F2'", "no scope \"chat\". Choose from: composer, pending_decision,"),
            ("composer.sned = 'F2'", "no action \"sned\". Choose from: send, new_line,"),
            ("composer.send = ['F2', 'Ctl+S']", "keys.composer.send: \"Ctl+S\" is not a key"),
            ("pending_decision.approve = 'y'", "approve: \"y\" could no longer be typed"),
            ("composer.new_line = 'Enter'", "new_line: Enter is also the key of composer.send"),
            ("global.help = 'ctrl+x'", "help: Ctrl+X is also the key of lists.delete"),
            ("pager.copy = 'y'", "copy: y is also the key of approval.approve"),
        ] {
            let error = load_keymap(toml).err().unwrap();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn key_documentation_lists_every_binding() {
        let mut tables = String::new();
        let mut names =
            BINDINGS.iter().map(|binding| format!(" `{}` |", binding.format_config_name()));
        for HelpSection { title, entries } in Keymap::default().list_help_sections() {
            let header = match title {
                "Commands" => "| Type | Does |\n|---|---|",
                _ => "| Key | Does | Name |\n|---|---|---|",
            };
            tables += &format!("\n### {title}\n\n{header}\n");
            for HelpEntry { inputs, help } in entries {
                let name = names.next().unwrap_or_default();
                tables += &format!("| `{}` | {help} |{name}\n", inputs.join("`, `"));
            }
        }
        let manual = include_str!("../../docs/keys.md");
        assert!(manual.ends_with(&tables), "docs/keys.md should end with:\n{tables}");
    }
}
