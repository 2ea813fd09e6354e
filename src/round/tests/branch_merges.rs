//! Records merged from any git branches derive a consistent project.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Default)]
struct Branch {
    project: Project,
    records: Vec<(Record, Hash)>,
}

impl Branch {
    fn merge(&mut self, other: &Self) {
        self.records.extend(other.records.iter().cloned());
        self.records.sort_by_key(|(record, _)| (record.sequence, record.name));
        self.records.dedup_by_key(|(record, _)| record.name);
        self.project = Project::default();
        self.records.iter().for_each(|(record, hash)| self.project.apply_record(record, *hash));
    }

    /// Commits a round that applies `edits`. Does nothing if they are invalid on this branch.
    fn commit_edits(&mut self, name: &str, edits: Vec<Value>) {
        let all_ids: Vec<String> = self.project.collect_ids().iter().map(Id::to_string).collect();
        let mut round = create_drafting_round(&self.project, name, &all_ids);
        if apply_edits(&mut round, &self.project, edits).is_ok() {
            self.records.extend(commit_specification(&mut round, &mut self.project));
        }
    }

    fn format_nodes(&self) -> Vec<String> {
        let format_node = |node: &RequirementNode| match &node.merge_conflict {
            Some(other) => format!("{} {} ({other})", node.id, node.text),
            None => format!("{} {}", node.id, node.text),
        };
        self.project.requirements.objects.nodes().map(format_node).collect()
    }
}

fn merge_concurrent_edits(ours: Vec<Value>, theirs: Vec<Value>) -> Branch {
    let (project, _, record) = create_project_fixture();
    let mut first = Branch { project, records: vec![record] };
    let mut second = first.clone();
    first.commit_edits("002-bbbb", ours);
    second.commit_edits("002-cccc", theirs);
    first.merge(&second);
    first
}

#[test]
fn retirement_keeps_nodes_added_on_another_branch() {
    let retire = || vec![json!({"op": "retire", "id": "FEAT-1"})];
    let extend = || vec![build_add_edit("acceptance", "more", "REQ-1")];
    for branch in
        [merge_concurrent_edits(retire(), extend()), merge_concurrent_edits(extend(), retire())]
    {
        let texts = branch.format_nodes();
        assert!(texts[0].starts_with("FEAT-1 old-f (retired it"), "{texts:?}");
        assert_eq!(texts[2..], ["ACC-2 more"]);
    }
}

#[test]
fn identical_changes_on_both_branches_do_not_conflict() {
    let update_text = || vec![json!({"op": "update", "id": "ACC-1", "text": "Agreed"})];
    assert_eq!(
        merge_concurrent_edits(update_text(), update_text()).format_nodes()[2],
        "ACC-1 Agreed"
    );
}

#[test]
fn edit_applies_to_object_renamed_by_later_merge() {
    let (project, _, record) = create_project_fixture();
    let trunk = Branch { project, records: vec![record] };
    let mut early = trunk.clone();
    let mut late = trunk;
    early.commit_edits("002-bbbb", build_feature_edits("early"));
    late.commit_edits("002-zzzz", build_feature_edits("late"));
    late.commit_edits("003-dddd", vec![json!({"op": "update", "id": "ACC-2", "text": "later"})]);
    late.merge(&early);
    assert!(late.format_nodes().ends_with(&["ACC-2 early-a".into(), "ACC-2.zzzz later".into()]));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn commits_and_rebuilds_agree_after_any_merges(
        operations in prop::collection::vec((0..3usize, 0..5u8, any::<prop::sample::Index>()), 1..24),
    ) {
        let mut branches = [Branch::default(), Branch::default(), Branch::default()];
        for (step, (branch_index, action, selector)) in operations.into_iter().enumerate() {
            let other = branches[(branch_index + 1) % 3].clone();
            let branch = &mut branches[branch_index];
            let ids = Vec::from_iter(branch.project.collect_ids());
            let name = format!("001-{:04}", 9999 - step * 37 % 100);
            let text = format!("text{step}");
            match (action, (!ids.is_empty()).then(|| selector.get(&ids))) {
                (0, _) => branch.merge(&other),
                (1, Some(id)) => branch.commit_edits(&name, vec![json!({"op": "retire", "id": id})]),
                (2, Some(id)) => {
                    branch.commit_edits(&name, vec![json!({"op": "update", "id": id, "text": text})]);
                }
                (3, Some(id)) => branch.commit_edits(&name, vec![build_add_edit("acceptance", &text, &id.to_string())]),
                _ => branch.commit_edits(&name, build_feature_edits(&text)),
            }
            let mut rebuilt = branch.clone();
            rebuilt.merge(&Branch::default());
            prop_assert_eq!(&rebuilt.project, &branch.project);

            let objects = &branch.project.requirements.objects;
            for node in objects.nodes() {
                let root = objects.ancestors(node.id).last().unwrap();
                prop_assert_eq!(root.id.kind(), IdKind::Feature, "{} is an orphan", node.id);
            }
            if let Some((Record { body: RecordBody::Specification(last), name: record_name, .. }, _)) = branch.records.last()
                && record_name.round.to_string() == name
            {
                prop_assert_eq!(&last.snapshot, objects, "the Artifact is not what was confirmed");
            }
        }
    }
}
