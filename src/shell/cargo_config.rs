//! Finds the directories that Cargo is configured to write its build output to.

use std::env::{home_dir, var_os};
use std::path::{Path, PathBuf};

/// Each key in the `build` table, with the environment variable that overrides it.
const OUTPUT_KEYS: [(&str, &str); 2] =
    [("target-dir", "CARGO_BUILD_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")];

pub(crate) struct CargoOutput {
    /// The environment variable that sets or overrides `path`.
    pub variable: &'static str,
    pub path: PathBuf,
}

pub(crate) fn get_cargo_home() -> PathBuf {
    var_os("CARGO_HOME")
        .map_or_else(|| home_dir().unwrap_or_default().join(".cargo"), PathBuf::from)
}

/// Returns the outputs that the environment, the configs in `directories` and the user's config
/// set, in that order. A relative path in a variable is resolved in `working_directory`.
pub(crate) fn list_outputs<'a>(
    working_directory: &Path,
    directories: impl IntoIterator<Item = &'a Path>,
) -> Vec<CargoOutput> {
    let variables =
        ["CARGO_TARGET_DIR"].into_iter().chain(OUTPUT_KEYS.map(|(_, variable)| variable));
    let variable_outputs = variables.filter_map(|variable| {
        let value = var_os(variable).filter(|value| !value.is_empty())?;
        Some(CargoOutput { variable, path: working_directory.join(value) })
    });
    let config_directories = directories.into_iter().map(|directory| directory.join(".cargo"));
    let config_outputs = (config_directories.chain([get_cargo_home()]))
        .flat_map(|config_directory| read_config_outputs(&config_directory));
    variable_outputs.chain(config_outputs).collect()
}

/// Returns the outputs that the config in `config_directory` sets, each truncated before its first
/// workspace-specific template variable.
pub(crate) fn read_config_outputs(config_directory: &Path) -> Vec<CargoOutput> {
    let cargo_home = get_cargo_home();
    let config_file = config_directory.join("config.toml");
    // Opening a named pipe would block.
    let text = config_file.is_file().then(|| std::fs::read_to_string(config_file).ok()).flatten();
    let config: toml::Table = text.and_then(|text| text.parse().ok()).unwrap_or_default();
    let outputs = OUTPUT_KEYS.into_iter().filter_map(|(key, variable)| {
        let template = config.get("build")?.get(key)?.as_str()?;
        let template = template.replace("{cargo-cache-home}", cargo_home.to_str()?);
        let literal_prefix = template.split("/{").next().filter(|prefix| !prefix.contains('{'))?;
        Some(CargoOutput { variable, path: config_directory.parent()?.join(literal_prefix) })
    });
    outputs.filter(|output| !cargo_home.starts_with(&output.path)).collect()
}
