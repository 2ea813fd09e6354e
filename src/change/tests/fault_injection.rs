use super::*;
use crate::fault_injection::injected::run_with_full_disk;

/// Plans a batch with every kind of step. It has too few files to be processed in parallel, which
/// matters because fault injection is thread-local.
fn plan_mixed_batch() -> (Fixture, Vec<FileChange>) {
    let files = ["edited", "deleted", "moved", "both", "d/inner"];
    let fixture =
        Fixture::with_files(&files.map(|name| (name, format!("{name}\n{}", generate_rows(3)))));
    let operations = [
        build_edit("edited", "row 1", "bed 1"),
        build_delete("deleted"),
        build_move("moved", "moved/deeper"),
        build_edit("both", "row 1", "bed 1"),
        build_move("both", "new/directory/both"),
        build_move("d", "e"),
        build_write("d", "a file now"),
    ];
    let changes = fixture.plan_operations(&operations).unwrap().changes;
    (fixture, changes)
}

fn read_trees_before_and_after() -> (DirectoryTree, DirectoryTree) {
    let (fixture, changes) = plan_mixed_batch();
    let before = fixture.read_tree();
    fixture.commit_changes(&changes).unwrap();
    (before, fixture.read_tree())
}

/// Yields, for each write of a commit, a fixture in the state that a crash at that write leaves.
fn simulate_crashes() -> impl Iterator<Item = Fixture> {
    (0..).map_while(|write_index| {
        let (fixture, changes) = plan_mixed_batch();
        let _ = run_with_full_disk(write_index..usize::MAX, || {
            fixture.lock_writer().commit_changes("t", &changes)
        });
        let log_files = fixture.store.directory().join("transactions-1").read_dir().unwrap();
        let is_pending =
            log_files.flatten().any(|entry| entry.path().extension().unwrap() == "json");
        (write_index == 0 || is_pending).then_some(fixture)
    })
}

#[test]
fn full_disk_at_any_write_rolls_back_and_reports_the_error() {
    let (before, after) = read_trees_before_and_after();
    let mut failure_count = 0;
    for write_index in 0.. {
        let (fixture, changes) = plan_mixed_batch();
        let result = run_with_full_disk(write_index..write_index + 1, || {
            fixture.lock_writer().commit_changes("t", &changes)
        });
        let Err(error) = result else {
            assert!(fixture.lock_writer().is_committed("t"));
            assert_eq!(fixture.read_tree(), after);
            break;
        };
        assert!(error.to_string().contains("No space left"), "{error}");
        assert_eq!(fixture.read_tree(), before, "at write {write_index}");
        failure_count += 1;
    }
    assert!(failure_count > 15);
}

#[test]
fn commit_is_atomic_across_crashes_in_commit_and_recovery() {
    let (before, after) = read_trees_before_and_after();
    let mut commit_count = 0;
    let mut rollback_count = 0;
    for fixture in simulate_crashes() {
        let recover = || Writer::lock(&fixture.workspace, &fixture.store);
        (0..).find(|&write_index| run_with_full_disk(write_index..usize::MAX, recover).is_ok());
        let is_committed = fixture.lock_writer().is_committed("t");
        assert_eq!(&fixture.read_tree(), if is_committed { &after } else { &before });
        commit_count += usize::from(is_committed);
        rollback_count += usize::from(!is_committed);
    }
    assert!(rollback_count > 15, "{rollback_count}");
    assert!(commit_count > 2, "{commit_count}");
}

#[test]
fn recovery_preserves_edits_made_after_a_crash() {
    for fixture in simulate_crashes() {
        let mut user_lines = Vec::new();
        for (path, content) in fixture.read_tree() {
            if let Some(content) = content
                && !path.file_name().starts_with('.')
            {
                user_lines.push(format!("user edit in {path}\n"));
                fixture.write_file(
                    path.as_str(),
                    [&content.bytes, user_lines.last().unwrap().as_bytes()].concat(),
                );
            }
        }
        if !fixture.resolve_path("deleted").exists() {
            user_lines.push("recreated by the user\n".into());
            fixture.write_file("deleted", "recreated by the user\n");
        }
        let is_committed = fixture.lock_writer().is_committed("t");
        let all_bytes: Vec<u8> =
            fixture.read_tree().into_values().flatten().flat_map(|content| content.bytes).collect();
        let all_text = String::from_utf8(all_bytes).unwrap();
        assert!(user_lines.iter().all(|line| all_text.contains(line)), "{all_text}");
        assert_eq!(fixture.read_text("edited").contains("bed 1"), is_committed);
        assert_eq!(all_text.contains("deleted\nrow 1"), !is_committed);
    }
}

#[test]
fn external_change_before_commit_aborts_the_batch() {
    for (script, expected) in [
        ("chmod 444 edited", "read-only"),
        ("rm both", "deleted or moved"),
        ("echo user > new", "already exists"),
    ] {
        let (fixture, changes) = plan_mixed_batch();
        fixture.run_shell(script);
        let before = fixture.read_tree();
        let error = fixture.lock_writer().commit_changes("unmerged", &changes).unwrap_err();
        assert!(is_conflict(&error), "{error}");
        let error = fixture.commit_changes(&changes).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(fixture.read_tree(), before);
    }
}

#[test]
fn concurrent_writers_are_serialized() {
    let fixture = Fixture::with_files(&[("count", "")]);
    let Fixture { workspace, store, .. } = &fixture;
    let append_bytes = |thread_id: usize| {
        for iteration in 0..5 {
            let writer = Writer::lock(workspace, store).unwrap();
            let mut bytes = workspace.read_file(&parse_path("count")).unwrap().unwrap();
            bytes.push(b'|');
            let changes = plan_writes(workspace, store, &[(parse_path("count"), bytes)]).unwrap();
            writer.commit_changes(&format!("{thread_id}-{iteration}"), &changes).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for thread_id in 0..4 {
            scope.spawn(move || append_bytes(thread_id));
        }
    });
    assert_eq!(fixture.read_text("count").len(), 20);
}

#[test]
fn garbage_collection_retains_rollback_blobs() {
    let (before, after) = read_trees_before_and_after();
    for fixture in simulate_crashes() {
        fixture.store.retain_reachable(&GarbageRoots::default()).unwrap();
        let is_committed = fixture.lock_writer().is_committed("t");
        assert_eq!(&fixture.read_tree(), if is_committed { &after } else { &before });
    }
}

#[test]
fn missing_rollback_blob_is_reported_once() {
    let is_partly_installed = |fixture: &Fixture| fixture.read_text("edited").contains("bed 1");
    let fixture = simulate_crashes().find(is_partly_installed).unwrap();
    fs::remove_file(
        fixture.store.get_blob_path(Hash::from_content(format!("edited\n{}", generate_rows(3)))),
    )
    .unwrap();
    let error = Writer::lock(&fixture.workspace, &fixture.store).unwrap_err().to_string();
    assert!(error.ends_with("is missing: edited"), "{error}");
    assert!(!fixture.lock_writer().is_committed("t") && fixture.resolve_path("deleted").exists());
}

#[test]
fn try_lock_returns_none_until_the_holder_is_dropped() {
    let fixture = Fixture::with_files(&[("a", "")]);
    let try_lock = || Writer::try_lock(&fixture.workspace, &fixture.store).unwrap();
    let writer = try_lock().unwrap();
    assert!(try_lock().is_none());
    // Moving both to another thread also requires them to be `Send + 'static`.
    let tracker = Tracker::new(&fixture.workspace, &fixture.store);
    std::thread::spawn(move || drop((writer, tracker))).join().unwrap();
    assert!(try_lock().is_some());
}
