//! Property tests with random batches, user edits and undo orders. A failure reports its seed.

use fastrand::Rng;

use super::*;

/// `SURETY_SEEDS` overrides `default_count`, for a longer run.
fn get_seed_range(default_count: u64) -> std::ops::Range<u64> {
    0..std::env::var("SURETY_SEEDS").map_or(default_count, |count| count.parse().unwrap())
}

/// A workspace in which every generated word is unique, so that a lost or duplicated one is
/// detectable.
struct Simulation {
    fixture: Fixture,
    rng: Rng,
    word_count: usize,
    user_words: Vec<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let fixture = Fixture::with_files::<&str>(&[]);
        let rng = Rng::with_seed(seed);
        let mut simulation = Self { fixture, rng, word_count: 0, user_words: vec![] };
        for path in ["a", "b", "d/c"] {
            let ending = ["\n", "\r\n"][simulation.rng.usize(..2)];
            let text = (0..5).map(|_| simulation.generate_line()).collect::<Vec<_>>().join(ending);
            simulation
                .fixture
                .write_file(path, text + &ending[..ending.len() * simulation.rng.usize(..2)]);
        }
        simulation
    }

    fn generate_word(&mut self, prefix: &str) -> String {
        self.word_count += 1;
        format!("{prefix}{}é", self.word_count)
    }

    fn generate_line(&mut self) -> String {
        (0..self.rng.usize(1..5)).map(|_| self.generate_word("w")).collect::<Vec<_>>().join(" ")
    }

    fn read_files(&self) -> Vec<(String, String)> {
        let files = self
            .fixture
            .read_tree()
            .into_iter()
            .filter_map(|(path, content)| Some((path, content?.bytes)));
        files.map(|(path, bytes)| (path.to_string(), String::from_utf8(bytes).unwrap())).collect()
    }

    /// Returns a random file's path and text, and one of its words that is not a user edit.
    fn choose_word(&mut self) -> Option<(String, String, String)> {
        let (path, text) = self.rng.choice(self.read_files())?;
        let words: Vec<&str> =
            text.split_whitespace().filter(|word| word.starts_with('w')).collect();
        let word = self.rng.choice(words)?.to_owned();
        Some((path, text, word))
    }

    fn generate_operation(&mut self) -> Option<Operation> {
        let (path, text, word) = self.choose_word()?;
        let line = text.split_inclusive('\n').find(|line| line.contains(&word))?;
        let new_path =
            format!("{}{}", ["", "d/", "e/f/"][self.rng.usize(..3)], self.generate_word("file"));
        Some(match self.rng.usize(..10) {
            0 => build_write(
                &new_path,
                &format!("{}\n{}\n", self.generate_line(), self.generate_line()),
            ),
            1 if !text.contains("user") => build_delete(&path),
            2 | 3 => build_move(&path, &new_path),
            4 if !line.contains("user") => build_edit(&path, line, ""),
            5 => build_edit(&path, line, &format!("{}\n{line}", self.generate_line())),
            6 => build_edit(&path, &word, &format!("{word} {}", self.generate_word("w"))),
            _ => build_edit(&path, &word, &self.generate_word("w")),
        })
    }

    fn apply_random_batch(&mut self) {
        let operations: Vec<_> =
            (0..self.rng.usize(1..4)).flat_map(|_| self.generate_operation()).collect();
        if let Ok(plan) = self.fixture.plan_operations(&operations) {
            self.fixture.commit_changes(&plan.changes).unwrap();
        }
    }

    fn apply_user_edit(&mut self) {
        let Some((path, _, word)) = self.choose_word() else { return };
        let user_word = self.generate_word("user");
        let new = match self.rng.usize(..4) {
            0 => user_word.clone(),
            1 => format!("{user_word} {word}"),
            2 => format!("{word} {user_word}"),
            _ => format!("{word}\n{user_word}"),
        };
        self.fixture.edit_externally(&path, &word, &new);
        self.user_words.push(user_word);
    }

    /// Returns whether `batch` was inverted. Asserts that a failure is a conflict and writes nothing.
    fn try_invert_batch(&self, batch: usize) -> bool {
        let before = self.fixture.read_tree();
        let error = self.fixture.invert_batch(batch).err();
        assert!(
            error
                .as_ref()
                .is_none_or(|error| is_conflict(error) && self.fixture.read_tree() == before)
        );
        error.is_none()
    }
}

#[test]
fn undo_and_redo_preserve_user_edits() {
    let mut inversion_count = 0;
    for seed in get_seed_range(25) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..20 {
            match simulation.rng.usize(..3) {
                0 => simulation.apply_user_edit(),
                1 if simulation.fixture.count_batches() > 0 => {
                    let batch = simulation.rng.usize(1..=simulation.fixture.count_batches());
                    inversion_count += usize::from(simulation.try_invert_batch(batch));
                }
                _ => simulation.apply_random_batch(),
            }
            let files = simulation.read_files();
            let words: Vec<_> =
                files.iter().flat_map(|(_, text)| text.split_whitespace()).collect();
            for user_word in &simulation.user_words {
                assert_eq!(
                    words.iter().filter(|word| *word == user_word).count(),
                    1,
                    "seed {seed}"
                );
            }
        }
    }
    assert!(inversion_count > 50, "{inversion_count}");
}

#[test]
fn undoing_all_batches_in_any_order_restores_original_bytes() {
    let mut out_of_order_count = 0;
    // Seed 853 restores two deleted lines on both sides of a line that was added and deleted.
    for seed in [853].into_iter().chain(get_seed_range(25)) {
        let mut simulation = Simulation::new(seed);
        let original = simulation.read_files();
        (0..6).for_each(|_| simulation.apply_random_batch());
        let mut applied_batches: Vec<usize> = (1..=simulation.fixture.count_batches()).collect();
        while !applied_batches.is_empty() {
            simulation.rng.shuffle(&mut applied_batches);
            let index =
                applied_batches.iter().position(|&batch| simulation.try_invert_batch(batch));
            let undone = applied_batches
                .remove(index.unwrap_or_else(|| panic!("seed {seed}: all conflict")));
            out_of_order_count += usize::from(applied_batches.iter().any(|&batch| batch > undone));
        }
        assert_eq!(simulation.read_files(), original, "seed {seed}");
        assert_eq!(simulation.fixture.compose_history(), [], "seed {seed}");
    }
    assert!(out_of_order_count > 25, "{out_of_order_count}");
}

#[test]
fn arbitrary_bytes_merge_symmetrically_and_diff_on_character_boundaries() {
    let fragments: [&[u8]; 10] =
        [b"a", b"b c", b" ", b"\n", b"\n", b"\r\n", b"\r", b"\xe9", "庭".as_bytes(), b"\xff\xfe"];
    let fixture = Fixture::with_files::<&str>(&[]);
    for seed in get_seed_range(1500) {
        let mut rng = Rng::with_seed(seed);
        let mut generate_bytes =
            || (0..rng.usize(..12)).flat_map(|_| fragments[rng.usize(..10)]).copied().collect();
        let base: Vec<u8> = generate_bytes();
        let ours: Vec<u8> = generate_bytes();
        let theirs: Vec<u8> = generate_bytes();
        let differences = token_diff::diff_words(&base, &ours).into_iter();
        assert_eq!(
            text::replace_ranges(
                &base,
                differences.map(|difference| (difference.old, &ours[difference.new]))
            ),
            ours
        );
        assert_eq!(
            merge_accepting_identical(&base, &ours, &theirs).ok(),
            merge_accepting_identical(&base, &theirs, &ours).ok(),
            "seed {seed}"
        );
        if seed % 10 == 0 {
            let store_version =
                |bytes| Some(FileVersion::new_regular(fixture.store.put_blob(bytes).unwrap()));
            let change =
                FileChange::new(parse_path("f"), store_version(&base), store_version(&ours));
            let Diff::Text(hunks) = compute_diff(&fixture.store, &change).unwrap() else {
                continue;
            };
            let mut lines = hunks.iter().flat_map(|hunk| &hunk.lines);
            assert!(lines.all(|line| {
                line.highlights.iter().all(|range| line.text.get(range.clone()).is_some())
            }));
        }
    }
}

#[test]
fn undo_sequence_equals_undoing_each_batch_in_turn() {
    let mut success_count = 0;
    for seed in get_seed_range(25) {
        let [combined, separate] = [seed; 2].map(|seed| {
            let mut simulation = Simulation::new(seed);
            for _ in 0..10 {
                match simulation.rng.usize(..5) {
                    0 => simulation.apply_user_edit(),
                    _ => simulation.apply_random_batch(),
                }
            }
            simulation
        });
        let before = combined.fixture.read_tree();
        let mut batches = (1..=combined.fixture.count_batches()).rev();
        let is_undone = combined.fixture.invert_batches(batches.clone()).is_ok();
        assert_eq!(is_undone, batches.all(|batch| separate.try_invert_batch(batch)), "seed {seed}");
        let expected = if is_undone { separate.fixture.read_tree() } else { before };
        assert_eq!(combined.fixture.read_tree(), expected, "seed {seed}");
        success_count += usize::from(is_undone);
    }
    assert!(success_count > 5, "{success_count}");
}
