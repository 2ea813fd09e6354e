//! The members of a monorepo, and which of them a change affects.

use std::collections::{BTreeSet, HashMap};

use globset::Glob;

use crate::project::files::Directory;
use crate::workspace::RelPath;

/// How many levels of directories `**` matches.
const MAX_RECURSIVE_DEPTH: usize = 3;

pub(super) struct Member<'a> {
    pub directory: Directory<'a>,
    pub name: String,
    /// The names of the packages that it depends on.
    pub dependencies: Vec<String>,
}

/// Lists the directories below `root` that match one of the glob `patterns` and hold `manifest_name`.
pub(super) fn expand_patterns<'a>(
    root: &Directory<'a>,
    patterns: &[&str],
    manifest_name: &str,
) -> Vec<Directory<'a>> {
    let mut matches = Vec::new();
    for pattern in patterns {
        let mut directories = vec![root.clone()];
        for component in pattern.split('/') {
            if component == "**" {
                let mut level = directories.clone();
                for _ in 0..MAX_RECURSIVE_DEPTH {
                    level = expand_component(&level, "*");
                    directories.extend(level.iter().cloned());
                }
            } else {
                directories = expand_component(&directories, component);
            }
        }
        matches
            .extend(directories.into_iter().filter(|directory| directory.contains(manifest_name)));
    }
    matches.sort_by(|left, right| left.path.cmp(&right.path));
    matches.dedup_by(|left, right| left.path == right.path);
    matches
}

fn expand_component<'a>(directories: &[Directory<'a>], component: &str) -> Vec<Directory<'a>> {
    if !component.contains(['*', '?', '[', '{']) {
        return directories.iter().filter_map(|directory| directory.join(component)).collect();
    }
    let Ok(matcher) = Glob::new(component).map(|glob| glob.compile_matcher()) else {
        return Vec::new();
    };
    let expand = |directory: &Directory<'a>| {
        let names = directory.list_names().into_iter();
        let names = names.filter(|name| {
            name != "node_modules" && !name.starts_with('.') && matcher.is_match(name)
        });
        Vec::from_iter(names.filter_map(|name| directory.join(&name)))
    };
    directories.iter().flat_map(expand).collect()
}

/// Returns the `members` that hold one of `paths` or depend on one that does, and whether any of
/// `paths` is in no member.
pub(super) fn select_affected<'m, 'a>(
    members: &'m [Member<'a>],
    paths: &[&RelPath],
) -> (Vec<&'m Member<'a>>, bool) {
    let indices: HashMap<&RelPath, usize> =
        members.iter().map(|member| &member.directory.path).zip(0..).collect();
    let find_owner = |path: &&RelPath| {
        path.ancestors()
            .chain([RelPath::default()])
            .find_map(|ancestor| indices.get(&ancestor).copied())
    };
    let owners = BTreeSet::from_iter(paths.iter().map(find_owner));
    let mut dependents: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, member) in members.iter().enumerate() {
        member.dependencies.iter().for_each(|name| dependents.entry(name).or_default().push(index));
    }
    let mut pending = Vec::from_iter(owners.iter().flatten().copied());
    let mut affected = BTreeSet::new();
    while let Some(index) = pending.pop() {
        if affected.insert(index) {
            pending.extend(dependents.get(members[index].name.as_str()).into_iter().flatten());
        }
    }
    (affected.into_iter().map(|index| &members[index]).collect(), owners.contains(&None))
}
