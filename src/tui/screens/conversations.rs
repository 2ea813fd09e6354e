//! The list of stored conversations, from which the user opens or deletes one.

use crossterm::event::KeyEvent;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::list::{FilterList, ListItem};
use crate::conversation::NoticeLevel;
use crate::id::ConversationId;
use crate::storage::{ConversationMetadata, StorageError};
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::background_task::{self, BackgroundTask};
use crate::tui::context::{Layer, UiContext};
use crate::tui::effect::Effect;
use crate::tui::layout;
use crate::tui::styles;
use crate::tui::text::{self, create_span};
use crate::tui::theme::DIM;

struct LoadResult {
    conversations: Vec<ConversationMetadata>,
    /// The result of the deletion that preceded the listing, if there was one.
    deletion: Result<(), StorageError>,
}

pub(crate) struct ConversationsScreen {
    list: FilterList<ConversationMetadata>,
    shows_all_workspaces: bool,
    load_task: Option<BackgroundTask<LoadResult>>,
    /// The conversation that a second [`Action::Delete`] deletes.
    pending_deletion: Option<ConversationId>,
}

impl ConversationsScreen {
    pub(crate) fn new(cx: &UiContext) -> Self {
        let list = FilterList::new("Type to search", Vec::new());
        let mut screen =
            Self { list, shows_all_workspaces: false, load_task: None, pending_deletion: None };
        screen.start_loading(None, cx);
        screen
    }

    /// Deletes `to_delete`, if any, and reloads the list in the background.
    fn start_loading(&mut self, to_delete: Option<ConversationMetadata>, cx: &UiContext) {
        let store = cx.conversation_store.clone();
        let shows_all_workspaces = self.shows_all_workspaces;
        self.load_task = Some(BackgroundTask::start(move || {
            let deletion =
                to_delete.map_or(Ok(()), |metadata| store.delete_conversation(&metadata));
            let conversations = if shows_all_workspaces {
                store.list_all_conversations()
            } else {
                store.list_conversations()
            };
            LoadResult { conversations, deletion }
        }));
    }

    fn build_list_item(
        &self,
        metadata: ConversationMetadata,
        cx: &UiContext,
    ) -> ListItem<ConversationMetadata> {
        let status = styles::render_status(metadata.status);
        let is_open = cx.conversation_id.as_ref() == Some(&metadata.id);
        let age = if is_open {
            "open now".to_owned()
        } else {
            format_age(metadata.updated_at, Timestamp::now())
        };
        let label = if self.shows_all_workspaces {
            text::truncate_start(&text::abbreviate_home(&metadata.workspace_root), 20).into_owned()
        } else {
            metadata.id.to_string()
        };
        let details = vec![
            create_span(format!("{label}  "), DIM),
            create_span(format!("{:17}", status.content), status.style),
            create_span(format!("{age:>9}"), DIM),
        ];
        let name = if metadata.title.is_empty() { "(nothing sent yet)" } else { &metadata.title };
        ListItem { name: name.to_owned(), details, value: metadata }
    }
}

fn format_age(timestamp: Timestamp, now: Timestamp) -> String {
    match now.duration_since(timestamp).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

impl Layer for ConversationsScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Lists]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let pending_deletion = self.pending_deletion.take();
        let selected = self.list.get_selected_value().cloned();
        let is_open = selected
            .as_ref()
            .is_some_and(|metadata| cx.conversation_id.as_ref() == Some(&metadata.id));
        match (action, selected) {
            (Action::Open, _) if is_open => cx.close_layer(),
            (Action::Open, Some(metadata)) => {
                cx.effects.push(Effect::SwitchConversation(Some(metadata.id)))
            }
            (Action::Delete, _) if is_open => {
                cx.show_error("this conversation is open. Leave it with /clear first")
            }
            (Action::Delete, Some(metadata)) if pending_deletion.as_ref() == Some(&metadata.id) => {
                self.start_loading(Some(metadata), cx)
            }
            (Action::Delete, Some(metadata)) => {
                let warning = format!(
                    "{} again deletes {}. Its batches can then no longer be undone",
                    cx.keymap.get_key_name(KeyScope::Lists, Action::Delete),
                    metadata.id
                );
                cx.message = Some((NoticeLevel::Warning, warning));
                self.pending_deletion = Some(metadata.id);
            }
            (Action::ToggleAllWorkspaces, _) => {
                self.shows_all_workspaces = !self.shows_all_workspaces;
                self.start_loading(None, cx);
            }
            _ => return self.list.handle_action(action),
        }
        true
    }

    fn handle_key(&mut self, key: KeyEvent, _: &mut UiContext) {
        self.pending_deletion = None;
        self.list.handle_key(key);
    }

    fn handle_paste(&mut self, text: &str, _: &mut UiContext) {
        self.list.handle_paste(text);
    }

    fn handle_click(&mut self, point: Position, cx: &mut UiContext) {
        if self.list.handle_click(point) {
            self.handle_action(Action::Open, cx);
        }
    }

    fn poll_tasks(&mut self, cx: &mut UiContext) {
        if let Some(LoadResult { conversations, deletion }) =
            background_task::take_result(&mut self.load_task)
        {
            self.list.set_items(
                conversations
                    .into_iter()
                    .map(|metadata| self.build_list_item(metadata, cx))
                    .collect(),
            );
            // Typing `/resume` saves a draft, which makes the open conversation the latest one.
            self.list.select_first(|metadata| {
                metadata.has_content() && cx.conversation_id.as_ref() != Some(&metadata.id)
            });
            deletion.unwrap_or_else(|error| cx.show_error(error));
        }
    }

    fn is_busy(&self) -> bool {
        self.load_task.is_some()
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position> {
        let scope = if self.shows_all_workspaces { "all workspaces" } else { &cx.workspace_label };
        let status =
            self.load_task.as_ref().map(|task| styles::render_progress("Reading", task.elapsed()));
        let body = layout::draw_screen_frame(
            &format!("Conversations in {scope}"),
            &status.unwrap_or_default(),
            area,
            frame,
        );
        let back_key = cx.keymap.get_key_name(KeyScope::Global, Action::Back);
        let toggle_key = cx.keymap.get_key_name(KeyScope::Lists, Action::ToggleAllWorkspaces);
        let empty_message = match self.list.get_query().is_empty() {
            _ if self.load_task.is_some() => "",
            true if self.shows_all_workspaces => {
                &format!("There is no conversation yet. {back_key} starts one.")
            }
            true => &format!(
                "This workspace has no conversation yet. {back_key} starts one; {toggle_key} lists \
                 all workspaces."
            ),
            false => "None matches.",
        };
        self.list.draw(empty_message, Rect { width: body.width.min(130), ..body }, frame)
    }

    fn list_hints(&self, _: &UiContext) -> Vec<KeyHint> {
        let create_hint = |action| KeyHint::new(KeyScope::Lists, action);
        let scope_hint = if self.shows_all_workspaces {
            create_hint(Action::ToggleAllWorkspaces).with_label("this workspace")
        } else {
            create_hint(Action::ToggleAllWorkspaces)
        };
        vec![
            create_hint(Action::Open),
            create_hint(Action::Next),
            scope_hint,
            create_hint(Action::Delete),
            KeyHint::back(),
        ]
    }
}
