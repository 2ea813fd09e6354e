//! Finds source changes that can take unchanged tests out of the suite.

use std::collections::HashSet;

use super::changes::decode_content;
use super::file_sides::FileSides;
use crate::project::ProjectFiles;
use crate::project::code::{Code, Language, Node, NodeKind};
use crate::project::file_role::MixedFormat;
use crate::project::files::Directory;

/// Files that only list the members of a workspace.
const MEMBER_LIST_EXTENSIONS: &[&str] = &["work", "sln", "slnx"];

/// Whether the source side of `file` changes which modules or packages a runner finds.
pub(super) fn can_drop_tests(file: &FileSides, baseline: &dyn ProjectFiles) -> bool {
    let path = file.change.old_path;
    let contents = [file.change.before, file.with_baseline_tests.1.as_deref()];
    let [Some(before), Some(after)] = contents.map(decode_content) else { return false };
    let changes_members = || {
        let directory = Directory::new(baseline, path.parent());
        list_path_words(before)
            .symmetric_difference(&list_path_words(after))
            .any(|word| directory.join(word).is_some_and(|member| !member.list_names().is_empty()))
    };
    match (MixedFormat::from_path(path), path.file_name()) {
        _ if file.role.is_test_side() => false,
        (_, "__init__.py") => file.change.after.is_none(),
        // A nested module is not a part of `./...`.
        (_, "go.mod") => file.change.before.is_none(),
        (_, "pnpm-workspace.yaml") => changes_members(),
        // The modules of a deleted file go with its own declaration.
        (Some(MixedFormat::Rust), _) if file.change.after.is_none() => false,
        (Some(MixedFormat::Rust), _) => removes_rust_module(before, after).unwrap_or_default(),
        (Some(MixedFormat::CargoManifest), _) => {
            changes_members() || find_default_features(before) != find_default_features(after)
        }
        (Some(_), _) => file.change.before.is_some() && changes_members(),
        (None, _) => path.has_extension(MEMBER_LIST_EXTENSIONS) && changes_members(),
    }
}

/// Lists the words of a build file that may be the relative path of a directory.
fn list_path_words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c))
        .filter(|word| word.contains(char::is_alphanumeric))
        .collect()
}

fn find_default_features(manifest: &str) -> Option<toml::Value> {
    manifest.parse::<toml::Table>().ok()?.get("features")?.get("default").cloned()
}

/// Whether `after` lacks a module of `before`, or compiles one under another condition.
fn removes_rust_module(before: &str, after: &str) -> Option<bool> {
    let [old_modules, old_conditions] = hash_rust_modules(before)?;
    let [new_modules, new_conditions] = hash_rust_modules(after)?;
    let has_new_condition = !before.is_empty() && !new_conditions.is_subset(&old_conditions);
    Some(has_new_condition || !old_modules.is_subset(&new_modules))
}

/// Returns the hashes of the module declarations, and of the file's own `#![cfg(…)]` attributes.
fn hash_rust_modules(text: &str) -> Option<[HashSet<(&str, u64)>; 2]> {
    let code = Code::parse(Language::Rust, text)?;
    let nodes = code.build_outline()?;
    let hash_condition = |tokens: std::ops::Range<usize>| {
        let is_conditional = code.contains_any(tokens.clone(), &["cfg", "path"]);
        is_conditional.then(|| code.hash_tokens(tokens))
    };
    let is_module = |node: &&Node| code.get_text(node.keyword_index) == "mod";
    let modules = nodes
        .iter()
        .filter(is_module)
        .map(|node| (node.name, hash_condition(node.get_attributes()).unwrap_or_default()));
    let conditions = nodes
        .iter()
        .filter(|node| node.kind == NodeKind::Preamble)
        .filter_map(|node| Some((node.name, hash_condition(node.tokens.clone())?)));
    Some([modules.collect(), conditions.collect()])
}
