//! Expanding `${NAME}` and `${NAME:-DEFAULT}` in the settings of a server.

use std::collections::BTreeMap;

use super::error::ConnectionError;
use crate::config::{McpConfigSource, McpServerConfig, McpTransport};

/// Reads one environment variable.
type VariableLookup<'a> = &'a mut dyn FnMut(&str) -> Option<String>;

/// Returns the transport of `config` with all references expanded. `key_variable` becomes a header.
pub(super) fn expand_transport(
    config: &McpServerConfig,
    get_variable: VariableLookup,
) -> Result<McpTransport, ConnectionError> {
    let mut transport = config.transport.clone();
    if config.source == McpConfigSource::Editor {
        return Ok(transport);
    }
    let values: Vec<&mut String> = match &mut transport {
        McpTransport::Stdio { command, args, env } => {
            [command].into_iter().chain(args).chain(env.values_mut()).collect()
        }
        McpTransport::Http { url, headers, .. } => {
            [url].into_iter().chain(headers.values_mut()).collect()
        }
    };
    for value in values {
        *value = expand_references(value, get_variable)?;
    }
    if let McpTransport::Http { headers, key_variable, .. } = &mut transport
        && let Some(name) = key_variable.take()
    {
        let key = get_variable(&name).ok_or(ConnectionError::MissingVariable(name))?;
        headers.insert("authorization".into(), format!("Bearer {}", key.trim()));
    }
    Ok(transport)
}

/// Returns the variables that are set and that `config` uses, with their values.
pub(super) fn list_used_variables(config: &McpServerConfig) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    let mut record_variable = |name: &str| {
        let value = std::env::var(name).ok()?;
        variables.insert(name.to_owned(), value.clone());
        Some(value)
    };
    // After an error, the server does not start and receives no value.
    expand_transport(config, &mut record_variable).ok();
    variables
}

/// `$${` is a literal `${`. Other syntax, such as `$NAME` or `${NAME%.*}`, is left for a shell.
fn expand_references(text: &str, get_variable: VariableLookup) -> Result<String, ConnectionError> {
    let mut expanded = String::new();
    let mut remainder = text;
    while let Some((prefix, suffix)) = remainder.split_once("${") {
        match (prefix.strip_suffix('$'), parse_reference(suffix)) {
            (None, Some(Reference { name, default, suffix })) => {
                let value = match (get_variable(name), default) {
                    (Some(value), Some(default)) if value.is_empty() => default.to_owned(),
                    (Some(value), _) => value,
                    (None, Some(default)) => default.to_owned(),
                    (None, None) => return Err(ConnectionError::MissingVariable(name.to_owned())),
                };
                expanded.extend([prefix, &value]);
                remainder = suffix;
            }
            (unescaped_prefix, _) => {
                expanded.extend([unescaped_prefix.unwrap_or(prefix), "${"]);
                remainder = suffix;
            }
        }
    }
    Ok(expanded + remainder)
}

struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
    /// The text after the closing brace.
    suffix: &'a str,
}

/// Parses the `text` that follows `${`.
fn parse_reference(text: &str) -> Option<Reference<'_>> {
    let (body, suffix) = text.split_once('}')?;
    let (name, default) =
        body.split_once(":-").map_or((body, None), |(name, default)| (name, Some(default)));
    let is_name = name.starts_with(|character: char| !character.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    is_name.then_some(Reference { name, default, suffix })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_expanded_once_and_other_syntax_is_preserved() {
        let variables = BTreeMap::from([("TOKEN", "${NESTED}"), ("EMPTY", "")]);
        let mut get_variable = |name: &str| variables.get(name).map(ToString::to_string);
        for (text, expected) in [
            ("Bearer ${TOKEN}${EMPTY}.", "Bearer ${NESTED}."),
            ("${UNSET:-a b}/${EMPTY:-c}/${TOKEN:-d}", "a b/c/${NESTED}"),
            ("$${TOKEN} $TOKEN ${1} ${} ${TOKEN%.*} ${", "${TOKEN} $TOKEN ${1} ${} ${TOKEN%.*} ${"),
        ] {
            assert_eq!(expand_references(text, &mut get_variable).unwrap(), expected);
        }
        let error = expand_references("${UNSET}", &mut get_variable).unwrap_err();
        assert!(error.to_string().contains("UNSET"), "{error}");
    }
}
