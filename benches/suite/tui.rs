//! Rendering frames of 120 by 40 cells, including their encoding as terminal output.

use crossterm::event::{self, KeyCode};
use divan::Bencher;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use surety::internals::config::{AppDirectories, UserConfig};
use surety::internals::conversation::Event;
use surety::internals::engine::Update;
use surety::internals::model::Reply;
use surety::internals::tui::{App, Palette, UiContext, encode_changed_rows};
use surety::internals::workspace::Workspace;

const MESSAGE_COUNTS: &[usize] = &[10, 10_000];
const PARAGRAPH: &str = "Sow the **broad beans** in `row 4` once the frost is out of the ground, \
    a hand apart, and net them against the pigeons.\n\n- water\n- mulch\n\n";

struct TuiFixture {
    app: App,
    front_buffer: Buffer,
    back_buffer: Buffer,
}

impl TuiFixture {
    fn new(message_count: usize) -> Self {
        let directories = AppDirectories { data: "unused".into(), config: "unused".into() };
        let workspace = Workspace::open(".".as_ref()).unwrap();
        let app = App::new(UiContext::new(workspace, directories, UserConfig::default()));
        let empty_buffer = Buffer::empty(Rect::new(0, 0, 120, 40));
        let mut fixture =
            Self { app, front_buffer: empty_buffer.clone(), back_buffer: empty_buffer };
        for _ in 0..message_count / 2 {
            let reply = Reply { text: PARAGRAPH.repeat(2), ..Reply::default() }.into();
            fixture
                .handle_event(Event::UserMessage { text: "What next?".into(), images: Vec::new() });
            fixture.handle_event(Event::ReplyCompleted { reply, usage: None });
        }
        fixture.render_frame();
        fixture
    }

    fn handle_event(&mut self, event: Event) {
        self.app.handle_update(Update::Event(event));
    }

    fn press_key(&mut self, key: KeyCode) -> Vec<u8> {
        self.app.handle_input(event::Event::Key(key.into()));
        self.render_frame()
    }

    fn render_frame(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.back_buffer.reset();
        self.app.draw(&mut self.back_buffer);
        encode_changed_rows(&self.front_buffer, &self.back_buffer, Palette::Terminal, &mut bytes)
            .unwrap();
        std::mem::swap(&mut self.front_buffer, &mut self.back_buffer);
        bytes
    }
}

fn bench_alternating_keys(bencher: Bencher, message_count: usize, keys: [KeyCode; 2]) {
    let mut fixture = TuiFixture::new(message_count);
    let mut keys = keys.into_iter().cycle();
    bencher.bench_local(|| fixture.press_key(keys.next().unwrap()));
}

#[divan::bench(args = MESSAGE_COUNTS)]
fn render_after_key_press(bencher: Bencher, message_count: usize) {
    bench_alternating_keys(bencher, message_count, [KeyCode::Char('a'), KeyCode::Backspace]);
}

#[divan::bench(args = MESSAGE_COUNTS)]
fn render_after_page_scroll(bencher: Bencher, message_count: usize) {
    bench_alternating_keys(bencher, message_count, [KeyCode::PageUp, KeyCode::PageDown]);
}

/// Times appending one word to a reply of `word_count` words and rendering the frame.
#[divan::bench(args = [1_000, 100_000], sample_count = 500, sample_size = 1)]
fn render_after_streamed_word(bencher: Bencher, word_count: usize) {
    let mut fixture = TuiFixture::new(10);
    let mut deltas = PARAGRAPH.split_inclusive(' ').cycle();
    let mut stream_word = |fixture: &mut TuiFixture| {
        let text = deltas.next().unwrap().to_owned();
        fixture.handle_event(Event::ReplyDelta { text, reasoning: String::new() });
    };
    (0..word_count).for_each(|_| stream_word(&mut fixture));
    fixture.render_frame();
    bencher.bench_local(|| {
        stream_word(&mut fixture);
        fixture.render_frame()
    });
}
