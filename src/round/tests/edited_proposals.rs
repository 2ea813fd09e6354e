//! Proposals that the user edits as text.

use super::*;

/// Replaces `from` with `to` in the editable text of `round`'s proposal, and applies the result.
fn edit_proposal(
    round: &mut Round,
    project: &Project,
    from: &str,
    to: &str,
) -> Result<(), ValidationErrors> {
    let text = format_editable_proposal(round);
    assert!(text.contains(from), "{text}");
    let events =
        validate_edited_proposal(&text.replace(from, to), round, project, &MockFiles, &Ok)?;
    events.iter().for_each(|event| round.apply_event(event));
    assert_eq!(round.next_step().1, RoundStep::Confirm);
    Ok(())
}

#[test]
fn edited_specification_changes_only_what_was_edited() {
    let (project, ..) = create_project_fixture();
    let mut round = create_drafting_round(&project, "002-bbbb", &["FEAT-1".into()]);
    let edits =
        [build_feature_edits("new"), vec![json!({"op": "retire", "id": "FEAT-1"})]].concat();
    apply_edits(&mut round, &project, edits).unwrap();
    let work = json!([{"text": "Do it", "acceptance": ["new-a"], "criteria": ["Once"]}]);
    let submitted: SubmittedSpecification = parse_json(json!({"summary": "S", "work": work}));
    round.apply_event(&submitted.validate(&round, &project).unwrap());
    let original = serde_json::to_string(&round.specification).unwrap();

    assert_errors(
        edit_proposal(&mut round, &project, "\"Do it\"", "\"\""),
        &["work item 1 is empty"],
    );
    edit_proposal(&mut round, &project, "\"new-a\"", "\"Reworded\"").unwrap();
    let expected = original.replace("\"new-a\"", "\"Reworded\"");
    assert_eq!(serde_json::to_string(&round.specification).unwrap(), expected);
}

#[test]
fn edited_design_changes_only_what_was_edited() {
    let (project, mut round, _) = create_project_fixture();
    let check = json!({"kind": "command", "command": "make test"});
    let design: SubmittedDesign = parse_json(json!({
        "summary": "S",
        "objects": [{"path": "read.rs", "change": "modify"}],
        "items": [
            {"ref": "a", "text": "A", "work": ["WORK-1"], "paths": ["read.rs"]},
            {"text": "B", "work": ["WORK-1"], "paths": ["src"], "after": ["a"]},
        ],
        "verifications": [
            {"text": "Run", "targets": ["ACC-1"], "responsibility": "both", "check": check},
            {"text": "Look", "targets": ["CRIT-1"], "responsibility": "validation", "procedure": "P"},
        ],
    }));
    let event = with_sources(|sources| design.validate(&round, &project, sources, &Ok));
    round.apply_event(&event.unwrap());
    let original = serde_json::to_string(&round.design).unwrap();

    edit_proposal(&mut round, &project, "read.rs", "unread.rs").unwrap();
    let expected = original.replace("read.rs", "unread.rs");
    assert_eq!(serde_json::to_string(&round.design).unwrap(), expected);
    assert!(edit_proposal(&mut round, &project, "summary =", "summary").is_err());
}
