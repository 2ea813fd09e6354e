//! The hooks that another agent calls at the start and at the end of its turn.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;

use crate::change::Tracker;
use crate::cli::console::{format_error_chain, print_line, print_progress};
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{OutputFormat, run_audit_request};
use crate::cli::options::{PermissionArgs, build_workspace_options};
use crate::config::WorkspaceConfig;
use crate::conversation::ConversationState;
use crate::engine::{AuditRequest, SessionOptions};
use crate::storage::{ConversationStore, HookState, HookStateFile};
use crate::text_format::escape_control_characters;
use crate::verify::{CheckResult, VerificationReport};
use crate::workspace::Workspace;
use crate::workspace::git::Git;

/// The agents' own limit is higher, and they give no reason when they reach it.
const MAX_BLOCKED_STOPS: usize = 3;
const REPAIR_INSTRUCTION: &str = "Fix this before you finish. Do not edit or skip a test to make \
    it pass. If a test contradicts the request, stop and say so.";
const SIBLING_WARNING: &str =
    "Another agent is at work in this directory, so the cause may be one of its changes.";

/// The fields that all four agents send.
#[derive(Deserialize)]
struct HookInput {
    session_id: String,
    cwd: Option<PathBuf>,
}

pub(super) struct AgentSession {
    options: SessionOptions,
    store: ConversationStore,
    state_file: HookStateFile,
}

pub(super) enum HookResponse {
    Allow,
    /// Lets the agent stop, and shows the text to the user.
    Message(String),
    /// Sends the agent back with this reason.
    Block(String),
}

/// An error becomes a message, because exit status 2 would block the agent.
pub(super) fn handle_event(
    handle: fn(AgentSession) -> Result<HookResponse>,
    permissions: &PermissionArgs,
) -> ExitStatus {
    let message = match open_session(permissions).and_then(handle) {
        Ok(HookResponse::Allow) => return ExitStatus::Success,
        Ok(HookResponse::Block(reason)) => {
            print_progress(reason);
            return ExitStatus::HOOK_BLOCK;
        }
        Ok(HookResponse::Message(text)) => text,
        Err(error) => format!("Surety checked nothing: {}", format_error_chain(&error)),
    };
    // An agent that has closed the pipe needs no message.
    let _ = print_line(json!({"systemMessage": escape_control_characters(&message)}));
    ExitStatus::Success
}

/// The agent may have changed to a subdirectory, so the workspace is the nearest directory in which
/// its session has a state.
fn open_session(permissions: &PermissionArgs) -> Result<AgentSession> {
    let HookInput { session_id, cwd } =
        serde_json::from_reader(io::stdin().lock()).context("the hook's JSON is invalid")?;
    let mut options = build_workspace_options(&cwd.unwrap_or_else(|| ".".into()), permissions)?;
    let locate_state = |workspace: &Workspace| {
        HookStateFile::new(options.directories.get_workspace_data_directory(workspace), &session_id)
    };
    let ancestors = options.workspace.root().ancestors();
    let workspace = ancestors
        .filter_map(|directory| Workspace::open(directory).ok())
        .find(|workspace| locate_state(workspace).read_state().is_some())
        .unwrap_or_else(|| options.workspace.clone());
    let state_file = locate_state(&workspace);
    let store = ConversationStore::new(&options.directories, &workspace);
    options.workspace = workspace;
    Ok(AgentSession { options, store, state_file })
}

/// A turn that was interrupted or sent back keeps its baseline, so that its changes are audited.
pub(super) fn start_turn(session: AgentSession) -> Result<HookResponse> {
    let AgentSession { options: SessionOptions { workspace, .. }, store, state_file } = session;
    if state_file.read_state().is_some_and(|state| !state.is_settled) {
        return Ok(HookResponse::Allow);
    }
    let lock = state_file.lock_store()?;
    let blob_store = store.blob_store();
    state_file.write_state(&HookState {
        checks: WorkspaceConfig::load(&workspace)?.checks,
        baseline: Tracker::new(&workspace, &blob_store).take_snapshot()?,
        refusal_count: 0,
        is_settled: false,
    })?;
    drop(lock);
    store.collect_garbage_if_due(&blob_store);
    Ok(HookResponse::Allow)
}

pub(super) fn stop_turn(session: AgentSession) -> Result<HookResponse> {
    let Some(state) = session.state_file.read_state() else {
        bail!("`surety hook start` has not recorded a baseline for this session");
    };
    let _lock = session.state_file.lock_store()?;
    let response = match audit_turn(&session, &state) {
        Ok(HookResponse::Block(reason)) if state.refusal_count >= MAX_BLOCKED_STOPS => {
            let text = format!("Surety gave up after {MAX_BLOCKED_STOPS} attempts.\n{reason}");
            Ok(HookResponse::Message(text))
        }
        Ok(HookResponse::Block(reason)) => {
            let refusal_count = state.refusal_count + 1;
            session.state_file.write_state(&HookState {
                refusal_count,
                is_settled: false,
                ..state
            })?;
            return Ok(HookResponse::Block(format!("{reason}\n{REPAIR_INSTRUCTION}")));
        }
        response => response,
    };
    session.state_file.write_state(&HookState { refusal_count: 0, is_settled: true, ..state })?;
    response
}

fn audit_turn(session: &AgentSession, state: &HookState) -> Result<HookResponse> {
    let workspace = &session.options.workspace;
    let mut tracker = Tracker::new(workspace, &session.store.blob_store());
    if tracker.list_changed_paths(state.baseline)?.is_empty() {
        return Ok(HookResponse::Allow);
    }
    Git::discover(workspace).map_or(Ok(()), |git| git.require_no_merge())?;
    let diff = tracker.diff_since(state.baseline)?;
    if diff.switched_branch {
        return Ok(HookResponse::Allow);
    }
    let config_path = WorkspaceConfig::get_path();
    let config_change = diff.hidden_changes.into_iter().find(|change| change.path == config_path);
    let request = AuditRequest {
        changes: diff.changes.into_iter().chain(diff.unsaved).chain(config_change).collect(),
        checks: state.checks.clone().unwrap_or_default(),
        detects_checks: state.checks.is_none(),
        criteria: Vec::new(),
        probe_budget: Duration::ZERO,
    };
    let outcome = run_audit_request(session.options.clone(), request, OutputFormat::Silent)?;
    Ok(match build_response(&outcome.state)? {
        HookResponse::Block(reason) if session.state_file.has_active_sibling() => {
            HookResponse::Block(format!("{reason}\n{SIBLING_WARNING}"))
        }
        response => response,
    })
}

fn build_response(state: &ConversationState) -> Result<HookResponse> {
    let Some(report) = &state.work.report else {
        match state.pending_decision() {
            Some(_) => {
                bail!("the checks cannot be confined here. Install the hook with --no-sandbox")
            }
            None => bail!("the audit did not finish. Run `surety audit` to see why"),
        }
    };
    Ok(match report.format_basis() {
        Some(basis) => HookResponse::Message(format!("Surety verified the changes. {basis}.")),
        None if report.has_failures() => HookResponse::Block(format!(
            "Surety's audit of the changes failed:\n{}",
            format_rows(report, CheckResult::is_failure)
        )),
        None => HookResponse::Message(format!(
            "Surety could not verify the changes, and only you can decide:\n{}",
            format_rows(report, CheckResult::is_blocking)
        )),
    })
}

fn format_rows(report: &VerificationReport, is_listed: fn(&CheckResult) -> bool) -> String {
    let rows = report.results().iter().filter(|result| is_listed(result));
    Vec::from_iter(rows.map(|result| format!("- {}: {}", result.label(), result.detail())))
        .join("\n")
}
