//! The arguments of `submit_observation`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::validation_errors::collect_non_blank;
use crate::round::{
    CitableSources, Event, EvidenceOutcome, EvidencePurpose, Round, ValidationErrors,
};
use crate::workspace::Hash;

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct SubmittedObservation {
    /// A VER ID
    verification: String,
    passed: bool,
    #[serde(default)]
    #[schemars(!default)]
    observed: String,
    #[serde(default)]
    #[schemars(!default)]
    sources: Vec<String>,
}

impl SubmittedObservation {
    /// Requires each cited source to be in `sources` or in `commands`, the commands that the
    /// current stage ran on `candidate`.
    pub(crate) fn validate(
        self,
        round: &Round,
        sources: &CitableSources,
        commands: &BTreeSet<String>,
        candidate: Hash,
    ) -> Result<Event, ValidationErrors> {
        let mut errors = ValidationErrors::default();
        let procedure_ids = round.list_procedures().map(|procedure| procedure.id).collect();
        let id = errors.require_id(&self.verification, &procedure_ids, "an observation");
        let observed = errors.require_text(&self.observed, "`observed`");
        let cited_sources = collect_non_blank(&self.sources);
        if cited_sources.is_empty() {
            errors.push("`sources` is empty: an observation must say where it was made");
        }
        for source in cited_sources.iter().filter(|source| !commands.contains(*source)) {
            if let Err(error) = sources.validate_source(source) {
                errors.push(format!(
                    "{error} on these files in this stage. A source is the path of a file that you \
                     read, the exact text of a command that you ran, or `person` for the user's \
                     answer"
                ));
            }
        }
        let procedure = round.list_procedures().find(|procedure| Some(procedure.id) == id);
        let Some(procedure) = procedure else { return Err(errors) };
        errors.into_result(())?;

        let purpose = EvidencePurpose::Planned(procedure.id);
        let outcome =
            EvidenceOutcome::Observed { passed: self.passed, observed, sources: cited_sources };
        if self.passed
            && let Some(failure) = round.list_failed_evidence().find(|failure| {
                failure.purpose == purpose
                    && failure.candidate == candidate
                    && outcome.has_no_new_source(&failure.outcome)
            })
        {
            return Err(ValidationErrors::from_message(format!(
                "this was observed to fail on these same files, so a pass needs a new source: {}",
                failure.format_detail()
            )));
        }
        Ok(round.build_evidence_event(purpose, procedure.targets.clone(), outcome, candidate))
    }
}
