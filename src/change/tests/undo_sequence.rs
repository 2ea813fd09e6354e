//! The undo of several batches in one transaction.

use super::*;

impl Fixture {
    /// Inverts `batches` in order, as one transaction.
    pub(super) fn invert_batches(&self, batches: impl IntoIterator<Item = usize>) -> Result<()> {
        let writer = self.lock_writer();
        let mut sequence = writer.start_undo_sequence(&self.history.borrow());
        batches.into_iter().try_for_each(|batch| sequence.add_batch(BatchId(batch)))?;
        let (inversion, writes) = sequence.into_plan()?;
        writer.commit_changes(&format!("t{}", self.history.borrow().len()), &inversion.changes)?;
        self.history.borrow_mut().extend(writes);
        Ok(())
    }

    /// Runs each of `scripts` as a batch, and asserts that undoing and then redoing all of them
    /// restores the files and the output of `inspection_script`.
    #[track_caller]
    pub(super) fn assert_sequence_round_trips(&self, scripts: &[&str], inspection_script: &str) {
        let inspect = || (self.run_shell(inspection_script), self.read_tree());
        let before = inspect();
        for script in scripts {
            self.record_diff(&self.diff_script(script));
        }
        let after = inspect();
        self.invert_batches((1..=scripts.len()).rev()).unwrap();
        assert_eq!(inspect(), before, "undo of {scripts:?}");
        self.invert_batches(1..=scripts.len()).unwrap();
        assert_eq!(inspect(), after, "redo of {scripts:?}");
    }
}

#[test]
fn user_edits_between_and_after_the_batches_are_kept() {
    let fixture = Fixture::with_files(&[("a", generate_rows(4))]);
    fixture.apply_operations(&[build_edit("a", "row 1", "first")]);
    fixture.edit_externally("a", "row 2", "between");
    fixture.apply_operations(&[build_edit("a", "first", "second")]);
    fixture.apply_operations(&[build_move("a", "d/b")]);
    fixture.edit_externally("d/b", "row 4", "after");
    fixture.invert_batches([3, 2, 1]).unwrap();
    assert_eq!(fixture.read_text("a"), "row 1.\nbetween.\nrow 3.\nafter.\n");
    assert_eq!(fixture.read_tree().len(), 1);

    fixture.invert_batch(1).unwrap();
    assert_eq!(fixture.read_text("a"), "first.\nbetween.\nrow 3.\nafter.\n");
}

#[test]
fn conflict_in_the_oldest_batch_changes_nothing() {
    for user_script in ["echo mine > a", "echo mine > moved"] {
        let fixture = Fixture::with_files(&[("a", "one\n"), ("b", "one\n"), ("moved", "one\n")]);
        fixture.apply_operations(&[build_edit("a", "one", "two"), build_move("moved", "c")]);
        fixture.apply_operations(&[build_edit("b", "one", "two")]);
        fixture.run_shell(user_script);
        let expected = fixture.read_tree();
        assert!(is_conflict(&fixture.invert_batches([2, 1]).unwrap_err()), "{user_script}");
        assert_eq!(fixture.read_tree(), expected);
    }
}

#[test]
fn batches_that_build_on_each_other_round_trip() {
    for scripts in [
        &["mkdir -p new/empty; echo x > new/f", "rm -r new"][..],
        &["rm -r d", "mkdir d; echo other > d/b", "chmod 700 d"],
        &["rm a; mkdir a; echo x > a/f", "echo y >> a/f"],
        &["rm -r d; echo x > d", "rm d; mkdir d"],
        &["mv a t", "mv d/b a", "mv t d/b"],
        &["chmod +x a", "echo more >> a", "ln -s a link", "rm a"],
    ] {
        let fixture = Fixture::with_files(&[("a", "one\n"), ("d/b", "two\n")]);
        fixture.assert_sequence_round_trips(scripts, "ls -lR | cut -c-10");
    }
}
