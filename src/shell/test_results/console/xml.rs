//! A JUnit XML report that a runner prints instead of writing it to a file.

use super::parser::OutputParser;
use crate::shell::test_results::run::RunList;
use crate::shell::test_results::xml_reports::parse_xml_report;

const MAX_XML_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct XmlParser {
    document: String,
    /// The end tag of the root element. `None` outside a document.
    end_tag: Option<&'static str>,
}

impl OutputParser for XmlParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        let mut text = line;
        if self.end_tag.is_none() {
            if line.starts_with("<?xml") {
                text = line.split_once("?>").map_or("", |(_, rest)| rest);
            }
            if !text.starts_with("<testsuite") {
                return;
            }
            let is_list = text.starts_with("<testsuites");
            self.end_tag = Some(if is_list { "</testsuites>" } else { "</testsuite>" });
        }
        if self.document.len() < MAX_XML_BYTES {
            self.document.extend([text, "\n"]);
        }
        if self.end_tag.is_some_and(|tag| text.trim_end().ends_with(tag)) {
            self.finish(runs);
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        parse_xml_report(&std::mem::take(self).document).into_iter().for_each(|run| runs.push(run));
    }
}
