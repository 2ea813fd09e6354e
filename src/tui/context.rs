//! The interface between the app and its layers: a [`Layer`] receives a [`UiContext`], through
//! which it reads shared state, requests effects and opens other layers.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::action::{Action, KeyHint, KeyScope};
use super::background_task::{self, BackgroundTask};
use super::effect::Effect;
use super::keymap::Keymap;
use super::text;
use super::transient_state::{Activity, TransientState};
use crate::config::{AppDirectories, Endpoint, Mode, UserConfig};
use crate::conversation::{ConversationState, DecisionResponse, Event, NoticeLevel, StopReason};
use crate::engine::slash_command::CustomCommand;
use crate::engine::{EngineCommand, Update};
use crate::id::{ConversationId, DecisionId};
use crate::storage::ConversationStore;
use crate::text_format::format_count;
use crate::workspace::Workspace;
use crate::workspace::git::Git;

/// How long decision keys are ignored after a decision appears. Keys in that interval were
/// probably typed for the previous screen.
pub(crate) const INPUT_GUARD_INTERVAL: Duration = Duration::from_millis(300);

/// A screen in the layer stack. Only the top layer is drawn and receives input. No method may
/// block: I/O belongs in a [`BackgroundTask`].
pub(crate) trait Layer {
    /// The scopes in which keys are looked up, in priority order.
    fn key_scopes(&self) -> &'static [KeyScope];

    /// Returns whether the layer consumed `action`.
    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool;

    /// Returns the cursor position, or `None` to hide the cursor.
    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position>;

    /// Lists the hints for the footer in descending priority.
    fn list_hints(&self, cx: &UiContext) -> Vec<KeyHint>;

    /// Handles a key that no action consumed.
    fn handle_key(&mut self, _key: KeyEvent, _cx: &mut UiContext) {}

    fn handle_paste(&mut self, _text: &str, _cx: &mut UiContext) {}

    fn handle_click(&mut self, _position: Position, _cx: &mut UiContext) {}

    /// Applies the results of the layer's finished tasks. Called before each frame.
    fn poll_tasks(&mut self, _cx: &mut UiContext) {}

    /// Returns whether the layer waits for a task, for which it may show a spinner.
    fn is_busy(&self) -> bool {
        false
    }

    /// Returns whether `query` was found.
    fn search_text(&mut self, _query: &str, _cx: &UiContext) -> bool {
        false
    }

    /// The decision that the layer presents. The layer closes when it is no longer pending.
    fn decision_id(&self) -> Option<DecisionId> {
        None
    }

    /// The area that bounds a mouse selection.
    fn text_area(&self) -> Option<Rect> {
        None
    }
}

/// A requested change to the layer stack or the prompt.
pub(crate) enum Navigation {
    Open(Box<dyn Layer>),
    Close,
    OpenSearchPrompt(String),
    OpenFeedbackPrompt(DecisionId),
}

/// Applies the result of a background task on the event loop's thread.
type TaskCallback = Box<dyn FnOnce(&mut UiContext) + Send>;

/// The state that all layers share, and their pending requests.
pub struct UiContext {
    pub workspace: Workspace,
    /// The workspace name for the header and the window title.
    pub workspace_label: String,
    /// The git branch for the header, or the short ID of a detached `HEAD`.
    pub branch: Option<String>,
    pub directories: AppDirectories,
    pub config: UserConfig,
    pub conversation_store: ConversationStore,
    /// The skills and custom commands that existed at startup.
    pub(super) custom_commands: Vec<CustomCommand>,
    pub(super) keymap: Keymap,
    pub mode: Mode,
    pub endpoint: Option<Endpoint>,
    pub context_window: Option<u64>,
    pub conversation_id: Option<ConversationId>,
    pub state: ConversationState,
    /// A cache key that every event except `Event::ReplyDelta` increments.
    pub revision: u64,
    pub transient: TransientState,
    pub now: Instant,
    /// The footer message. The next key or click clears it.
    pub message: Option<(NoticeLevel, String)>,
    pub effects: Vec<Effect>,
    pub(super) navigations: Vec<Navigation>,
    tasks: Vec<Option<BackgroundTask<TaskCallback>>>,
}

impl UiContext {
    pub fn new(workspace: Workspace, directories: AppDirectories, config: UserConfig) -> Self {
        let now = Instant::now();
        Self {
            workspace_label: text::abbreviate_home(workspace.root()),
            conversation_store: ConversationStore::new(&directories, &workspace),
            branch: None,
            custom_commands: Vec::new(),
            keymap: Keymap::default(),
            mode: config.mode.unwrap_or_default(),
            workspace,
            directories,
            config,
            endpoint: None,
            context_window: None,
            conversation_id: None,
            state: ConversationState::default(),
            revision: 0,
            transient: TransientState::new(now),
            now,
            message: None,
            effects: Vec::new(),
            navigations: Vec::new(),
            tasks: Vec::new(),
        }
    }

    pub fn handle_update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.apply_event(&event),
            Update::Rewound { state, .. } => {
                self.state = *state;
                self.revision += 1;
            }
            Update::CommandOutput { text, .. } => self.transient.append_output(&text),
            Update::Idle | Update::Stopping(_) => {}
            Update::ContextWindow(token_count) => self.context_window = Some(token_count),
            Update::ModeChanged(mode) => self.mode = mode,
            Update::Rejected(reason) => self.show_error(reason),
            Update::ToolCallProgress { tool, byte_count } => {
                let activity = Activity::StreamingToolCall { tool, byte_count };
                self.transient.set_activity(Some(activity), self.now);
            }
            Update::SubAgentProgress(text) => {
                self.transient.set_activity(Some(Activity::SubAgent(text)), self.now);
            }
            Update::Retrying { reason, attempt, delay } => {
                let activity = Activity::Retrying { reason, attempt, retry_at: self.now + delay };
                self.transient.set_activity(Some(activity), self.now);
            }
        }
    }

    pub fn apply_event(&mut self, event: &Event) {
        self.state.apply_event(event);
        self.transient.apply_event(event, self.now);
        match event {
            Event::ReplyDelta { .. } => return,
            Event::DecisionRequested(request) => {
                self.effects.push(Effect::Notify(request.to_string()));
            }
            Event::Stopped(
                StopReason::Finished | StopReason::NoProgress(_) | StopReason::Error(_),
            ) => self.effects.push(Effect::Notify(self.state.compute_status().to_string())),
            _ => {}
        }
        self.revision += 1;
    }

    /// Returns whether the agent is running and no decision is pending.
    pub(crate) fn is_working(&self) -> bool {
        self.state.is_running && self.state.pending_decision().is_none()
    }

    /// Returns whether a decision was requested less than [`INPUT_GUARD_INTERVAL`] ago.
    pub(crate) fn is_decision_new(&self) -> bool {
        let requested_at = self.transient.decision_requested_at;
        requested_at.is_some_and(|time| self.now.duration_since(time) < INPUT_GUARD_INTERVAL)
    }

    pub(crate) fn send_command(&mut self, command: EngineCommand) {
        self.effects.push(Effect::Send(command));
    }

    /// Sends `response` to the engine and closes the top layer.
    pub(crate) fn submit_decision(&mut self, id: DecisionId, response: DecisionResponse) {
        self.send_command(EngineCommand::Respond(id, response));
        self.close_layer();
    }

    pub(crate) fn set_endpoint(&mut self, endpoint: Endpoint) {
        self.send_command(EngineCommand::SetModel(Box::new(endpoint.clone())));
        self.show_info(format!("Using {}", endpoint.model));
        self.context_window = endpoint.context_window;
        self.endpoint = Some(endpoint);
    }

    /// Reads the git branch again, on a background thread.
    pub(super) fn refresh_branch(&mut self) {
        let workspace = self.workspace.clone();
        let read_branch = move || {
            Ok::<_, Infallible>(Git::discover(&workspace).and_then(|git| git.describe_head()))
        };
        self.spawn_task(read_branch, |cx, branch| cx.branch = branch);
    }

    pub(crate) fn open_layer(&mut self, layer: impl Layer + 'static) {
        self.navigations.push(Navigation::Open(Box::new(layer)));
    }

    pub(crate) fn close_layer(&mut self) {
        self.navigations.push(Navigation::Close);
    }

    pub(crate) fn open_search_prompt(&mut self, query: &str) {
        self.navigations.push(Navigation::OpenSearchPrompt(query.to_owned()));
    }

    pub(crate) fn open_feedback_prompt(&mut self, id: DecisionId) {
        self.navigations.push(Navigation::OpenFeedbackPrompt(id));
    }

    /// Opens `content` in the external editor as a temporary file whose name ends in `file_name`.
    /// The receiver yields the edited content, or nothing if the editor fails.
    pub(crate) fn edit_content(&mut self, file_name: &str, content: Vec<u8>) -> Receiver<Vec<u8>> {
        let (result_sender, result_receiver) = mpsc::channel();
        let file_name = file_name.to_owned();
        self.effects.push(Effect::EditContent { file_name, content, result_sender });
        result_receiver
    }

    pub(crate) fn copy_to_clipboard(&mut self, text: String) {
        self.show_info(format!("Copied {}", format_count(text.lines().count(), "line")));
        self.effects.push(Effect::Copy(text));
    }

    pub(crate) fn show_info(&mut self, text: impl Display) {
        self.message = Some((NoticeLevel::Info, text.to_string()));
    }

    pub(crate) fn show_error(&mut self, error: impl Display) {
        self.message = Some((NoticeLevel::Error, text::capitalize_sentence(&error.to_string())));
    }

    /// Runs `operation` on a background thread, then passes its value to `on_success` or shows its
    /// error. The task outlives the calling layer, and the TUI waits for it before exiting.
    pub fn spawn_task<T: Send + 'static, E: Display + Send + 'static>(
        &mut self,
        operation: impl FnOnce() -> Result<T, E> + Send + 'static,
        on_success: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let task = BackgroundTask::start(move || -> TaskCallback {
            match operation() {
                Ok(value) => Box::new(move |cx| on_success(cx, value)),
                Err(error) => Box::new(move |cx| cx.show_error(error)),
            }
        });
        self.tasks.push(Some(task));
    }

    /// Applies the results of the finished tasks from [`Self::spawn_task`].
    pub(super) fn poll_tasks(&mut self) {
        let callbacks: Vec<_> =
            self.tasks.iter_mut().filter_map(background_task::take_result).collect();
        self.tasks.retain(Option::is_some);
        callbacks.into_iter().for_each(|callback| callback(self));
    }

    /// Blocks until every task from [`Self::spawn_task`] has finished, and applies the results.
    pub(super) fn join_tasks(&mut self) {
        let tasks = std::mem::take(&mut self.tasks).into_iter().flatten();
        tasks.filter_map(BackgroundTask::join).for_each(|callback| callback(self));
    }
}
