//! Fixtures for the cards of plans, grouped commands and commits.

use super::fixtures::{ScreenFixture, set_up_passed_verification};
use super::harness::TuiHarness;
use crate::change::{ChangeCategory, FileChange, SnapshotDiff};
use crate::config::Mode;
use crate::conversation::{
    CommandInitiator, CommitProposal, DecisionRequest, DecisionResponse, Event, TrackingWindow,
};
use crate::engine::Update;
use crate::id::BatchId;
use crate::shell::CommandRequest;
use crate::work::{Plan, PlanStep, StepStatus};
use crate::workspace::{Hash, RelPath};

fn set_up_pending_plan(harness: &mut TuiHarness) -> &mut TuiHarness {
    let steps = ["Rename the row in trees.md", "Repaint the sign"]
        .map(|text| PlanStep { text: text.into(), status: StepStatus::Pending });
    let plan = Plan { goal: "Call the east row the Bramley row".into(), steps: steps.into() };
    harness.app.cx.mode = Mode::ReadOnly;
    harness
        .send_user_message("Plan the renaming")
        .send_events([Event::PlanSet(plan.clone())])
        .send_reply("Two files name the row.")
        .send_events([Event::DecisionRequested(DecisionRequest::Plan(plan))])
}

fn set_up_pending_commands(harness: &mut TuiHarness) -> &mut TuiHarness {
    let request = DecisionRequest::Command {
        request: CommandRequest::new("make frost"),
        warnings: Vec::new(),
        prefixes: vec!["make frost".into(), "make rain".into()],
        later_commands: vec!["make rain".into()],
    };
    harness.send_user_message("Update the tables").send_events([Event::DecisionRequested(request)])
}

fn set_up_pending_commit(harness: &mut TuiHarness) -> &mut TuiHarness {
    set_up_passed_verification(harness).app.cx.branch = Some("spring".into());
    let proposal = CommitProposal {
        message: "Rename the east row\n\nIt has only Bramleys now.".into(),
        changes: harness.app.cx.state.work.changes.clone(),
        mixed_paths: vec![RelPath::new("trees.md").unwrap()],
        warnings: Vec::new(),
    };
    harness
        .send_events([Event::Started, Event::DecisionRequested(DecisionRequest::Commit(proposal))])
}

fn set_up_commit(harness: &mut TuiHarness) -> &mut TuiHarness {
    let window = TrackingWindow {
        snapshot: Hash::from_content(""),
        source: "git commit".into(),
        initiator: CommandInitiator::User,
    };
    let hidden_change = FileChange::new(RelPath::new("output").unwrap(), None, None);
    let hidden_changes = vec![FileChange { category: ChangeCategory::Ignored, ..hidden_change }];
    let commits = serde_json::json!([{
        "short_id": "0a1b2c3", "subject": "Rename the east row", "branch": "spring",
        "files": [{"path": "trees.md", "lines_added": 2, "lines_removed": 2}],
    }]);
    set_up_passed_verification(harness).app.cx.branch = Some("spring".into());
    harness.send_events([
        Event::TrackingStarted(window),
        Event::TrackingEnded {
            diff: SnapshotDiff { hidden_changes, ..SnapshotDiff::default() },
            outputs: Vec::new(),
        },
        Event::Committed {
            batch: Some(BatchId(2)),
            commits: serde_json::from_value(commits).unwrap(),
        },
    ])
}

/// Each name is also the name of a snapshot.
pub(crate) const WORKFLOW_FIXTURES: &[(&str, ScreenFixture)] = &[
    ("pending_plan", set_up_pending_plan),
    ("plan", |harness| set_up_pending_plan(harness).press_keys(&["Enter"])),
    ("pending_commands", set_up_pending_commands),
    ("pending_commit", set_up_pending_commit),
    ("commit_proposal", |harness| set_up_pending_commit(harness).press_keys(&["Enter"])),
    ("commit", set_up_commit),
];

#[test]
fn one_key_accepts_plan_and_header_shows_new_mode() {
    let mut harness = TuiHarness::new();
    set_up_pending_plan(&mut harness).press_keys(&["Ctrl+y"]);
    assert_eq!(harness.take_responses(), [DecisionResponse::Approve]);
    harness.app.handle_update(Update::ModeChanged(Mode::Review));
    harness.assert_screen_contains("pippin-7b · review");
}

#[test]
fn header_follows_branch() {
    let mut harness = TuiHarness::new();
    std::fs::create_dir(harness.app.cx.workspace.root().join(".git")).unwrap();
    for (head, expected) in
        [("ref: refs/heads/spring", "(spring)"), (&"0a".repeat(20), "(0a0a0a0)")]
    {
        harness.write_file(".git/HEAD", head).app.cx.refresh_branch();
        harness.app.cx.join_tasks();
        harness.assert_screen_contains(expected);
    }
}
