//! Executes the runs that one verification requests, each on its tree.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{CommandApproval, CommandRunner, Recorder, Resources, SessionError, ToolError};
use crate::conversation::{Event, NoticeLevel};
use crate::shell::{CommandOutput, CommandRequest, FileOverride, Tree};
use crate::verify::{RunContext, RunRequest, TreeKind};
use crate::work::WorkState;
use crate::workspace::Hash;

/// A check that rewrites files makes its own result stale. A formatter converges in the second run,
/// and a generated report is recognized as an output in the third.
const MAX_WORKSPACE_ATTEMPTS: usize = 3;

struct CachedTree {
    /// The tree's fingerprint and overrides. If either differs, the workspace has changed.
    content: (Hash, Arc<[FileOverride]>),
    tree: Result<Arc<Tree>, String>,
}

pub(super) struct RunExecutor<'a> {
    recorder: &'a Recorder,
    commands: &'a CommandRunner,
    is_interactive: bool,
    /// The decision on each origin, for the workspace and for other trees. `None` if rejected.
    approvals: HashMap<(String, bool), Option<CommandRequest>>,
    /// Trees are kept, so that a second run on one compiles nothing.
    trees: HashMap<TreeKind, CachedTree>,
    attempt_counts: HashMap<(String, RunContext, Option<Hash>), usize>,
    /// The commands that need one of the user's servers and may not reach it.
    refused_commands: HashSet<String>,
}

impl<'a> RunExecutor<'a> {
    pub(super) fn new(
        recorder: &'a Recorder,
        commands: &'a CommandRunner,
        is_interactive: bool,
    ) -> Self {
        Self {
            recorder,
            commands,
            is_interactive,
            approvals: HashMap::new(),
            trees: HashMap::new(),
            attempt_counts: HashMap::new(),
            refused_commands: HashSet::new(),
        }
    }

    /// Returns whether any request was handled, in which case the evaluation must be repeated.
    pub(super) async fn execute_requests(
        &mut self,
        mut requests: Vec<RunRequest>,
    ) -> Result<bool, SessionError> {
        requests.sort_by_key(|request| request.context.is_isolated());
        let mut handled: Vec<RunRequest> = Vec::new();
        for request in requests {
            // A run in the workspace can change files, and with them every other tree.
            if request.context.is_isolated()
                && handled.iter().any(|earlier| !earlier.context.is_isolated())
            {
                break;
            }
            // The evaluation may accept an earlier run for this request, so it decides first.
            let may_be_satisfied =
                handled.iter().any(|earlier| self.commands.may_satisfy(earlier, &request));
            if !may_be_satisfied && self.count_attempt(&request) {
                self.execute_request(&request).await?;
                handled.push(request);
            }
        }
        Ok(!handled.is_empty())
    }

    /// Removes the trees on a blocking thread, since one may hold a whole build directory.
    pub(super) async fn remove_trees(&mut self, resources: &Resources) {
        let trees = std::mem::take(&mut self.trees);
        if !trees.is_empty() {
            resources.run_blocking(move |_| drop(trees)).await;
        }
    }

    /// Returns `false` once `request` has had all of its attempts.
    fn count_attempt(&mut self, request: &RunRequest) -> bool {
        let (fingerprint, max_attempts) = if request.context.is_isolated() {
            (request.fingerprint, 1)
        } else {
            (None, MAX_WORKSPACE_ATTEMPTS)
        };
        let count = self
            .attempt_counts
            .entry((request.command.clone(), request.context, fingerprint))
            .or_default();
        *count += 1;
        *count <= max_attempts && !self.refused_commands.contains(&request.command)
    }

    async fn execute_request(&mut self, request: &RunRequest) -> Result<(), SessionError> {
        let Some(approved) = self.get_approval(request).await? else { return Ok(()) };
        let mut command = CommandRequest { command: request.command.clone(), ..approved };
        if self.recorder.state().work.has_loopback_access {
            command.grant_loopback();
        }
        let output = self.run_on_tree(request, command.clone()).await?;
        if output.is_none_or(|output| output.refused_ports.is_empty()) {
            return Ok(());
        }
        match self.commands.approve_loopback(&mut command, request.context.tree).await {
            Ok(()) => self.run_on_tree(request, command).await.map(drop),
            Err(ToolError::Session(error)) => Err(error),
            Err(ToolError::Rejected(_)) => {
                self.refused_commands.insert(command.command);
                if self.is_interactive {
                    self.record_rejection(request)?;
                }
                self.queue_feedback()
            }
        }
    }

    /// Returns `None` if the tree of `request` has no fingerprint.
    async fn run_on_tree(
        &mut self,
        request: &RunRequest,
        command: CommandRequest,
    ) -> Result<Option<CommandOutput>, SessionError> {
        match request.fingerprint {
            Some(fingerprint) if request.context.is_isolated() => {
                let tree = match request.context.tree {
                    TreeKind::Workspace => Ok(None),
                    _ => self.get_tree(request, fingerprint).await.map(Some),
                };
                self.commands
                    .run_isolated(command, request.context, fingerprint, tree)
                    .await
                    .map(Some)
            }
            None if request.context.is_isolated() => Ok(None),
            _ => self.commands.run_approved_check(command, request.context).await.map(Some),
        }
    }

    async fn get_tree(
        &mut self,
        request: &RunRequest,
        fingerprint: Hash,
    ) -> Result<Arc<Tree>, String> {
        let content = (fingerprint, request.overrides.clone()?);
        if let Some(cached) = self.trees.get(&request.context.tree)
            && cached.content == content
        {
            return cached.tree.clone();
        }
        let tree = self.commands.prepare_tree(content.1.clone()).await;
        self.trees.insert(request.context.tree, CachedTree { content, tree: tree.clone() });
        tree
    }

    async fn get_approval(
        &mut self,
        request: &RunRequest,
    ) -> Result<Option<CommandRequest>, SessionError> {
        if request.context.is_syntax_check {
            return Ok(Some(CommandRequest::new(&request.command)));
        }
        let origin = &request.origin;
        let key = (origin.clone(), request.context.is_isolated());
        if let Some(decision) = self.approvals.get(&key) {
            return Ok(decision.clone());
        }
        let approval = get_initial_approval(&self.recorder.state().work, origin);
        let decision =
            match self.commands.approve_check(origin, approval, request.context.tree).await {
                Ok(approved) => Some(approved),
                Err(ToolError::Session(error)) => return Err(error),
                Err(ToolError::Rejected(_)) => {
                    self.record_rejection(request)?;
                    self.queue_feedback()?;
                    None
                }
            };
        Ok(self.approvals.entry(key).or_insert(decision).clone())
    }

    /// A rejected check has no tool result to carry the user's feedback, so it becomes a message.
    fn queue_feedback(&self) -> Result<(), SessionError> {
        let state = self.recorder.state();
        let response = state.decisions.last().and_then(|last| state.find_response(&last.request));
        match response.and_then(|response| response.text()) {
            Some(feedback) if !state.message_queue.iter().any(|text| text == feedback) => {
                self.recorder.record_event(Event::MessageQueued(feedback.to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// Only the user's explicit rejection removes a check. Any other leaves its row STALE.
    fn record_rejection(&self, request: &RunRequest) -> Result<(), SessionError> {
        let RunRequest { origin, context, .. } = request;
        let is_standing = self.recorder.state().work.list_standing_checks().contains(origin);
        self.recorder.record_event(
            if self.is_interactive && is_standing && !context.is_isolated() {
                Event::CheckDeclined(origin.clone())
            } else {
                Event::notice(
                    NoticeLevel::Warning,
                    format!("`{origin}` was not run on {}", context.tree),
                )
            },
        )
    }
}

fn get_initial_approval(work: &WorkState, command: &str) -> CommandApproval {
    // A criterion was approved when it was added.
    if work.active_criteria().any(|registered| registered.criterion.command() == Some(command)) {
        CommandApproval::Granted
    } else if work.is_detected_check(command) {
        CommandApproval::Detected
    } else {
        CommandApproval::FromWorkspaceConfig
    }
}
