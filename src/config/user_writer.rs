//! Editing the user config. Comments and formatting are preserved, and an edit whose result would
//! be invalid leaves the file unchanged.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::file::{parse_config, read_config_file};
use super::{AppDirectories, ConfigError, McpServerTable, Profile, UserConfig};
use crate::workspace::{private_files, text};

/// Writes `profile` under `name` and makes it the default. Keys that it does not set are preserved.
pub(crate) fn save_profile(
    directories: &AppDirectories,
    name: &str,
    profile: &Profile,
) -> Result<(), ConfigError> {
    let mut editor = ConfigEditor::open(directories)?;
    editor.merge_table("profiles", name, profile)?;
    *editor.document.entry("profile").or_insert(Item::None) = toml_edit::value(name);
    editor.save()
}

pub(crate) fn add_mcp_server(
    directories: &AppDirectories,
    name: &str,
    server: &McpServerTable,
) -> Result<(), ConfigError> {
    let mut editor = ConfigEditor::open(directories)?;
    if editor.document.get("mcp").is_some_and(|servers| servers.get(name).is_some()) {
        return Err(ConfigError::DuplicateMcpServer(name.to_owned()));
    }
    editor.merge_table("mcp", name, server)?;
    editor.save()
}

pub(crate) fn remove_mcp_server(
    directories: &AppDirectories,
    name: &str,
) -> Result<(), ConfigError> {
    let mut editor = ConfigEditor::open(directories)?;
    let servers = editor.document.as_table_mut().get_mut("mcp").and_then(Item::as_table_like_mut);
    match servers.and_then(|servers| servers.remove(name)) {
        Some(_) => editor.save(),
        None => Err(ConfigError::UnknownMcpServer(name.to_owned())),
    }
}

struct ConfigEditor {
    path: PathBuf,
    original_bytes: Vec<u8>,
    document: DocumentMut,
}

impl ConfigEditor {
    fn open(directories: &AppDirectories) -> Result<Self, ConfigError> {
        let path = directories.config_file();
        let original_bytes = read_config_file(&path)?;
        let mut editor = Self { path, original_bytes, document: DocumentMut::new() };
        let document = text::decode(&editor.original_bytes).text.parse();
        editor.document = document.map_err(|error| editor.convert_error(error))?;
        Ok(editor)
    }

    /// Sets the keys of `fields` in the table `[section.name]`, which is created if necessary.
    fn merge_table(
        &mut self,
        section: &str,
        name: &str,
        fields: &impl Serialize,
    ) -> Result<(), ConfigError> {
        let mut merge = || {
            let fields: DocumentMut = toml::to_string(fields)?.parse()?;
            let table = get_or_insert_table(self.document.as_table_mut(), section)
                .and_then(|section| get_or_insert_table(section, name))
                .ok_or_else(|| format!("`{section}` is not a table of tables"))?;
            for (key, value) in fields.iter() {
                // A nested table is made inline, so that it stays within its parent's section.
                let value = value.clone().into_value().map_or(Item::None, Item::Value);
                *table.entry(key).or_insert(Item::None) = value;
            }
            Ok(())
        };
        merge().map_err(|error: BoxedError| self.convert_error(error))
    }

    fn save(self) -> Result<(), ConfigError> {
        let config_text = self.document.to_string();
        parse_config::<UserConfig>(&self.path, config_text.as_bytes())
            .map_err(|error| self.convert_error(error))?;
        write_config_file(&self.path, &config_text)
            .map_err(|error| ConfigError::Write { path: self.path, error })
    }

    /// Prefers an error of the file on disk, because its line number is one that the user can find.
    fn convert_error(&self, error: impl Into<BoxedError>) -> ConfigError {
        parse_config::<UserConfig>(&self.path, &self.original_bytes).err().unwrap_or_else(|| {
            ConfigError::Write { path: self.path.clone(), error: io::Error::other(error) }
        })
    }
}

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

fn get_or_insert_table<'a>(
    parent: &'a mut dyn TableLike,
    key: &str,
) -> Option<&'a mut dyn TableLike> {
    let mut empty_table = Table::new();
    empty_table.set_implicit(true);
    parent.entry(key).or_insert(empty_table.into()).as_table_like_mut()
}

/// Replaces the file atomically. If `path` is a symlink, as into a dotfiles repository, its target
/// is replaced.
fn write_config_file(path: &Path, config_text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    std::fs::create_dir_all(parent)?;
    private_files::replace_file_durably(&path, config_text.as_bytes())
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use super::*;

    /// Saves a profile over `initial_text`. Returns the reloaded config and the file's content.
    fn save_into_config(initial_text: Option<&str>) -> (Result<UserConfig, ConfigError>, String) {
        let home = tempfile::tempdir().unwrap();
        let directories =
            AppDirectories { data: home.path().join("data"), config: home.path().join("a b") };
        if let Some(initial_text) = initial_text {
            write_config_file(&directories.config_file(), initial_text).unwrap();
        }
        let profile = Profile { model: Some("q\"wen".into()), ..Profile::default() };
        let result = save_profile(&directories, "my.box", &profile);
        let text = std::fs::read_to_string(directories.config_file()).unwrap();
        (result.and_then(|()| UserConfig::load(&directories)), text)
    }

    #[test]
    fn save_preserves_comments_and_other_keys() {
        for initial_text in [
            "# Mine\nprofile = 'old'\n[profiles.'my.box']\nwindow = 9\nmodel = 'old'\n",
            "# Mine\nprofiles = { 'my.box' = { window = 9 } }\n",
        ] {
            let (config, text) = save_into_config(Some(initial_text));
            let config = config.unwrap();
            assert_eq!(config.profile.as_deref(), Some("my.box"));
            assert_eq!(config.profiles["my.box"].model.as_deref(), Some("q\"wen"));
            assert_eq!(config.profiles["my.box"].context_window, NonZeroU64::new(9));
            assert!(text.contains("# Mine\n"), "{text}");
        }
    }

    #[test]
    fn mcp_server_is_added_to_and_removed_from_any_table_syntax() {
        let server = McpServerTable {
            command: Some("npx".into()),
            env: [("TOKEN".into(), "${TOKEN}".into())].into(),
            ..McpServerTable::default()
        };
        for initial_text in
            ["# Mine\n[mcp.old]\nurl = 'u'\n", "mcp = { old.url = 'u' }\n", "mcp.old.url = 'u'\n"]
        {
            let home = tempfile::tempdir().unwrap();
            let directories =
                AppDirectories { data: home.path().into(), config: home.path().into() };
            write_config_file(&directories.config_file(), initial_text).unwrap();
            add_mcp_server(&directories, "new", &server).unwrap();
            let config = UserConfig::load(&directories).unwrap();
            assert_eq!(config.mcp["new"], server.clone().try_into().unwrap(), "{initial_text}");
            assert!(add_mcp_server(&directories, "old", &server).is_err());

            remove_mcp_server(&directories, "new").unwrap();
            assert!(remove_mcp_server(&directories, "new").is_err());
            let config = UserConfig::load(&directories).unwrap();
            assert_eq!(Vec::from_iter(config.mcp.keys()), ["old"], "{initial_text}");
        }
    }

    #[test]
    fn save_creates_missing_file_and_preserves_invalid_file() {
        assert!(save_into_config(None).0.unwrap().profiles.contains_key("my.box"));
        let (result, text) = save_into_config(Some("mode = "));
        assert!(result.is_err() && text == "mode = ");
    }
}
