use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::change::{BlobStore, Error, Operation, plan_changes};
use crate::markdown::anchors::Anchor;
use crate::markdown::resolver::find_anchor;
use crate::workspace::{Secrets, Workspace};

const SITE_MARKERS: [(&str, &str); 6] = [
    ("LICENSE", ""),
    (".obsidian/app.json", "{}"),
    ("mkdocs.yml", "docs_dir: .\n"),
    ("book.toml", "book.src = '.'\n"),
    ("_Sidebar.md", ""),
    ("docusaurus.config.js", ""),
];
const DIRECTORIES: [&str; 5] = ["", "sea/", "sea/deep/", "dry land/", "庭/"];
const STEMS: [&str; 8] =
    ["tide", "map", "index", "README", "low (1)", "Café", "it's v1.2", "a_b & c"];
const HEADINGS: [&str; 7] =
    ["Use", "use", "Set up", "Why: `a.b`?", "Étape 2", "**Bold** move", "Use 1"];
const NOTE_COUNT: usize = 6;

type Files = BTreeMap<String, String>;

fn generate_path(rng: &mut Rng) -> String {
    format!("{}{}.md", rng.choice(DIRECTORIES).unwrap(), rng.choice(STEMS).unwrap())
}

/// Writes a link to `target` in a random syntax and style, which need not be valid in the site.
fn generate_link(source: &str, target: &str, rng: &mut Rng) -> String {
    let relative =
        link_style::compute_relative_path(&parse_path(source).parent(), &parse_path(target));
    let name = parse_path(target).file_name().to_owned();
    let paths = [
        format!("./{relative}"),
        format!("../{relative}"),
        format!("/{target}"),
        relative,
        name,
        target.to_owned(),
    ];
    let path = rng
        .choice(paths)
        .unwrap()
        .replace(".md", rng.choice([".md", ".md", "", ".html", "/"]).unwrap());
    let fragments = [
        "", "", "#use", "#use-1", "#use_1", "#Use", "#Set up", "#set-up", "#why-ab", "#Top#Use",
        "#^b1",
    ];
    let destination = path + rng.choice(fragments).unwrap();
    let url = destination.replace(' ', "%20");
    match rng.usize(..6) {
        0 => format!("[x]({url})"),
        1 => format!("![x](<{destination}> \"title\")"),
        2 => format!("[[{destination}]]"),
        3 => format!("<a href=\"{url}\">x</a>"),
        4 => format!("[{}]: {url}", rng.u32(..)),
        _ => format!("{{{{#include {url}}}}}"),
    }
}

/// The last line of each note identifies it.
fn generate_files(rng: &mut Rng) -> Files {
    let paths: Vec<String> = (0..NOTE_COUNT).map(|_| generate_path(rng)).collect();
    let (marker, config) = rng.choice(SITE_MARKERS).unwrap();
    let nav = if marker == "mkdocs.yml" {
        format!("nav:\n- {}\n- \"{}\"\n", paths[0], paths[1])
    } else {
        String::new()
    };
    let canvas = serde_json::json!({"nodes": [{"file": paths[0], "subpath": "#Use"}]});
    let mut files = Files::from([
        (marker.to_owned(), format!("{config}{nav}")),
        ("a.canvas".to_owned(), canvas.to_string()),
    ]);
    for (index, path) in paths.iter().enumerate() {
        let mut blocks = vec!["# Top".to_owned(), "Block ^b1".to_owned()];
        blocks.extend((0..3).map(|_| format!("## {}", rng.choice(HEADINGS).unwrap())));
        blocks.extend((0..12).map(|_| generate_link(path, &paths[rng.usize(..NOTE_COUNT)], rng)));
        files.insert(path.clone(), format!("{}\n\nNote {index}", blocks.join("\n\n")));
    }
    files
}

/// Returns moves and renames, each of which names a note at its path after the preceding ones.
fn generate_operations(files: &Files, rng: &mut Rng) -> Vec<Operation> {
    let mut paths: Vec<String> = files
        .iter()
        .filter(|(_, text)| text.contains("Note"))
        .map(|(path, _)| path.clone())
        .collect();
    let mut operations = Vec::new();
    for _ in 0..rng.usize(1..5) {
        let index = rng.usize(..paths.len());
        let path = paths[index].clone();
        let to = generate_path(rng);
        if rng.bool() && !paths.contains(&to) {
            paths[index].clone_from(&to);
            operations.push(Operation::Move { path, to });
        } else if rng.u8(..4) == 0 && path.starts_with("sea/") {
            paths.iter_mut().for_each(|path| *path = path.replacen("sea/", "bay/old/", 1));
            operations.push(Operation::Move { path: "sea".into(), to: "bay/old".into() });
        } else {
            let [old, new] = [(); 2].map(|()| rng.choice(HEADINGS).unwrap().to_owned());
            operations.push(Operation::RenameHeading { path, old, new });
        }
    }
    operations
}

/// Plans `operations` in a real workspace, without those that are rejected, and returns the result.
fn apply_operations(files: &Files, operations: &mut Vec<Operation>) -> Files {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join("workspace").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let workspace = Workspace::open(&root.path().join("workspace")).unwrap();
    let store = BlobStore::new(root.path().join("store"));
    let changes = loop {
        match plan_changes(&workspace, &store, &Secrets::default(), operations, &|_| None) {
            Ok(plan) => break plan.changes,
            Err(Error::NoChanges) => break Vec::new(),
            Err(Error::Rejected { operation_number, .. }) => {
                operations.remove(operation_number - 1);
            }
            Err(error) => panic!("{error}"),
        }
    };
    let mut files = files.clone();
    files.retain(|path, _| changes.iter().all(|change| change.old_path().as_str() != path));
    for change in changes.iter().filter(|change| change.after.is_some()) {
        let bytes = store.load_version(&change.path, change.after).unwrap();
        files.insert(change.path.to_string(), String::from_utf8(bytes).unwrap());
    }
    files
}

/// Maps the file and index of each reference that resolves to its target's note and heading index.
fn list_targets(files: &Files) -> BTreeMap<(&str, usize), (&str, Option<usize>)> {
    let resolver = create_resolver(&Vec::from_iter(files));
    let get_id = |path: &RelPath| {
        let (path, text) = files.get_key_value(path.as_str())?;
        Some(text.lines().last().filter(|line| line.starts_with("Note")).unwrap_or(path))
    };
    let mut targets = BTreeMap::new();
    for path in files.keys().map(|path| parse_path(path)) {
        let document = resolver.load_document(&path).unwrap();
        let source = resolver.create_source(&path, &document);
        for (index, reference) in document.references.iter().enumerate() {
            let Resolution::Found(target) = resolver.resolve_reference(&source, reference) else {
                continue;
            };
            let Some(target_id) = get_id(&target) else { continue };
            let heading_index =
                match find_anchor(&source, reference, &resolver.load_document(&target).unwrap()) {
                    Some(Anchor::Slug(index)) => Some(index),
                    Some(Anchor::Names(indexes)) => indexes.last().copied(),
                    Some(Anchor::Other) | None => None,
                };
            targets.insert((get_id(&path).unwrap(), index), (target_id, heading_index));
        }
    }
    targets
}

#[test]
fn every_reference_keeps_its_target_after_any_moves_and_heading_renames() {
    const CASE_COUNT: u64 = 72;
    let mut reference_count = 0;
    let mut operation_count = 0;
    for seed in 0..CASE_COUNT {
        let rng = &mut Rng::with_seed(seed);
        let old_files = generate_files(rng);
        let mut operations = generate_operations(&old_files, rng);
        let new_files = apply_operations(&old_files, &mut operations);
        operation_count += operations.len() as u64;
        let new_targets = list_targets(&new_files);
        for (reference, target) in list_targets(&old_files) {
            assert_eq!(
                new_targets.get(&reference),
                Some(&target),
                "seed {seed}, {reference:?}\n{operations:?}\n{old_files:#?}\n{new_files:#?}"
            );
            reference_count += 1;
        }
    }
    assert!(operation_count > CASE_COUNT, "only {operation_count} operations were accepted");
    assert!(reference_count > 5 * CASE_COUNT, "only {reference_count} references resolved");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), cases: 2000, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_mix_of_syntax_gives_edits_that_fit_the_text(tokens in prop::collection::vec(
        prop::sample::select(vec![
            "[", "]", "(", ")", "[[", "]]", "](", "]: ", "a.md", "é", "\\", "\n", "\r\n", "\n\n", " ",
            "\t", "# ", "- [ ] ", "> ", "```", "`", "$$", "|", "|-|-|", "<", ">", "!", "---", "#", "%%", "^a", "{", "}", "<a href=", "!!! a",

        ]), 0..40,
    ), is_site: bool) {
        let text = tokens.concat();
        let moves = MoveSet::new(&[(parse_path("a.md"), parse_path("b/c.md"))], &[]);
        let config = ("mkdocs.yml", if is_site { "docs_dir: ." } else { "" });
        let before = create_resolver(&[("a.md", ""), config]);
        let after = create_resolver(&[("b/c.md", ""), config]);
        let rewriter = Rewriter { before: &before, after: &after, moves: &moves };
        let rewrite = rewriter.rewrite_references(&text, &parse_path("n.md"), &parse_path("d/n.md"));
        let mut end = 0;
        for (range, _) in rewrite.edits {
            prop_assert!(range.start >= end && text.get(range.clone()).is_some());
            end = range.end;
        }
        if let Ok(output) = upsert_card(&text, "é", "a.md", true) {
            prop_assert!(output.len() >= text.len() - 1);
        }
    }
}
