//! The citations of one reply, each of which opens at its line.

use std::convert::Infallible;
use std::path::PathBuf;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::Page;
use super::list::{FilterList, ListItem};
use crate::change::BlobStore;
use crate::document::citation::{Citation, CitationError};
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::context::{Layer, UiContext};
use crate::tui::effect::Effect;
use crate::tui::layout;
use crate::verify::{self, Location, VerificationInput};
use crate::workspace::Secrets;

type CitationResult = Result<Location, CitationError>;

pub(crate) struct CitationsScreen {
    /// The last item has no value, and opens `reply_page`.
    list: FilterList<Option<CitationResult>>,
    reply_page: Option<Page>,
}

impl CitationsScreen {
    /// Checks `citations` against the current files, and then opens the screen.
    pub(crate) fn open(citations: Vec<Citation>, reply_page: Page, cx: &mut UiContext) {
        let workspace = cx.workspace.clone();
        let check_citations = move || {
            let store = BlobStore::new(PathBuf::new());
            let secrets = Secrets::default();
            let input = VerificationInput::new(&workspace, &store, &secrets);
            Ok::<_, Infallible>(verify::check_citations(&citations, &input))
        };
        cx.spawn_task(check_citations, |cx, results| {
            let items = results.into_iter().map(build_list_item);
            let items = items.chain([ListItem::new(reply_page.title(), "", None)]).collect();
            let list = FilterList::new("Type to filter", items);
            cx.open_layer(Self { list, reply_page: Some(reply_page) });
        });
    }
}

fn build_list_item(
    (citation, result): (Citation, CitationResult),
) -> ListItem<Option<CitationResult>> {
    match &result {
        Ok(location) => ListItem::new(
            format!("✓ {location}"),
            citation.quotation.unwrap_or_default(),
            Some(result),
        ),
        Err(error) => ListItem::new(format!("✗ {citation}"), error.to_string(), Some(result)),
    }
}

impl Layer for CitationsScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Lists]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        match (action, self.list.get_selected_value()) {
            (Action::Open, Some(Some(Ok(Location { path, line })))) => {
                cx.effects
                    .push(Effect::Edit { file: cx.workspace.to_absolute(path), line: Some(*line) });
            }
            (Action::Open, Some(Some(Err(error)))) => cx.show_error(error),
            (Action::Open, Some(None)) if let Some(page) = self.reply_page.take() => {
                cx.close_layer();
                cx.open_layer(page);
            }
            _ => return self.list.handle_action(action),
        }
        true
    }

    fn handle_key(&mut self, key: KeyEvent, _: &mut UiContext) {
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

    fn draw(&mut self, area: Rect, frame: &mut Buffer, _: &UiContext) -> Option<Position> {
        let body = layout::draw_screen_frame("Citations", &[], area, frame);
        self.list.draw("None matches.", body, frame)
    }

    fn list_hints(&self, _: &UiContext) -> Vec<KeyHint> {
        let create_hint = |action| KeyHint::new(KeyScope::Lists, action);
        vec![create_hint(Action::Open), create_hint(Action::Next), KeyHint::back()]
    }
}
