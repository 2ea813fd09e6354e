//! Reads `mkdocs.yml`, and `zensical.toml`, which holds the same settings in a `project` table.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::document::yaml::{self, Scalar};
use crate::workspace::RelPath;

pub(crate) const FILE_NAMES: &[&str] = &["mkdocs.yml", "mkdocs.yaml", "zensical.toml"];

pub(crate) fn is_mkdocs_config(path: &RelPath) -> bool {
    FILE_NAMES.contains(&path.file_name())
}

/// Calls `visit` for each value in `text`, the content of the config file `path`. A syntax error is
/// left to the structure check.
pub(crate) fn visit_settings(path: &RelPath, text: &str, mut visit: impl FnMut(&Scalar)) {
    if !path.has_extension(&["toml"]) {
        let _ = yaml::visit_values(text, visit);
    } else if let Ok(root) = DeTable::parse(text)
        && let Some(project) = root.get_ref().get("project")
    {
        visit_toml_value(project, &[], &mut visit);
    }
}

fn visit_toml_value(node: &Spanned<DeValue>, keys: &[&str], visit: &mut dyn FnMut(&Scalar)) {
    let mut visit_scalar =
        |value: &str| visit(&Scalar { keys: keys.to_vec(), value, range: node.span() });
    match node.get_ref() {
        DeValue::String(value) => visit_scalar(value),
        DeValue::Boolean(value) => visit_scalar(&value.to_string()),
        DeValue::Array(items) => items.iter().for_each(|item| visit_toml_value(item, keys, visit)),
        DeValue::Table(table) => {
            for (key, value) in table {
                visit_toml_value(value, &[keys, &[key.get_ref()]].concat(), visit);
            }
        }
        _ => {}
    }
}
