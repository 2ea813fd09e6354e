//! Checks every current acceptance again, without a model.

use std::collections::BTreeSet;
use std::fmt;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::round::{
    Document, Id, IdKind, Line, LineMarker, Project, RecordedVerification, RequirementNode,
    RequirementTree, TargetVerdict,
};
use crate::text_format::escape_control_characters;
use crate::verify::{self, CheckResult, Criterion, VerificationInput};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum AcceptanceStatus {
    Passed,
    Failed,
    /// Each check that fails selects no test, which shows nothing about the code.
    Broken,
    /// It depends on an observation or a verdict, which only a round can repeat.
    NotRechecked,
    NotBuilt,
}

impl fmt::Display for AcceptanceStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "PASSED",
            Self::Failed => "FAILED",
            Self::Broken => "BROKEN",
            Self::NotRechecked => "not re-checked",
            Self::NotBuilt => "not built",
        })
    }
}

#[derive(Debug)]
struct AcceptanceCheck<'a> {
    acceptance: &'a RequirementNode,
    status: AcceptanceStatus,
    /// Why it did not pass.
    reasons: Vec<String>,
}

/// Each requirement, with the results of its acceptance.
#[derive(Debug)]
pub(crate) struct AcceptanceReport<'a>(Vec<(&'a RequirementNode, Vec<AcceptanceCheck<'a>>)>);

/// Selects the subtrees of `roots` with their ancestors, or all requirements if `roots` is empty.
pub(crate) fn select_acceptance(
    project: &Project,
    roots: &[Id],
) -> Result<RequirementTree, String> {
    let tree = &project.requirements.objects;
    if let Some(id) = roots.iter().find(|&&id| tree.get(id).is_none()) {
        return Err(format!("the requirements have no {id}. `surety requirements` lists them"));
    } else if roots.is_empty() {
        return Ok(tree.clone());
    }
    let nodes = roots.iter().flat_map(|&root| tree.list_subtree(root));
    Ok(tree.select_with_ancestors(nodes.map(|node| node.id)))
}

/// The commands that must have run before [`AcceptanceReport::new`].
pub(crate) fn list_acceptance_commands<'a>(
    project: &'a Project,
    selection: &RequirementTree,
) -> BTreeSet<&'a str> {
    let results = selection.nodes().filter_map(|node| project.find_last_result(node));
    let verifications = results.flat_map(|last| &last.verifications);
    verifications.filter_map(|verification| verification.method.criterion()?.command()).collect()
}

impl<'a> AcceptanceReport<'a> {
    pub(crate) fn new(
        project: &Project,
        selection: &'a RequirementTree,
        input: &VerificationInput,
    ) -> Self {
        let mut requirements: Vec<(&RequirementNode, Vec<AcceptanceCheck>)> = Vec::new();
        for (_, node) in selection.list_in_preorder() {
            match (node.id.kind(), requirements.last_mut()) {
                (IdKind::Requirement, _) => requirements.push((node, Vec::new())),
                (IdKind::Acceptance, Some((_, checks))) => {
                    checks.push(check_acceptance(node, project, input))
                }
                _ => {}
            }
        }
        Self(requirements)
    }

    /// Whether no check fails. If `is_strict`, every acceptance must also have been checked.
    pub(crate) fn is_passed(&self, is_strict: bool) -> bool {
        self.0.iter().flat_map(|(_, checks)| checks).all(|check| match check.status {
            AcceptanceStatus::Passed => true,
            AcceptanceStatus::Failed | AcceptanceStatus::Broken => false,
            AcceptanceStatus::NotRechecked | AcceptanceStatus::NotBuilt => !is_strict,
        })
    }

    fn count_status(&self, status: AcceptanceStatus) -> usize {
        self.0.iter().flat_map(|(_, checks)| checks).filter(|check| check.status == status).count()
    }

    /// A table for each requirement.
    pub(crate) fn to_document(&self) -> Document {
        let mut document = Document::new("Acceptance by requirement");
        for (requirement, checks) in &self.0 {
            let rows = checks.iter().flat_map(|AcceptanceCheck { acceptance, status, reasons }| {
                let id = acceptance.id.to_string();
                let result = status.to_string();
                let row =
                    Line::from_cells([&id, &result, &acceptance.text]).with_marker(match status {
                        AcceptanceStatus::Passed => LineMarker::Passed,
                        AcceptanceStatus::Failed | AcceptanceStatus::Broken => LineMarker::Failed,
                        AcceptanceStatus::NotRechecked | AcceptanceStatus::NotBuilt => {
                            LineMarker::Note
                        }
                    });
                [row]
                    .into_iter()
                    .chain(reasons.iter().map(|reason| Line::from_cells(["", "", reason])))
            });
            document =
                document.with_section(format!("{} {}", requirement.id, requirement.text), rows);
        }
        document
    }

    /// A suite for each requirement. What was not checked is skipped, or fails if `is_strict`.
    pub(crate) fn to_junit(&self, is_strict: bool) -> quick_junit::Report {
        let format_name = |node: &RequirementNode| {
            escape_control_characters(&format!("{} {}", node.id, node.text)).into_owned()
        };
        let mut report = quick_junit::Report::new("surety verify");
        for (requirement, checks) in &self.0 {
            let mut suite = TestSuite::new(format_name(requirement));
            for AcceptanceCheck { acceptance, status, reasons } in checks {
                let mut case_status = match status {
                    AcceptanceStatus::Passed => TestCaseStatus::success(),
                    AcceptanceStatus::Broken => TestCaseStatus::non_success(NonSuccessKind::Error),
                    AcceptanceStatus::NotRechecked | AcceptanceStatus::NotBuilt if !is_strict => {
                        TestCaseStatus::skipped()
                    }
                    _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
                };
                case_status.set_message(status.to_string());
                case_status
                    .set_description(escape_control_characters(&reasons.join("\n")).into_owned());
                let mut case = TestCase::new(format_name(acceptance), case_status);
                case.set_classname(requirement.id.to_string());
                suite.add_test_case(case);
            }
            report.add_test_suite(suite);
        }
        report
    }
}

/// The totals, in one line.
impl fmt::Display for AcceptanceReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} passed, {} failed",
            self.count_status(AcceptanceStatus::Passed),
            self.count_status(AcceptanceStatus::Failed)
        )?;
        for status in
            [AcceptanceStatus::Broken, AcceptanceStatus::NotRechecked, AcceptanceStatus::NotBuilt]
        {
            if let count @ 1.. = self.count_status(status) {
                write!(f, ", {count} {}", status.to_string().to_lowercase())?;
            }
        }
        Ok(())
    }
}

fn check_acceptance<'a>(
    acceptance: &'a RequirementNode,
    project: &Project,
    input: &VerificationInput,
) -> AcceptanceCheck<'a> {
    let last = project.find_last_result(acceptance);
    let verifications = last.map_or(&[][..], |last| &last.verifications);
    let mut failures = Vec::new();
    let mut is_broken = true;
    for verification in verifications {
        let reasons = list_failures(verification, input);
        let criterion = verification.method.criterion();
        is_broken &= reasons.is_empty()
            || criterion.is_some_and(|criterion| verify::selects_no_test(criterion, input));
        failures.extend(reasons);
    }
    let (status, reasons) = match last {
        None => (AcceptanceStatus::NotBuilt, Vec::new()),
        Some(last) if verifications.is_empty() => {
            (AcceptanceStatus::NotBuilt, vec![last.format_status()])
        }
        Some(_) if !failures.is_empty() && is_broken => {
            let id = acceptance.id;
            failures
                .push(format!("It selects no test. Replace it: surety requirements check {id}"));
            (AcceptanceStatus::Broken, failures)
        }
        Some(_) if !failures.is_empty() => (AcceptanceStatus::Failed, failures),
        Some(last)
            if last.requires_observation()
                || matches!(last.verdict, TargetVerdict::Partial | TargetVerdict::Undone) =>
        {
            (AcceptanceStatus::NotRechecked, vec![last.format_status()])
        }
        Some(_) => (AcceptanceStatus::Passed, Vec::new()),
    };
    AcceptanceCheck { acceptance, status, reasons }
}

fn list_failures(verification: &RecordedVerification, input: &VerificationInput) -> Vec<String> {
    let rows = match verification.method.criterion() {
        None => Vec::new(),
        // There is no baseline to compare with, so every diagnostic counts.
        Some(Criterion::Structure { file }) => {
            match verify::check_structure(std::slice::from_ref(file), input, false) {
                Ok(report) => report.results().to_vec(),
                Err(error) => return vec![format!("{}: {error}", verification.id)],
            }
        }
        Some(check) => vec![verify::evaluate_criterion(check, input)],
    };
    let format_failure =
        |row: &CheckResult| format!("{} {}: {}", verification.id, row.label(), row.detail());
    rows.iter().filter(|row| row.is_blocking()).map(format_failure).collect()
}
