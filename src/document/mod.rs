//! Format-independent diagnostics, file classification, the syntax rules of JSON, TOML and YAML,
//! and the values and citations in prose. No I/O.

pub(crate) mod citation;
mod data_format;
mod diagnostic;
mod file_type;
mod json;
mod page;
pub(crate) mod paragraph;
mod rule_settings;
pub(crate) mod searchable_text;
pub(crate) mod statement;
mod subject;
mod term;
#[cfg(test)]
mod tests;
pub(crate) mod unit;
pub(crate) mod value;
pub(crate) mod value_change;
pub(crate) mod yaml;

pub use data_format::DataFormat;
pub(crate) use diagnostic::{Diagnostic, Rule};
pub(crate) use file_type::{
    is_canvas, is_markdown, is_prose, is_source_code, list_cell_delimiters,
};
pub(crate) use rule_settings::RuleSettings;
