//! Obtains decisions: from the journal, from the permission policy, or from the user.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::Notify;

use super::allowlist::Allowlist;
use super::permission::{PermissionDecision, evaluate_permission};
use super::{PermissionPolicy, Recorder, SessionError, ToolError};
use crate::config::Mode;
use crate::conversation::{ApprovalWarning, DecisionRequest, DecisionResponse, Event, NoticeLevel};
use crate::shell::{Access, allow_rules};
use crate::verify::Waiver;
use crate::work::WorkState;

pub(crate) struct Approvals {
    recorder: Rc<Recorder>,
    policy: RefCell<PermissionPolicy>,
    /// The `allow` setting of the user's config.
    configured_rules: Vec<String>,
    /// Holds the workspace's [`Allowlist`].
    data_directory: PathBuf,
    decision_made: Notify,
}

impl Approvals {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        policy: PermissionPolicy,
        configured_rules: Vec<String>,
        data_directory: PathBuf,
    ) -> Self {
        let decision_made = Notify::new();
        Self { recorder, policy: policy.into(), configured_rules, data_directory, decision_made }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.policy.borrow().mode
    }

    /// The mode that describes what needs an approval. `--yes` approves what auto mode does.
    pub(crate) fn get_effective_mode(&self) -> Mode {
        match *self.policy.borrow() {
            PermissionPolicy { mode: Mode::Review, auto_approve: true, .. } => Mode::Auto,
            PermissionPolicy { mode, .. } => mode,
        }
    }

    /// Applies to later requests. A pending decision stays pending.
    pub(crate) fn set_mode(&self, mode: Mode) {
        self.policy.borrow_mut().mode = mode;
    }

    pub(crate) fn is_interactive(&self) -> bool {
        self.policy.borrow().interactive
    }

    pub(super) fn default_access(&self) -> Access {
        self.policy.borrow().default_access()
    }

    /// Whether the mode or `--yes` runs commands that the user has not seen.
    pub(super) fn is_unattended(&self) -> bool {
        let policy = self.policy.borrow();
        policy.auto_approve || policy.mode == Mode::Auto
    }

    /// Whether an allow rule covers `command`.
    pub(super) fn is_allowed_command(&self, command: &str) -> bool {
        allow_rules::is_allowed(&self.list_allow_rules(), command)
    }

    /// Whether the user has approved `command` as a check of this workspace.
    pub(super) fn is_approved_check(&self, command: &str, is_detected: bool) -> bool {
        let allowlist = Allowlist::load(&self.data_directory);
        (is_detected && allowlist.detected_checks)
            || allowlist.checks.iter().any(|check| check == command)
    }

    /// The events that apply `--change-type` and `--waive` to `work`, where it lacks them.
    pub(super) fn list_flag_events(&self, work: &WorkState) -> Vec<Event> {
        let policy = self.policy.borrow();
        let is_set = |&change_type: &_| {
            work.change_type
                .is_some_and(|claim| claim.is_from_user && claim.change_type == change_type)
        };
        let change_type = policy.change_type.filter(|change_type| !is_set(change_type));
        let waivers = policy.waivers.iter().map(|&target| Waiver::for_all_subjects(target));
        let new_waivers =
            waivers.filter(|waiver| !work.waivers.contains(waiver)).map(Event::Waived);
        new_waivers
            .chain(
                change_type.map(|change_type| Event::ChangeTypeSet { change_type, by_user: true }),
            )
            .collect()
    }

    /// After a resume, an equal `request` gets its journaled response. If the user must decide and
    /// the session is not interactive, fails with [`SessionError::AwaitingInput`].
    pub(crate) async fn request_decision(
        &self,
        request: DecisionRequest,
    ) -> Result<DecisionResponse, ToolError> {
        let find_response = || self.recorder.state().find_response(&request).cloned();
        if let Some(response) = find_response() {
            return Ok(response);
        }
        let is_pending = self.find_pending_request().is_some_and(|pending| pending == request);
        let mut events = Vec::new();
        if !is_pending {
            events.push(Event::DecisionRequested(request.clone()));
        }
        match self.check_permission(&request) {
            PermissionDecision::Reject(reason) => return Err(ToolError::rejected(reason)),
            // A proposal that a flag confirms is still journaled, so that the user can read it.
            PermissionDecision::Resolved(response)
                if is_pending || matches!(request, DecisionRequest::Confirm(_)) =>
            {
                events.push(Event::DecisionMade(response));
            }
            PermissionDecision::Resolved(response) => return Ok(response),
            PermissionDecision::Prompt => {}
        }
        if !events.is_empty() {
            self.recorder.record_events(events)?;
        }
        loop {
            if let Some(response) = find_response() {
                return Ok(response);
            } else if !self.is_interactive() {
                return Err(SessionError::AwaitingInput.into());
            }
            self.decision_made.notified().await;
        }
    }

    /// Like [`Approvals::request_decision`], but any response other than approval is a rejection.
    pub(crate) async fn require_approval(&self, request: DecisionRequest) -> Result<(), ToolError> {
        match self.request_decision(request).await? {
            response if response.is_approval() => Ok(()),
            response => Err(ToolError::Rejected(format_rejection(response.text()))),
        }
    }

    /// Whether `request` needs no prompt, because of an earlier approval or of the policy.
    pub(crate) fn is_preapproved(&self, request: &DecisionRequest) -> bool {
        let was_approved = self.recorder.state().decisions.iter().any(|decision| {
            decision.request == *request
                && decision.response.as_ref().is_some_and(DecisionResponse::is_approval)
        });
        was_approved || self.is_approved_by_policy(request)
    }

    pub(super) fn is_approved_by_policy(&self, request: &DecisionRequest) -> bool {
        self.check_permission(request) == PermissionDecision::Resolved(DecisionResponse::Approve)
    }

    /// Records the user's response to the pending decision.
    pub(crate) fn record_response(&self, response: DecisionResponse) -> Result<(), SessionError> {
        if let Some(request) = self.find_pending_request()
            && let Err(error) = self.update_allowlist(request, &response)
        {
            let text = format!("The approval was not saved, so it applies only once: {error}");
            self.recorder.record_notice(NoticeLevel::Warning, text)?;
        }
        self.recorder.record_event(Event::DecisionMade(response))?;
        self.decision_made.notify_waiters();
        Ok(())
    }

    /// Approves the pending decision if the policy now does, and returns whether it did. Unlike the
    /// user's own approval, this adds nothing to the allowlist.
    pub(crate) fn release_pending_decision(&self) -> Result<bool, SessionError> {
        let is_approved =
            self.find_pending_request().is_some_and(|request| self.is_approved_by_policy(&request));
        if is_approved {
            self.recorder.record_event(Event::DecisionMade(DecisionResponse::Approve))?;
            self.decision_made.notify_waiters();
        }
        Ok(is_approved)
    }

    fn list_allow_rules(&self) -> Vec<String> {
        [self.configured_rules.clone(), Allowlist::load(&self.data_directory).allow].concat()
    }

    fn find_pending_request(&self) -> Option<DecisionRequest> {
        self.recorder.state().pending_decision().map(|decision| decision.request.clone())
    }

    fn update_allowlist(
        &self,
        request: DecisionRequest,
        response: &DecisionResponse,
    ) -> std::io::Result<()> {
        let directory = &self.data_directory;
        match (request, response) {
            (DecisionRequest::Command { prefixes, .. }, DecisionResponse::Always) => {
                Allowlist::update(directory, |allowlist| allowlist.allow.extend(prefixes))
            }
            (DecisionRequest::Tool { name, .. }, DecisionResponse::Always) => {
                Allowlist::update(directory, |allowlist| allowlist.allow.push(name))
            }
            (DecisionRequest::Command { request, warnings, .. }, DecisionResponse::Approve)
                if warnings.contains(&ApprovalWarning::FromWorkspaceConfig) =>
            {
                Allowlist::update(directory, |allowlist| allowlist.checks.push(request.command))
            }
            (DecisionRequest::Command { warnings, .. }, DecisionResponse::Approve)
                if warnings.contains(&ApprovalWarning::DetectedCheck) =>
            {
                Allowlist::update(directory, |allowlist| allowlist.detected_checks = true)
            }
            (DecisionRequest::McpServers { content }, _) => {
                Allowlist::update(directory, |allowlist| {
                    allowlist.set_mcp_decision(&content, response.is_approval());
                })
            }
            _ => Ok(()),
        }
    }

    fn check_permission(&self, request: &DecisionRequest) -> PermissionDecision {
        if let DecisionRequest::McpServers { content } = request
            && let Some(is_approved) =
                Allowlist::load(&self.data_directory).find_mcp_decision(content)
        {
            return PermissionDecision::Resolved(match is_approved {
                true => DecisionResponse::Approve,
                false => DecisionResponse::Reject(String::new()),
            });
        }
        let allow_rules = match request {
            DecisionRequest::Command { .. } | DecisionRequest::Tool { .. } => {
                self.list_allow_rules()
            }
            _ => Vec::new(),
        };
        evaluate_permission(&self.policy.borrow(), &allow_rules, request)
    }
}

/// Tells the model that the user declined a request.
pub(crate) fn format_rejection(feedback: Option<&str>) -> String {
    match feedback {
        Some(feedback) => format!("The user declined, and said: {feedback}"),
        None => "The user declined. Do not try the same again; ask if you need to.".to_owned(),
    }
}
