//! Renders the table of verdicts that ends a round.

use super::sections::{render_bullets, render_findings};
use crate::round::{
    Document, Evidence, EvidencePurpose, Line, LineMarker, RoundName, RoundOutcome,
    TargetAssessment, TargetVerdict, ValidationRecord,
};

impl ValidationRecord {
    /// Renders the outcome of `round` and the verdict on each target.
    pub(crate) fn render_summary(&self, round: RoundName) -> Document {
        let assessment = &self.assessment;
        let mut targets: Vec<&TargetAssessment> = assessment.targets.iter().collect();
        targets.sort_by_key(|entry| entry.verdict == TargetVerdict::Verified);
        let regressed = assessment.regressed.iter().map(|target| {
            Line::from_cells([&target.id.to_string(), "FAILED", "regressed", &target.text])
                .with_marker(LineMarker::Failed)
        });
        let verdicts = targets.into_iter().map(|entry| {
            let TargetAssessment { target, verdict, .. } = entry;
            let result = if *verdict == TargetVerdict::Verified { "PASSED" } else { "FAILED" };
            let basis = self.describe_basis(entry);
            Line::from_cells([&target.id.to_string(), result, basis, &target.text])
                .with_marker(verdict.marker())
        });
        let header = ["Target", "Result", "Basis", "Condition"];
        let uncollected = self.uncollected.iter().flatten();
        Document::new(format!("Round {} {}", round.number(), self.format_outcome()))
            .with_table("Targets", &header, regressed.chain(verdicts))
            .with_section("Findings", render_findings(&assessment.findings))
            .with_section("Earlier acceptance", self.render_earlier_count())
            .with_section("Left uncollected by the user", render_bullets(uncollected))
    }

    /// Formats the outcome and the totals, as in `PASSED · 2 of 2 verified`.
    pub(super) fn format_outcome(&self) -> String {
        let label = if self.outcome == RoundOutcome::Verified { "PASSED" } else { "FAILED" };
        format!("{label} · {}", self.totals)
    }

    /// Returns `None` if the project has no earlier check.
    pub(super) fn render_earlier_count(&self) -> Option<Line> {
        let passed_count = self.reconfirmed.len();
        let others = self.evidence.iter();
        let others =
            others.filter(|evidence| matches!(evidence.purpose, EvidencePurpose::Earlier(_)));
        let total_count = passed_count + others.count();
        (total_count > 0)
            .then(|| Line::new(format!("Checks that pass: {passed_count} of {total_count}")))
    }

    pub(super) fn list_evidence_for(&self, entry: &TargetAssessment) -> Vec<&Evidence> {
        let evidence = self.evidence.iter();
        evidence.filter(|evidence| evidence.targets.contains(&entry.target.id)).collect()
    }

    /// Describes what the verdict in `entry` is based on.
    fn describe_basis(&self, entry: &TargetAssessment) -> &'static str {
        let evidence = self.list_evidence_for(entry);
        let verdict = entry.verdict;
        let has_check = evidence.iter().any(|evidence| !evidence.is_observed());
        let has_observation = evidence.iter().any(|evidence| evidence.is_observed());
        match verdict {
            TargetVerdict::Partial | TargetVerdict::Undone => verdict.into(),
            TargetVerdict::Failed if !evidence.iter().any(|evidence| evidence.is_failed()) => {
                "assessed"
            }
            _ if !has_check => "observed",
            _ if has_observation => "checked, observed",
            TargetVerdict::Verified
                if evidence.iter().all(|evidence| evidence.has_passed_before()) =>
            {
                "checked, passed before too"
            }
            _ => "checked",
        }
    }
}

impl TargetVerdict {
    pub(super) fn marker(self) -> LineMarker {
        if self == Self::Verified { LineMarker::Passed } else { LineMarker::Failed }
    }
}
