//! Functions that put the TUI into each of its screens and states.

use std::time::Duration;

use super::harness::{TuiHarness, build_edit_operation, build_write_operation};
use crate::change::FileChange;
use crate::config::{Mode, Preset, Profile};
use crate::conversation::{
    ApprovalWarning, CommandInitiator, DecisionRequest, DecisionResponse, Event, NoticeLevel,
    PendingWrite, StopReason, WriteIntent,
};
use crate::engine::Update;
use crate::id::{BatchId, RunId};
use crate::model::LocalServer;
use crate::round::{self, Document, Line, LineMarker, Proposal};
use crate::shell::{Access, CommandOutput, CommandRequest, Termination};
use crate::tui::Keymap;
use crate::tui::screens::{ConversationsScreen, SetupScreen};
use crate::verify::Criterion;
use crate::work::{Plan, PlanStep, StepStatus};
use crate::workspace::Hash;

pub(crate) type ScreenFixture = fn(&mut TuiHarness) -> &mut TuiHarness;

const MARKDOWN_REPLY: &str = "## Pruning\n\nCut **apples** in winter; see [the guide](guide.md).\n\n\
    | Tree | Age |\n|---|--:|\n| 林檎 | 7 |\n\n- Use `loppers`\n\n```sh\ngrep -r prune .\n```";

fn build_plan_event(status: StepStatus) -> Event {
    let build_step = |text: &str, status| PlanStep { text: text.into(), status };
    let steps = vec![
        build_step("Find the old name", StepStatus::Done),
        build_step("Rename it in each note", status),
    ];
    Event::PlanSet(Plan { goal: "Call the east row the Bramley row".into(), steps })
}

pub(crate) fn set_up_pending_batch(harness: &mut TuiHarness) -> &mut TuiHarness {
    let filler = "\nmulch\n".repeat(5);
    let trees = format!(
        "# Trees\n\nThe east row has nine.\n{filler}\n## Picking\n\nStart at the east row.\n"
    );
    let edits = [
        build_edit_operation("trees.md", "The east", "The Bramley"),
        build_edit_operation("trees.md", "the east", "the Bramley"),
        build_write_operation("sign.txt", "Bramley row\u{202E}\n"),
    ];
    harness
        .write_file("trees.md", &trees)
        .write_file("map.txt", "gate, east row\n")
        .send_user_message("Rename the east row");
    harness
        .send_events([build_plan_event(StepStatus::Pending)])
        .propose_batch("Rename the row", &edits)
}

/// Proposes a diff that fits a terminal of 50 rows, but not one of 24.
pub(crate) fn set_up_long_batch(harness: &mut TuiHarness) -> &mut TuiHarness {
    let weeks: String = (1..=30).map(|week| format!("Week {week}: water\n")).collect();
    let operations =
        [build_write_operation("rota.txt", &weeks), build_write_operation("sign.txt", "Rota\n")];
    harness.send_user_message("Plan the watering").propose_batch("Add a rota", &operations)
}

pub(crate) fn set_up_nested_review(harness: &mut TuiHarness) -> &mut TuiHarness {
    let code =
        "let total_weight = pickings.iter().map(|picking| picking.weight_in_grams).sum::<u64>();\n";
    let operations = [
        build_write_operation("src/main.rs", "mod harvest;\n"),
        build_write_operation("src/harvest/totals.rs", code),
        build_write_operation("src/harvest/report.rs", "pub struct Report;\n"),
        build_write_operation("tests/data/2026/weights.csv", "row,grams\n"),
        build_write_operation("README.md", "# Harvest\n"),
    ];
    use_wide_terminal(harness).send_user_message("Add up the harvest");
    harness.propose_batch("Add the totals", &operations).press_keys(&["Enter"])
}

pub(crate) fn set_up_rebound_keys(harness: &mut TuiHarness) -> &mut TuiHarness {
    let toml = "composer = { send = 'Ctrl+S', new_line = 'Enter', mention = [] }\n\
                global = { cycle_mode = 'F2' }";
    harness.app.cx.keymap = Keymap::from_config(&toml::from_str(toml).unwrap()).unwrap();
    harness
}

fn set_up_verification<'a>(harness: &'a mut TuiHarness, absent_glob: &str) -> &'a mut TuiHarness {
    let criteria = vec![
        Criterion::Absent { file: absent_glob.into(), text: "east row".into() },
        Criterion::Present { file: "sign.txt".into(), text: "Bramley".into() },
    ];
    set_up_pending_batch(harness)
        .apply_batch()
        .send_events([build_plan_event(StepStatus::Done)])
        .verify_criteria(criteria);
    harness.send_events([Event::Stopped(StopReason::Finished)])
}

pub(crate) fn set_up_passed_verification(harness: &mut TuiHarness) -> &mut TuiHarness {
    set_up_verification(harness, "trees.md")
}

pub(crate) fn set_up_failed_verification(harness: &mut TuiHarness) -> &mut TuiHarness {
    set_up_verification(harness, "*")
}

pub(crate) fn set_up_rewindable_conversation(harness: &mut TuiHarness) -> &mut TuiHarness {
    set_up_passed_verification(harness)
        .send_events([Event::WorkStarted])
        .send_user_message("Which row is the oldest?")
        .send_reply("The Bramley row.")
        .send_events([Event::Stopped(StopReason::Finished)])
}

pub(crate) fn set_up_undone_work(harness: &mut TuiHarness) -> &mut TuiHarness {
    let batch = &set_up_passed_verification(harness).app.cx.state.batches[0];
    let write = PendingWrite {
        transaction_tag: "undo".into(),
        intent: WriteIntent::Undo(BatchId(1)),
        changes: batch.changes.iter().map(FileChange::to_inverse).collect(),
    };
    harness.send_events([Event::WriteStarted(write), Event::WriteCommitted])
}

pub(crate) fn set_up_pending_command<'a>(
    harness: &'a mut TuiHarness,
    command: &str,
) -> &'a mut TuiHarness {
    let request = DecisionRequest::Command {
        request: CommandRequest::new(command),
        warnings: vec![ApprovalWarning::Access(Access::Network)],
        prefixes: vec!["make".into()],
        later_commands: Vec::new(),
    };
    harness
        .send_user_message("Fetch the frost dates")
        .send_events([Event::DecisionRequested(request)])
}

fn set_up_running_command(harness: &mut TuiHarness) -> &mut TuiHarness {
    let started_event = Event::CommandStarted {
        request: CommandRequest::new("make frost"),
        initiator: CommandInitiator::Agent,
        context: Default::default(),
        fingerprint: Hash::from_content(""),
    };
    set_up_pending_command(harness, "make frost")
        .send_events([Event::DecisionMade(DecisionResponse::Approve), started_event]);
    harness
        .app
        .handle_update(Update::CommandOutput { run: RunId(1), text: "fetching \x1b[2J\n".into() });
    harness.send_events([Event::MessageQueued("and the rainfall".into())])
}

fn set_up_finished_command(harness: &mut TuiHarness) -> &mut TuiHarness {
    let output = (1..=9).map(|week| format!("week {week}\n")).collect();
    let command_output = CommandOutput {
        duration_ms: 1300,
        ..CommandOutput::from_text(Termination::Exited(2), output)
    };
    set_up_running_command(harness).send_events([
        Event::CommandFinished { run: RunId(1), output: command_output },
        Event::QueueCleared,
    ])
}

pub(crate) fn set_up_pending_question(harness: &mut TuiHarness) -> &mut TuiHarness {
    let options = vec!["In February".into(), "After the harvest".into()];
    harness.send_user_message("Plan the pruning").send_events([Event::DecisionRequested(
        DecisionRequest::Question { question: "When?".into(), options },
    )])
}

fn set_up_pending_waiver(harness: &mut TuiHarness) -> &mut TuiHarness {
    let result = serde_json::json!({
        "kind": "tests", "label": "existing tests", "result": "FAILED", "needs_user": true,
        "read": Hash::from_content(""),
        "changed_tests": [{
            "name": "test_yield.py::test_total",
            "before": "def test_total():\n    assert total([2, 3]) == 5\n",
            "after": "def test_total():\n    assert total([2, 3]) == 6\n",
        }],
    });
    let request = DecisionRequest::Waiver(vec![serde_json::from_value(result).unwrap()]);
    harness
        .send_user_message("Round the totals up")
        .send_events([Event::DecisionRequested(request)])
}

fn set_up_pending_confirmation(harness: &mut TuiHarness) -> &mut TuiHarness {
    let changes = [
        Line::with_id("FEAT-1", "Harvest log"),
        Line::with_id("REQ-1", "Each picking is logged with its weight, its row and who picked it")
            .with_depth(1)
            .with_marker(LineMarker::Added),
        Line {
            is_changed: true,
            ..Line::with_id("ACC-1", "Weights add up").with_depth(2).with_marker(LineMarker::Added)
        },
    ];
    let document = Document::new("Specification · round 1 · version 2")
        .with_section("Summary", [Line::new("Log the harvest")])
        .with_section("Changes", changes)
        .with_table("Work", &["Item", "Targets"], [Line::from_cells(["WORK-1", "ACC-1"])]);

    let proposal = Proposal {
        stage: round::Stage::Specification,
        version: "0a1b2c3d".into(),
        document,
        content: ().into(),
        editable_text: "summary = 'Log the harvest'".into(),
    };
    harness
        .send_user_message("Log the harvest")
        .send_events([Event::DecisionRequested(DecisionRequest::Confirm(proposal))])
}

fn set_up_conversation_list(harness: &mut TuiHarness) -> &mut TuiHarness {
    let message = Event::UserMessage { text: "Order rootstock".into(), images: Vec::new() };
    harness
        .app
        .cx
        .conversation_store
        .create_conversation()
        .record(&[message, Event::Stopped(StopReason::Finished)])
        .unwrap();
    harness.app.cx.open_layer(ConversationsScreen::new(&harness.app.cx));
    harness
}

fn use_wide_terminal(harness: &mut TuiHarness) -> &mut TuiHarness {
    harness.size = (110, 30);
    harness
}

/// Each name is also the name of a snapshot.
pub(crate) const INTERACTIVE_FIXTURES: &[(&str, ScreenFixture)] = &[
    ("empty", |harness| harness),
    ("no_model", |harness| {
        harness.app.cx.endpoint = None;
        harness
    }),
    ("reply", |harness| {
        harness
            .send_user_message("How do I prune?")
            .send_reply(MARKDOWN_REPLY)
            .send_events([Event::Stopped(StopReason::Finished)])
    }),
    ("reasoning", |harness| {
        harness.send_user_message("Why?").send_events([Event::ReplyDelta {
            text: String::new(),
            reasoning: "Sap.\nIt rises".into(),
        }])
    }),
    ("retrying", |harness| {
        let retrying = Update::Retrying {
            reason: "the server is busy".into(),
            attempt: 2,
            delay: Duration::from_millis(7500),
        };
        harness.send_user_message("Why?").app.handle_update(retrying);
        harness
    }),
    ("error", |harness| {
        harness
            .send_user_message("Why?")
            .send_events([Event::Stopped(StopReason::Error("the key was refused".into()))])
    }),
    ("read_only", |harness| {
        harness.app.cx.mode = Mode::ReadOnly;
        harness
    }),
    ("pending_batch", set_up_pending_batch),
    ("long_batch", set_up_long_batch),
    ("typed_feedback", |harness| set_up_pending_batch(harness).type_text("Not the sign")),
    ("rejected_batch", |harness| {
        let response = DecisionResponse::Reject("Not the sign".into());
        set_up_pending_batch(harness).send_events([Event::DecisionMade(response)])
    }),
    ("attachments", |harness| {
        harness.send_user_message("Compare @trees.md:3-9 with @map.pdf").send_events([
            Event::notice(NoticeLevel::Info, "Attached trees.md (lines 3–9 of 17)"),
            Event::notice(NoticeLevel::Warning, "Not attached: there is no file map.pdf"),
        ])
    }),
    ("file_tree", set_up_nested_review),
    ("review", |harness| {
        set_up_pending_batch(use_wide_terminal(harness)).press_keys(&["Enter", "Tab", "Tab", " "])
    }),
    ("feedback", |harness| {
        set_up_pending_batch(harness).press_keys(&["Enter", "n", "N"]).type_text("ot the sign")
    }),
    ("verified", |harness| set_up_passed_verification(use_wide_terminal(harness))),
    ("failed", set_up_failed_verification),
    ("expanded_panel", |harness| set_up_failed_verification(harness).press_keys(&["Ctrl+o"])),
    ("checks", |harness| set_up_failed_verification(harness).press_keys(&["Tab", "Enter"])),
    ("cards", |harness| set_up_passed_verification(harness).press_keys(&["Tab", "↑"])),
    ("conflict", |harness| {
        let reason = "trees.md was edited in the same place, at line 3:\n  it is: The old row";
        set_up_passed_verification(harness).app.handle_update(Update::Rejected(reason.into()));
        harness
    }),
    ("find", |harness| {
        set_up_passed_verification(harness).press_keys(&["Ctrl+f"]).type_text("pear")
    }),
    ("pending_command", |harness| {
        set_up_pending_command(harness, "make frost\u{200B} && \\\n  make rain")
    }),
    ("command", |harness| set_up_pending_command(harness, "make frost").press_keys(&["Enter"])),
    ("running_command", set_up_running_command),
    ("finished_command", set_up_finished_command),
    ("output", |harness| set_up_finished_command(harness).press_keys(&["Tab", "Enter"])),
    ("pending_waiver", set_up_pending_waiver),
    ("waiver", |harness| set_up_pending_waiver(harness).press_keys(&["Enter"])),
    ("pending_question", set_up_pending_question),
    ("question", |harness| set_up_pending_question(harness).press_keys(&["Enter", "↓"])),
    ("pending_confirmation", set_up_pending_confirmation),
    ("confirmation", |harness| {
        set_up_pending_confirmation(use_wide_terminal(harness)).press_keys(&["Enter"])
    }),
    ("undone", |harness| set_up_undone_work(use_wide_terminal(harness))),
    ("rewind", |harness| set_up_rewindable_conversation(harness).press_keys(&["Esc", "Esc", "↓"])),
    ("help", |harness| harness.press_keys(&["F1"])),
    ("conversations", set_up_conversation_list),
];

/// These receive no random input, because a key could start a network request.
pub(crate) const RENDER_ONLY_FIXTURES: &[(&str, ScreenFixture)] = &[
    ("completion", |harness| harness.type_text("/re")),
    ("rebound_keys", set_up_rebound_keys),
    ("rebound_help", |harness| set_up_rebound_keys(harness).press_keys(&["F1"])),
    ("first_run", |harness| {
        let profile = Profile { preset: Some(Preset::Ollama), ..Profile::default() };
        let server =
            LocalServer { name: "Ollama".into(), profile, models: vec!["pippin-7b".into()] };
        harness.app.cx.endpoint = None;
        harness.app.cx.open_layer(SetupScreen::from_servers(vec![server]));
        harness
    }),
];
