//! Drives an [`App`] with keys, clicks and engine events, and renders it to a buffer.

use std::fs;
use std::time::Duration;

use crossterm::event::{self, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tempfile::TempDir;

use crate::change::{self, Operation, Writer};
use crate::config::{AppDirectories, Endpoint, Profile, UserConfig};
use crate::conversation::{DecisionRequest, DecisionResponse, Event, PendingWrite, WriteIntent};
use crate::engine::{EngineCommand, Update};
use crate::id::BatchId;
use crate::model::Reply;
use crate::tui::context::INPUT_GUARD_INTERVAL;
use crate::tui::effect::Effect;
use crate::tui::key_name::parse_key_name;
use crate::tui::scroll::read_row;
use crate::tui::{App, UiContext};
use crate::verify::{self, Criterion, VerificationInput};
use crate::workspace::secrets::Secrets;
use crate::workspace::{Hash, Workspace};

pub(crate) struct TuiHarness {
    pub app: App,
    /// The terminal's width and height.
    pub size: (u16, u16),
    _temporary_directory: TempDir,
}

impl TuiHarness {
    pub(crate) fn new() -> Self {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = temporary_directory.path().join("orchard");
        fs::create_dir(&root).unwrap();
        let directories = AppDirectories {
            data: temporary_directory.path().join("data"),
            config: temporary_directory.path().join("config"),
        };
        let mut cx =
            UiContext::new(Workspace::open(&root).unwrap(), directories, UserConfig::default());
        let base_url = Some("http://model.invalid/v1".into());
        let model = Some("pippin-7b".into());
        cx.endpoint =
            Endpoint::from_profile(&Profile { base_url, model, ..Profile::default() }).ok();
        cx.workspace_label = "~/orchard".into();
        Self { app: App::new(cx), size: (80, 24), _temporary_directory: temporary_directory }
    }

    pub(crate) fn write_file(&mut self, name: &str, content: &str) -> &mut Self {
        fs::write(self.app.cx.workspace.root().join(name), content).unwrap();
        self
    }

    pub(crate) fn send_events(&mut self, events: impl IntoIterator<Item = Event>) -> &mut Self {
        events.into_iter().for_each(|event| self.app.handle_update(Update::Event(event)));
        self
    }

    pub(crate) fn send_user_message(&mut self, text: &str) -> &mut Self {
        self.send_events([
            Event::UserMessage { text: text.into(), images: Vec::new() },
            Event::Started,
        ])
    }

    pub(crate) fn send_reply(&mut self, text: &str) -> &mut Self {
        let reply = Reply { text: text.into(), ..Reply::default() }.into();
        self.send_events([Event::ReplyCompleted { reply, usage: None }])
    }

    /// Plans `operations` against the workspace, and requests approval of the batch.
    pub(crate) fn propose_batch(&mut self, summary: &str, operations: &[Operation]) -> &mut Self {
        let cx = &self.app.cx;
        let get_last_read_hash =
            |path: &_| cx.workspace.read_file(path).unwrap().map(Hash::from_content);
        let secrets = Secrets::new(&cx.workspace);
        let plan = change::plan_changes(
            &cx.workspace,
            &cx.conversation_store.blob_store(),
            &secrets,
            operations,
            &get_last_read_hash,
        )
        .unwrap();
        let request = DecisionRequest::Batch {
            id: BatchId::from_index(cx.state.batches.len()),
            shrinks_file: false,
        };
        self.send_events([
            Event::BatchProposed { summary: summary.into(), plan },
            Event::DecisionRequested(request),
        ])
    }

    pub(crate) fn apply_batch(&mut self) -> &mut Self {
        let cx = &self.app.cx;
        let batch = cx.state.batches.last().unwrap();
        let transaction_tag = format!("b{}", batch.id.0);
        let changes = batch.changes.clone();
        Writer::lock(&cx.workspace, &cx.conversation_store.blob_store())
            .unwrap()
            .commit_changes(&transaction_tag, &changes)
            .unwrap();
        let pending_write =
            PendingWrite { transaction_tag, intent: WriteIntent::Apply(batch.id), changes };
        self.send_events([
            Event::DecisionMade(DecisionResponse::Approve),
            Event::WriteStarted(pending_write),
            Event::WriteCommitted,
        ])
    }

    /// Adds `criteria` and evaluates them against the workspace files.
    pub(crate) fn verify_criteria(&mut self, criteria: Vec<Criterion>) -> &mut Self {
        self.send_events([Event::CriteriaAdded { criteria, by_user: false }]);
        let cx = &self.app.cx;
        let store = cx.conversation_store.blob_store();
        let secrets = Secrets::new(&cx.workspace);
        let work = &cx.state.work;
        let input = VerificationInput {
            changes: &work.changes,
            criteria: &work.criteria,
            ..VerificationInput::new(&cx.workspace, &store, &secrets)
        };
        self.send_events([Event::Verified(verify::evaluate_work(&input))])
    }

    /// Presses each key after the input guard interval has elapsed.
    pub(crate) fn press_keys(&mut self, keys: &[&str]) -> &mut Self {
        for key in keys {
            self.render_frame();
            self.app.cx.now += INPUT_GUARD_INTERVAL;
            self.press_key_immediately(key);
        }
        self
    }

    pub(crate) fn press_key_immediately(&mut self, name: &str) -> &mut Self {
        self.app.handle_input(event::Event::Key(parse_key_name(name).unwrap()));
        self
    }

    pub(crate) fn type_text(&mut self, text: &str) -> &mut Self {
        text.chars()
            .fold(self, |harness, character| harness.press_key_immediately(&character.to_string()))
    }

    pub(crate) fn click_position(&mut self, column: u16, row: u16) -> &mut Self {
        for kind in [MouseEventKind::Down, MouseEventKind::Up].map(|kind| kind(MouseButton::Left)) {
            let modifiers = KeyModifiers::NONE;
            self.app.handle_input(event::Event::Mouse(MouseEvent { kind, column, row, modifiers }));
        }
        self
    }

    pub(crate) fn click_text(&mut self, text: &str) -> &mut Self {
        let frame = self.render_frame();
        let find_in_row = |row: Rect| {
            let (row_text, columns) = read_row(row, &frame);
            Some((columns[row_text.find(text)?], row.y))
        };
        let (x, y) = frame.area.rows().find_map(find_in_row).unwrap();
        self.click_position(x, y)
    }

    /// Waits until the top layer has finished loading, and renders a frame.
    pub(crate) fn render_frame(&mut self) -> Buffer {
        let mut frame = Buffer::empty(Rect::new(0, 0, self.size.0, self.size.1));
        let cursor = loop {
            self.app.sync_layers();
            let cursor = self.app.draw(&mut frame);
            if !self.app.is_loading() {
                break cursor;
            }
            frame.reset();
            std::thread::sleep(Duration::from_millis(1));
        };
        assert!(
            cursor.is_none_or(|position| frame.area.contains(position)),
            "{cursor:?} at {:?}",
            self.size
        );
        frame
    }

    pub(crate) fn render_screen_text(&mut self) -> String {
        let frame = self.render_frame();
        frame.area.rows().map(|row| read_row(row, &frame).0.trim_end().to_owned() + "\n").collect()
    }

    #[track_caller]
    pub(crate) fn assert_screen_contains(&mut self, text: &str) -> &mut Self {
        let screen = self.render_screen_text();
        assert!(screen.contains(text), "expected {text:?} in\n{screen}");
        self
    }

    /// Returns the engine commands that were sent since the last call.
    pub(crate) fn take_commands(&mut self) -> Vec<EngineCommand> {
        let to_command =
            |effect| if let Effect::Send(command) = effect { Some(command) } else { None };
        self.app.cx.effects.drain(..).filter_map(to_command).collect()
    }

    pub(crate) fn take_responses(&mut self) -> Vec<DecisionResponse> {
        let to_response = |command| {
            if let EngineCommand::Respond(_, response) = command { Some(response) } else { None }
        };
        self.take_commands().into_iter().filter_map(to_response).collect()
    }
}

pub(crate) fn build_edit_operation(path: &str, old: &str, new: &str) -> Operation {
    Operation::Edit { path: path.into(), old: old.into(), new: new.into(), all: false }
}

pub(crate) fn build_write_operation(path: &str, content: &str) -> Operation {
    Operation::Write { path: path.into(), content: content.into() }
}
