//! Parses JUnit XML and TRX reports.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::TestStatus;
use super::run::{Completion, Origin, RawCase, Runner, TestRun};

/// Returns `None` if `xml` is not a test report.
pub(crate) fn parse_xml_report(xml: &str) -> Option<TestRun> {
    let Ok(document) = Document::parse(xml) else {
        // A runner that crashes may leave a partial report.
        let run = TestRun { completion: Completion::Incomplete, ..TestRun::new(Runner::Junit) };
        return xml.contains("<testcase ").then_some(run);
    };
    let root = document.root_element();
    match root.tag_name().name() {
        "testsuites" | "testsuite" => Some(parse_junit(root)),
        "TestRun" => Some(parse_trx(root)),
        _ => None,
    }
}

fn find_elements<'a>(root: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    root.descendants().filter(move |node| node.tag_name().name() == tag)
}

fn parse_junit(root: Node) -> TestRun {
    let mut run = TestRun::new(Runner::Junit);
    for element in find_elements(root, "testcase") {
        let name = element.attribute("name").unwrap_or_default();
        let class = element.attribute("classname").unwrap_or_default();
        let file = element.ancestors().find_map(|node| node.attribute("file"));
        // Runners put the suites in `classname`, in the enclosing elements, or in both. The name
        // of the outermost element is often a label or a path.
        let mut titles: Vec<&str> = (element.ancestors().filter(|node| *node != root))
            .filter(|node| node.has_tag_name("testsuite") && node.parent() != Some(root))
            .filter_map(|suite| suite.attribute("name"))
            .collect();
        titles.reverse();
        if titles.is_empty() && !class.is_empty() && class != name && Some(class) != file {
            titles.push(class);
        }
        titles.push(name);
        let origin = file.map_or(Origin::Unknown, |file| Origin::File(file.to_owned()));
        let status = get_junit_status(element);
        run.add_case(RawCase::new(origin, &titles.join(" > "), strip_qualifiers(name), status));
    }
    run
}

fn get_junit_status(case: Node) -> TestStatus {
    let find_child = |tag| case.children().find(|child| child.has_tag_name(tag));
    let skip_message = find_child("skipped").map(|node| node.attribute("message").unwrap_or(""));
    if find_child("failure").or_else(|| find_child("error")).is_some() {
        TestStatus::Failed
    } else if skip_message.is_some_and(|message| message.starts_with("Unable to find executable")) {
        // CTest's result for a test that was not built.
        TestStatus::LoadError
    } else if skip_message.is_some()
        || matches!(case.attribute("status"), Some("disabled" | "notrun"))
    {
        TestStatus::Skipped
    } else {
        TestStatus::Passed
    }
}

fn parse_trx(root: Node) -> TestRun {
    let classes_by_id: HashMap<_, _> = find_elements(root, "UnitTest")
        .filter_map(|test| {
            let class = find_elements(test, "TestMethod").next()?.attribute("className")?;
            Some((test.attribute("id")?, class))
        })
        .collect();
    let mut run = TestRun::new(Runner::Trx);
    for result in find_elements(root, "UnitTestResult") {
        let class = result.attribute("testId").and_then(|id| classes_by_id.get(id).copied());
        let full_name = result.attribute("testName").unwrap_or_default();
        // xUnit includes the class in the name, and MSTest and NUnit do not.
        let name = class.and_then(|class| full_name.strip_prefix(class)?.strip_prefix('.'));
        let name = name.unwrap_or(full_name);
        let title = class.map_or(name.to_owned(), |class| format!("{class} > {name}"));
        let status = match result.attribute("outcome") {
            Some("Passed" | "Warning") => TestStatus::Passed,
            Some("NotExecuted" | "Inconclusive" | "Pending") => TestStatus::Skipped,
            _ => TestStatus::Failed,
        };
        run.add_case(RawCase::new(Origin::Unknown, &title, strip_qualifiers(name), status));
    }
    let is_abort = |info: Node| {
        let text = find_elements(info, "Text").find_map(|node| node.text()).unwrap_or_default();
        // xUnit also logs each failed test as an error.
        info.attribute("outcome") == Some("Error") && !text.ends_with("[FAIL]")
    };
    if find_elements(root, "RunInfo").any(is_abort) {
        run.mark(Completion::Incomplete);
    }
    run
}

/// Removes the suites that Playwright prepends to `name`, and the parameters that follow a method.
fn strip_qualifiers(name: &str) -> &str {
    let name = name.rsplit(" › ").next().unwrap_or(name);
    let method = name.split(" with data set ").next().unwrap_or(name);
    match method.split_once(['(', '[']) {
        Some((identifier, _)) if !identifier.is_empty() && !identifier.contains(' ') => identifier,
        _ => method,
    }
}
