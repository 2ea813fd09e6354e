//! The arguments of `submit_analysis`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::validation_errors::collect_non_blank;
use crate::round::{
    Analysis, CitableSources, Event, Fact, Project, Round, Stage, ValidationErrors,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub(crate) struct SubmittedAnalysis {
    facts: Vec<Fact>,
    #[schemars(default)]
    assumptions: Vec<String>,
    #[schemars(default)]
    questions: Vec<String>,
    /// Existing IDs
    #[schemars(default)]
    affects: Vec<String>,
}

impl SubmittedAnalysis {
    /// Requires each fact to cite the request, an existing ID or one of `sources`.
    pub(crate) fn validate(
        self,
        round: &Round,
        project: &Project,
        sources: &CitableSources,
    ) -> Result<Event, ValidationErrors> {
        let mut valid_ids = project.collect_ids();
        if round.stage() == Stage::Solution {
            valid_ids.extend(round.specification.work_ids());
            valid_ids.extend(round.specification.target_ids());
        }
        let mut errors = ValidationErrors::default();
        let mut facts = Vec::new();
        for (number, fact) in (1..).zip(&self.facts) {
            let source = fact.source.trim();
            let cites_id = source.parse().is_ok_and(|id| valid_ids.contains(&id));
            if !cites_id
                && !source.eq_ignore_ascii_case("request")
                && let Err(error) = sources.validate_source(source)
            {
                errors.push(format!(
                    "fact {number}: {error}. Cite `request`, an existing ID or a file that you \
                     have read, or move the statement to `assumptions`"
                ));
            }
            let text = errors.require_text(&fact.text, format_args!("fact {number}"));
            facts.push(Fact { text, source: source.to_owned() });
        }
        if facts.is_empty() {
            errors.push("`facts` is empty: state at least what the request asks for");
        }
        let analysis = Analysis {
            facts,
            assumptions: collect_non_blank(&self.assumptions),
            questions: collect_non_blank(&self.questions),
            affects: errors.require_ids(&self.affects, &valid_ids, "`affects`"),
        };
        errors.into_result(Event::AnalysisAccepted(analysis))
    }
}
