//! The size of the store, and captures on a full disk.

use super::tracker::wait_for_timestamp_tick;
use super::*;
use crate::fault_injection::injected::run_with_full_disk;

fn generate_random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
fn versions_of_a_large_blob_share_their_chunks() {
    let fixture = Fixture::with_files::<&str>(&[]);
    let original = generate_random_bytes(6 << 20);
    let mut edited = original.clone();
    edited.insert(1000, 0);
    let original_hash = fixture.store.put_blob(&original).unwrap();
    let edited_hash = fixture.store.put_blob(&edited).unwrap();
    assert!(fixture.measure_stored_bytes() < 7 << 20, "{}", fixture.measure_stored_bytes());

    let roots = GarbageRoots { blobs: [edited_hash].into(), ..GarbageRoots::default() };
    fixture.store.retain_reachable(&roots).unwrap();
    assert_eq!(fixture.measure_stored_bytes(), edited.len() as u64);
    assert!(fixture.store.get_blob(original_hash).is_err());

    let other_store = BlobStore::new(fixture.temporary_directory.path().join("other"));
    other_store.import_blobs(&fixture.store, &roots).unwrap();
    assert!(other_store.get_blob(edited_hash).unwrap() == edited);
}

#[test]
fn large_blob_in_format_1_is_read() {
    let fixture = Fixture::with_files::<&str>(&[]);
    let bytes = generate_random_bytes(3 << 20);
    let hash = Hash::from_content(&bytes);
    fixture.store.put_blob(b"").unwrap();
    fs::write(fixture.store.get_blob_path(hash), &bytes).unwrap();
    assert!(fixture.store.get_blob(hash).unwrap() == bytes);
}

#[test]
fn capture_that_fails_on_a_full_disk_can_be_retried() {
    for (later_script, includes_user_edits) in [(":", false), ("echo mine > c", true)] {
        let fixture = Fixture::with_files(&[("a", "one")]);
        let mut tracker = fixture.create_tracker();
        let snapshot = tracker.open_window().unwrap();
        fixture.run_shell("rm a; echo two > b");
        let error = run_with_full_disk(1..usize::MAX, || tracker.diff_since(snapshot)).unwrap_err();
        assert!(error.is_transient(), "{error}");
        wait_for_timestamp_tick();
        fixture.run_shell(later_script);
        let diff = fixture.create_tracker().diff_since(snapshot).unwrap();
        assert_eq!(diff.after_crash, includes_user_edits);
        fixture.undo_diff(diff).unwrap();
        assert_eq!(fixture.read_text("a"), "one");
    }
}
