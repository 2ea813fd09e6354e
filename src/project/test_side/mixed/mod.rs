//! Combines the source side of one revision of a mixed file with the test side of another.

mod build_files;
mod manifests;
mod rust;
mod sections;

pub(super) use manifests::add_workspace_dependencies;

use super::doctests::combine_doctests;
use crate::project::code::{Code, Language};
use crate::project::file_role::MixedFormat;
use crate::project::names::has_test_word;

const BYTE_ORDER_MARK: char = '\u{feff}';

impl MixedFormat {
    /// Whether a file of this format is valid and useful without a source side.
    pub(crate) fn can_hold_only_tests(self) -> bool {
        matches!(self, Self::Toml(_) | Self::PackageJson | Self::Ini | Self::Makefile)
    }
}

/// Returns `source` with the test side of `tests`, which is `source` itself if their test sides are
/// equal. An empty string stands for an absent file. Returns `None` if either cannot be split.
pub(super) fn combine_sides(format: MixedFormat, source: &str, tests: &str) -> Option<String> {
    let texts = [source, tests].map(|text| text.trim_start_matches(BYTE_ORDER_MARK));
    let byte_order_mark = &source[..source.len() - texts[0].len()];
    let combined = match format {
        MixedFormat::Rust => {
            combine_doctests(Language::Rust, &rust::combine_items(texts)?, texts[1])
        }
        MixedFormat::Python => combine_doctests(Language::Python, texts[0], texts[1]),
        MixedFormat::CargoManifest => manifests::combine_cargo_manifests(texts),
        MixedFormat::Toml(test_keys) => manifests::combine_toml(texts, test_keys),
        MixedFormat::PackageJson => manifests::combine_package_manifests(texts),
        MixedFormat::Ini => build_files::combine_ini(texts),
        MixedFormat::Makefile => build_files::combine_makefiles(texts),
        // A new or deleted build file is a whole module of the project.
        MixedFormat::Xml | MixedFormat::Gradle if tests.is_empty() => Some(texts[0].to_owned()),
        MixedFormat::Xml => build_files::combine_xml(texts),
        MixedFormat::Gradle => build_files::combine_gradle_scripts(texts),
        MixedFormat::ViteConfiguration | MixedFormat::BuildScript => None,
    };
    Some([byte_order_mark, &combined?].concat())
}

/// Returns the text that may be on the test side of a file that [`combine_sides`] cannot split.
pub(super) fn find_test_text(format: MixedFormat, text: &str) -> String {
    let find_suffix = |markers: &[&str]| {
        let start = markers.iter().filter_map(|marker| text.find(marker)).min();
        text[start.unwrap_or(text.len())..].to_owned()
    };
    match format {
        MixedFormat::Rust => find_suffix(&["#[cfg(test)]", "#[cfg(all(test", "#[test]", "::test]"]),
        MixedFormat::Python => find_suffix(&[">>>"]),
        MixedFormat::ViteConfiguration => find_vitest_options(text).unwrap_or(text).to_owned(),
        MixedFormat::BuildScript => {
            text.split("\n\n").filter(|paragraph| has_test_word(paragraph)).collect()
        }
        _ => text.to_owned(),
    }
}

/// Returns the `test: {…}` property of a Vite configuration, or `None` if it has another form.
fn find_vitest_options(text: &str) -> Option<&str> {
    let code = Code::parse(Language::JavaScript, text)?;
    match Vec::from_iter((0..code.tokens.len()).filter(|&index| code.get_text(index) == "test"))[..]
    {
        [] => Some(""),
        [key] if code.matches_at(key + 1, &[":", "{"]) => {
            Some(code.get_source(key..code.skip_group(key + 2)))
        }
        _ => None,
    }
}
