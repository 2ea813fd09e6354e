//! Validation of the arguments of `collect` and `withdraw_check`.

use crate::round::{
    IdKind, Project, Responsibility, Round, ValidationErrors, Verification, VerificationMethod,
    WithdrawnCheck,
};
use crate::verify::Criterion;

/// Builds the verification that a `collect` call adds. Each of `targets` must be a target of
/// `round`, a built acceptance or a finding. A repeated `criterion` keeps its ID and its targets.
pub(crate) fn validate_collection(
    round: &Round,
    project: &Project,
    criterion: Criterion,
    targets: &[String],
    reason: &str,
) -> Result<Verification, ValidationErrors> {
    let mut valid_ids = round.specification.target_ids();
    valid_ids.extend(project.list_built_acceptance().map(|result| result.target.id));
    let findings = project.validation.findings.iter().chain(&round.findings);
    valid_ids.extend(findings.map(|finding| finding.id));
    let mut errors = ValidationErrors::default();
    if targets.is_empty() {
        errors.push("`targets` is empty: name what the evidence is about");
    }
    let text = errors.require_text(reason, "`reason`");
    let mut targets = errors.require_ids(targets, &valid_ids, "`targets`");
    let method = VerificationMethod::Check(criterion);
    let id = match round.collected_checks.iter().find(|earlier| earlier.method == method) {
        Some(earlier) => {
            targets.extend(&earlier.targets);
            earlier.id
        }
        None => round.collect_used_ids().allocate(IdKind::Verification),
    };
    let responsibility = Responsibility::Both;
    errors.into_result(Verification { id, text, targets, responsibility, method })
}

/// Requires `id` to name a collected check of `round`, and a non-blank `reason`.
pub(crate) fn validate_withdrawal(
    round: &Round,
    id: &str,
    reason: &str,
) -> Result<WithdrawnCheck, ValidationErrors> {
    let mut errors = ValidationErrors::default();
    let collected_ids = round.collected_checks.iter().map(|check| check.id).collect();
    let id = errors.require_id(id, &collected_ids, "a withdrawal of a collected check");
    let reason = errors.require_text(reason, "`reason`");
    match round.collected_checks.iter().find(|check| Some(check.id) == id) {
        Some(check) => errors.into_result(WithdrawnCheck { verification: check.clone(), reason }),
        None => Err(errors),
    }
}
