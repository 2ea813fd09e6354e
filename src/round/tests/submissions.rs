//! Validation of submissions, which reports all errors at once.

use super::*;
use crate::change::{FileChange, FileVersion};

#[test]
fn fact_source_must_be_citable() {
    let (project, round, _) = create_project_fixture();
    let validate = |source: &str| {
        let analysis: SubmittedAnalysis =
            parse_json(json!({"facts": [{"text": "So it is", "source": source}]}));
        with_sources(|sources| analysis.validate(&round, &project, sources))
    };
    for source in ["request", "req-1", "WORK-1", "read.rs", "./read.rs:9", "read.rs:2-4"] {
        assert_errors(validate(source), &[]);
    }
    for source in ["", "unread.rs", "unread.rs:1", "REQ-2", "person", "../read.rs", "read.rs:x"] {
        assert_errors(validate(source), &["you have not read"]);
    }
    assert_errors(validate("read.rs:10"), &["has no line 10"]);
}

#[test]
fn draft_edits_are_atomic() {
    let (project, ..) = create_project_fixture();
    let mut round = create_drafting_round(&project, "002-bbbb", &[]);
    let invalid_edits = vec![
        build_add_edit("feature", "valid", ""),
        build_add_edit("acceptance", "wrong-parent", "valid"),
        build_add_edit("requirement", "valid", "FEAT-1"),
        build_add_edit("work", "w", ""),
        json!({"op": "update", "id": "ACC-9", "text": "New"}),
        json!({"op": "add", "kind": "domain"}),
    ];
    let expected =
        ["must be a requirement", "already names", "`kind`", "ACC-9", "`text` is missing"];
    assert_errors(apply_edits(&mut round, &project, invalid_edits), &expected);

    apply_edits(&mut round, &project, build_feature_edits("new")).unwrap();
    let changes = round.draft.list_changes(&project.requirements.objects);
    assert_eq!(
        id::format_ids(changes.iter().map(|change| &change.node().id)),
        "FEAT-2, REQ-2, ACC-2"
    );
}

#[test]
fn retired_id_is_not_reallocated() {
    let (mut project, ..) = create_project_fixture();
    let mut round = create_drafting_round(&project, "002-bbbb", &["FEAT-1".into()]);
    let retire = |id: &str| vec![json!({"op": "retire", "id": id})];
    apply_edits(
        &mut round,
        &project,
        [retire("FEAT-1"), build_feature_edits("temporary"), retire("temporary-f")].concat(),
    )
    .unwrap();
    commit_specification(&mut round, &mut project).unwrap();
    assert_eq!(project.requirements.objects.nodes().len(), 0);

    let mut round = create_drafting_round(&project, "003-cccc", &[]);
    apply_edits(&mut round, &project, build_feature_edits("next")).unwrap();
    assert_eq!(round.draft.resolve_id("next-a"), "ACC-3".parse().ok());
}

#[test]
fn existing_feature_can_be_moved_under_new_domain() {
    let (mut project, ..) = create_project_fixture();
    let mut round = create_drafting_round(&project, "002-bbbb", &["FEAT-1".into()]);
    let reparent = json!({"op": "update", "id": "FEAT-1", "parent": "top"});
    apply_edits(&mut round, &project, vec![build_add_edit("domain", "top", ""), reparent]).unwrap();
    commit_specification(&mut round, &mut project).unwrap();
    let outline = project.requirements.objects.list_in_preorder();
    let outline: Vec<_> =
        outline.iter().map(|(depth, node)| format!("{depth}{}", node.id)).collect();
    assert_eq!(outline, ["0DOM-1", "1FEAT-1", "2REQ-1", "3ACC-1"]);
}

#[test]
fn specification_validation_covers_references_structure_coverage_and_scope() {
    let (project, ..) = create_project_fixture();
    let mut round = create_drafting_round(&project, "002-bbbb", &[]);
    let edits = vec![
        build_add_edit("feature", "bare", ""),
        build_add_edit("requirement", "untestable", "FEAT-1"),
        json!({"op": "update", "id": "ACC-1", "text": "Reworded"}),
    ];
    apply_edits(&mut round, &project, edits).unwrap();
    let work = json!([{"text": "No target"}, {"text": "Unknown target", "acceptance": ["ACC-7"]}]);
    let submitted: SubmittedSpecification = parse_json(json!({"summary": " ", "work": work}));
    assert_errors(
        submitted.validate(&round, &project),
        &[
            "`summary` is empty",
            "work item 1 has no target",
            "`ACC-7` is no acceptance",
            "FEAT-2 has no requirement",
            "REQ-2 has no acceptance",
            "ACC-1 is new or changed",
            "ACC-1 changes, but the analysis does not name it",
        ],
    );
}

fn build_item(name: &str, after: &[&str]) -> Value {
    json!({"ref": name, "text": name, "work": ["WORK-1"], "paths": ["read.rs"], "after": after})
}

fn submit_design(round: &Round, items: Value, overrides: Value) -> Result<Event, ValidationErrors> {
    let mut design = json!({"summary": "S", "items": items, "verifications": [{
        "text": "Look", "targets": ["ACC-1", "CRIT-1"], "responsibility": "both", "procedure": "Look",
    }]});
    design.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    with_sources(|sources| {
        parse_json::<SubmittedDesign>(design).validate(round, &Project::default(), sources, &Ok)
    })
}

#[test]
fn design_validation_covers_objects_order_and_coverage() {
    let (_, round, _) = create_project_fixture();
    let modify = |path| json!({"path": path, "change": "modify"});
    let invalid_item =
        json!({"ref": "c", "text": "C", "work": ["WORK-2"], "paths": [".git/x"], "after": ["z"]});
    let overrides = json!({
        "objects": [modify("read.rs"), modify("unread.rs"), modify("missing.rs"), modify("../out.rs")],
        "verifications": [{"text": "Neither", "targets": ["ACC-1"], "responsibility": "both"}],
    });
    assert_errors(
        submit_design(
            &round,
            json!([build_item("a", &["b"]), build_item("b", &["a"]), invalid_item]),
            overrides,
        ),
        &[
            "unread.rs is to be modified",
            "missing.rs does not exist",
            "outside the workspace",
            "a round cannot change",
            "comes after `z`",
            "cannot name `WORK-2`",
            "cycle",
            "give a `check`",
            "CRIT-1 has no verification",
        ],
    );
    assert_errors(submit_design(&round, json!([]), json!({})), &["WORK-1 has no item"]);
}

#[test]
fn design_items_are_sorted_topologically() {
    let (_, mut round, _) = create_project_fixture();
    let build_dependent_item =
        |number: usize| build_item(&number.to_string(), &[&(number + 1).to_string()]);
    let items = (1..30).map(build_dependent_item).chain([build_item("30", &[])]).collect();
    round.apply_event(&submit_design(&round, items, json!({})).unwrap());
    let order = round.design.items.iter().map(|item| item.name.parse::<usize>().unwrap());
    assert!(order.eq((1..=30).rev()));
}

#[test]
fn every_item_requires_a_status_that_matches_the_changes() {
    let (_, mut round, _) = create_project_fixture();
    let build_item_at =
        |name, path| json!({"ref": name, "text": "T", "work": ["WORK-1"], "paths": [path]});
    let items = json!([
        build_item_at("a", "src"),
        build_item_at("b", "read.rs"),
        build_item_at("c", "unread.rs")
    ]);
    round.apply_event(&submit_design(&round, items, json!({})).unwrap());
    let added = Some(FileVersion::new_regular(Hash::from_content("new")));
    let changes = [FileChange::new(RelPath::new("src/new.rs").unwrap(), None, added)];
    let validate = |statuses: &[&str]| {
        let build_report =
            |(number, status)| json!({"id": format!("ITEM-{number}"), "status": status});
        let submitted: SubmittedImplementation =
            parse_json(json!({"items": Vec::from_iter((1..).zip(statuses).map(build_report))}));
        let candidate = Hash::from_content("candidate");
        let cursor = ConversationCursor::default();
        with_sources(|sources| submitted.validate(&round, &changes, sources, candidate, cursor))
    };
    assert_errors(validate(&["implemented", "reused"]), &["ITEM-3 has no status"]);
    assert_errors(
        validate(&["incomplete", "implemented", "reused"]),
        &["must say what is left", "ITEM-2 is not implemented", "ITEM-3 is not shown to be reused"],
    );
}

#[test]
fn scope_allows_only_matching_paths_and_their_lockfiles() {
    let cases = [
        ("main.rs", "main.rs", true),
        ("main.rs", "vendor/main.rs", false),
        ("src", "src/deep/a.rs", true),
        ("src", "srcs/a.rs", false),
        ("src/*.rs", "src/deep/a.rs", false),
        ("src/**", "src/deep/a.rs", true),
        ("pages/[id].tsx", "pages/[id].tsx", true),
        ("web/package.json", "web/package-lock.json", true),
        ("web/package.json", "api/package-lock.json", false),
        ("odd[.txt", "odd[.txt", true),
        (".", "src/a.rs", true),
        ("Cargo.toml", "Cargo.lock", true),
        ("crates/core/Cargo.toml", "Cargo.lock", true),
        ("Cargo.lock", "Cargo.toml", false),
    ];
    for (pattern, path, expected) in cases {
        let scope = Scope::new([&pattern.to_owned()]);
        assert_eq!(
            scope.is_allowed(&RelPath::new(path).unwrap()),
            expected,
            "{pattern} and {path}"
        );
    }
}
