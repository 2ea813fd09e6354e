//! Scans a note, rewrites its links after a move, and moves one of its kanban cards.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use surety::internals::markdown::{
    Board, FileTree, MoveSet, Resolution, Resolver, Rewriter, upsert_card,
};
use surety::internals::workspace::RelPath;
use surety_fuzz::{assert_linear_time, create_rng};

const CARDS: [&str; 3] = ["Sow", "Weed", "Mulch"];
const LISTS: [&str; 2] = ["Doing", "Done"];

/// The old and the new path of each file in the vault. Only the first file does not move.
static PATHS: LazyLock<[(RelPath, RelPath); 4]> = LazyLock::new(|| {
    [
        ("index.md", "index.md"),
        ("beds/note.md", "old/beds 2/note.md"),
        ("beds/pea.md", "old/beds 2/pea.md"),
        ("kale.md", "greens/chard (red).md"),
    ]
    .map(|(old, new)| (RelPath::new(old).unwrap(), RelPath::new(new).unwrap()))
});
static BEFORE: LazyLock<Resolver<Vault>> =
    LazyLock::new(|| Resolver::new(Vault(PATHS.clone().map(|(old, _)| old))));
static AFTER: LazyLock<Resolver<Vault>> =
    LazyLock::new(|| Resolver::new(Vault(PATHS.clone().map(|(_, new)| new))));
static MOVES: LazyLock<MoveSet> =
    LazyLock::new(|| MoveSet::new(&PATHS[1..], &PATHS.clone().map(|(old, _)| old)));

/// An Obsidian vault of empty notes.
struct Vault([RelPath; 4]);

impl FileTree for Vault {
    fn exists(&self, path: &RelPath) -> bool {
        path.as_str() == ".obsidian" || self.0.contains(path)
    }

    fn exists_outside(&self, _path: &str) -> bool {
        false
    }

    fn read_text(&self, path: &RelPath) -> Option<String> {
        self.0.contains(path).then(String::new)
    }

    fn list_files(&self) -> &[RelPath] {
        &self.0
    }
}

fuzz_target!(|text: &str| {
    let mut rng = create_rng(text);
    let (old_path, new_path) = &PATHS[rng.usize(..2)];
    let card = rng.choice(CARDS).unwrap();
    let list = rng.choice(LISTS).unwrap();
    let is_done = rng.bool();
    assert_linear_time(text, |text| {
        (rewrite_note(text, old_path, new_path), upsert_card(text, card, list, is_done))
    });

    let document = BEFORE.scan_text(old_path, text);
    let diagnostics = [BEFORE.check_references(old_path, &document), document.diagnostics].concat();
    assert!(diagnostics.iter().all(|diagnostic| text.is_char_boundary(diagnostic.offset)));
    assert_links_resolve_after_move(text, old_path, new_path);
    assert_only_card_moves(text, card, list, is_done);
});

fn rewrite_note(text: &str, old_path: &RelPath, new_path: &RelPath) -> String {
    let rewriter = Rewriter { before: &BEFORE, after: &AFTER, moves: &MOVES };
    let edits = rewriter.rewrite_references(text, old_path, new_path).edits;
    let mut rewritten = text.to_owned();
    edits.into_iter().rev().for_each(|(range, new)| rewritten.replace_range(range, &new));
    rewritten
}

fn assert_links_resolve_after_move(text: &str, old_path: &RelPath, new_path: &RelPath) {
    let rewritten = rewrite_note(text, old_path, new_path);
    let mut new_targets = list_targets(&rewritten, new_path, &AFTER).into_iter();
    for old_target in list_targets(text, old_path, &BEFORE) {
        let expected = MOVES.get_destination(&old_target);
        let is_linked = new_targets.any(|target| target == *expected);
        assert!(is_linked, "the link to {expected} is broken in {rewritten:?}");
    }
}

fn list_targets(text: &str, path: &RelPath, resolver: &Resolver<Vault>) -> Vec<RelPath> {
    let document = resolver.scan_text(path, text);
    let source = resolver.create_source(path, &document);
    let references = document.references.iter();
    let targets =
        references.filter_map(|reference| match resolver.resolve_reference(&source, reference) {
            Resolution::Found(target) => Some(target),
            _ => None,
        });
    targets.collect()
}

fn assert_only_card_moves(text: &str, card: &str, list: &str, is_done: bool) {
    let Ok(updated) = upsert_card(text, card, list, is_done) else { return };
    let old_board = Board::parse(text);
    let new_board = Board::parse(&updated);
    assert_eq!(new_board.check_card(card, list, is_done), Ok(()), "{updated:?}");
    assert_eq!(upsert_card(&updated, card, list, is_done).as_ref(), Ok(&updated), "not idempotent");
    for other_card in CARDS.into_iter().filter(|&other_card| other_card != card) {
        for (list, is_done) in LISTS.into_iter().flat_map(|list| [(list, false), (list, true)]) {
            assert_eq!(
                old_board.check_card(other_card, list, is_done).is_ok(),
                new_board.check_card(other_card, list, is_done).is_ok(),
                "card {other_card} changed in {updated:?}"
            );
        }
    }
    assert_eq!(list_other_lines(text, card), list_other_lines(&updated, card));
}

/// Returns the sorted non-blank lines of `text` that do not contain `card`.
fn list_other_lines<'a>(text: &'a str, card: &str) -> Vec<&'a str> {
    let lines = text.lines().map(str::trim_end);
    let mut lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.contains(card)).collect();
    lines.sort_unstable();
    lines
}
