//! Reading and parsing a config file.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::ConfigError;
use crate::workspace::text;

/// Parses `bytes` as TOML. An error gives `path` and the line number but does not quote the line,
/// which may contain a pasted API key.
pub(crate) fn parse_config<T: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
) -> Result<T, ConfigError> {
    let text = text::decode(bytes).text;
    toml::from_str(&text).map_err(|error| {
        let prefix = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = prefix.matches('\n').count() + 1;
        ConfigError::Invalid { path: path.to_owned(), line, message: error.message().to_owned() }
    })
}

/// Returns the content of `path`, which is empty if the file does not exist.
pub(crate) fn read_config_file(path: &Path) -> Result<Vec<u8>, ConfigError> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        result => result.map_err(|error| ConfigError::Read { path: path.to_owned(), error }),
    }
}
