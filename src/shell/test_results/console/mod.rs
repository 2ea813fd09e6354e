//! Parses the console output of test runners, line by line.

mod cargo;
mod go;
mod jest;
mod libtest;
mod mocha;
mod nextest;
mod node_spec;
mod parser;
mod pytest;
mod tap;
mod unittest;
mod vitest;
mod xml;

use self::parser::OutputParser;
use super::run::{RunList, TestRun};

/// A longer line is truncated.
const MAX_LINE_BYTES: usize = 256 << 10;

pub struct TestOutputScanner {
    partial_line: String,
    parsers: Vec<Box<dyn OutputParser>>,
    /// The index of the parser that is in a test's output.
    exclusive_index: Option<usize>,
    runs: RunList,
}

impl Default for TestOutputScanner {
    fn default() -> Self {
        Self {
            partial_line: String::new(),
            parsers: vec![
                Box::<cargo::CargoParser>::default(),
                Box::<nextest::NextestParser>::default(),
                Box::<pytest::PytestParser>::default(),
                Box::<unittest::UnittestParser>::default(),
                Box::<go::GoParser>::default(),
                Box::<jest::JestParser>::default(),
                Box::<vitest::VitestParser>::default(),
                Box::<mocha::MochaParser>::default(),
                Box::<node_spec::NodeSpecParser>::default(),
                Box::<tap::TapParser>::default(),
                Box::<xml::XmlParser>::default(),
            ],
            exclusive_index: None,
            runs: RunList::default(),
        }
    }
}

impl TestOutputScanner {
    pub(crate) fn push(&mut self, text: &str) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            if self.partial_line.is_empty() {
                self.parse_line(&text[start..end]);
            } else {
                let line = std::mem::take(&mut self.partial_line) + &text[start..end];
                self.parse_line(&line);
            }
            start = end + 1;
        }
        if self.partial_line.len() < MAX_LINE_BYTES {
            self.partial_line.push_str(&text[start..]);
        }
    }

    /// Declares that the text so far is a program's whole stdout, and the rest is its stderr.
    pub(crate) fn begin_stderr(&mut self) {
        self.push("\n");
        self.parsers.iter_mut().for_each(|parser| parser.begin_stderr());
        self.exclusive_index = None;
    }

    /// Whether the text so far shows that tests are running or have run.
    pub(crate) fn has_detected_run(&self) -> bool {
        self.exclusive_index.is_some() || !self.runs.is_empty()
    }

    pub(crate) fn finish(mut self) -> Vec<TestRun> {
        self.push("\n");
        self.parsers.iter_mut().for_each(|parser| parser.finish(&mut self.runs));
        self.runs.into_vec()
    }

    fn parse_line(&mut self, line: &str) {
        let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        let indices = self.exclusive_index.take().map_or(0..self.parsers.len(), |i| i..i + 1);
        for index in indices {
            let parser = &mut self.parsers[index];
            parser.parse_line(line, &mut self.runs);
            if parser.is_in_test_output() {
                self.exclusive_index = Some(index);
                break;
            }
        }
    }
}
