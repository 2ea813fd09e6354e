//! The arguments of `submit_design`.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::validation_errors::collect_non_blank;
use crate::round::id::format_ids;
use crate::round::{
    AcceptanceResult, CheckReplacement, CitableSources, Design, DesignItem, DesignObject, Event,
    Id, IdAllocator, IdKind, ObjectChange, Project, Responsibility, Round, Scope, Specification,
    ValidationErrors, Verification, VerificationMethod,
};
use crate::verify::Criterion;

/// The schema description of the `check` argument of `submit_design` and `collect`.
pub(crate) const CHECK_DESCRIPTION: &str = "command(command) must exit 0; present or absent(file, text), \
    exact text, file may be a glob or \"*\"; exists(file); structure(file); \
    kanban(file, card, list, done)";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct SubmittedDesign {
    summary: String,
    objects: Vec<SubmittedObject>,
    #[schemars(default)]
    constraints: Vec<String>,
    items: Vec<SubmittedItem>,
    verifications: Vec<SubmittedVerification>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
struct SubmittedObject {
    path: String,
    change: ObjectChange,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
struct SubmittedItem {
    /// Your own name for the item
    #[serde(rename = "ref")]
    name: String,
    text: String,
    /// WORK IDs
    work: Vec<String>,
    paths: Vec<String>,
    /// Refs of items that come first
    #[schemars(default)]
    after: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
struct SubmittedVerification {
    text: String,
    /// ACC and CRIT IDs. Naming an earlier ACC replaces its checks
    targets: Vec<String>,
    #[schemars(required)]
    responsibility: Option<Responsibility>,
    // Parsed during validation, so that a malformed check is reported with the other errors.
    #[schemars(with = "Criterion", default, description = CHECK_DESCRIPTION)]
    check: Value,
    /// What to observe, instead of a check
    procedure: Option<String>,
}

impl SubmittedDesign {
    /// Validates the objects, the item order and the coverage of `round`'s specification.
    /// `validate_criterion` rejects a check whose result could never be meaningful.
    pub fn validate(
        self,
        round: &Round,
        project: &Project,
        sources: &CitableSources,
        validate_criterion: &dyn Fn(Criterion) -> Result<Criterion, String>,
    ) -> Result<Event, ValidationErrors> {
        let mut validator = DesignValidator {
            specification: &round.specification,
            earlier_acceptance: project.list_earlier_acceptance(&round.specification).collect(),
            previous_design: round.confirmed_design.as_ref(),
            sources,
            validate_criterion,
            ids: round.ids.clone(),
            errors: ValidationErrors::default(),
        };
        let mut design = Design {
            summary: validator.errors.require_text(&self.summary, "`summary`"),
            objects: validator.validate_objects(&self.objects),
            constraints: collect_non_blank(&self.constraints),
            items: validator.validate_items(&self.items),
            verifications: validator.validate_verifications(&self.verifications),
            replacements: Vec::new(),
        };
        design.replacements = validator.list_replacements(&design);
        validator.validate_coverage(&self);
        validator.errors.into_result(Event::DesignAccepted(design))
    }

    pub(super) fn list_object_paths(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().map(|object| object.path.as_str())
    }
}

struct DesignValidator<'a> {
    specification: &'a Specification,
    earlier_acceptance: Vec<&'a AcceptanceResult>,
    /// The design being amended. Items with the same `ref` and verifications with the same `text`
    /// keep their IDs.
    previous_design: Option<&'a Design>,
    sources: &'a CitableSources<'a>,
    validate_criterion: &'a dyn Fn(Criterion) -> Result<Criterion, String>,
    ids: IdAllocator,
    errors: ValidationErrors,
}

impl DesignValidator<'_> {
    fn validate_objects(&mut self, submitted: &[SubmittedObject]) -> Vec<DesignObject> {
        let mut objects = Vec::new();
        for SubmittedObject { path, change } in submitted {
            let Some(path) = self.sources.files.resolve_path(path) else {
                self.errors.push(format!("the object `{path}` is outside the workspace"));
                continue;
            };
            let object = DesignObject { path, change: *change };
            // An object of the previous design is already validated, and implementing that design
            // may have removed its file.
            if self.previous_design.is_none_or(|design| !design.objects.contains(&object)) {
                self.validate_new_object(&object);
            }
            objects.push(object);
        }
        objects
    }

    fn validate_new_object(&mut self, DesignObject { path, change }: &DesignObject) {
        let is_read = self.sources.read_paths.iter().any(|file| file.strip_prefix(path).is_some());
        if *change != ObjectChange::Add && !self.sources.files.exists(path) {
            self.errors
                .push(format!("{path} does not exist: correct the path, or make it an `add`"));
        } else if *change == ObjectChange::Modify && !is_read {
            self.errors.push(format!("{path} is to be modified, but you have not read it"));
        }
    }

    /// Returns the items in dependency order.
    fn validate_items(&mut self, submitted: &[SubmittedItem]) -> Vec<DesignItem> {
        // Assign all IDs first, because `after` may refer to a later item.
        let mut ids = Vec::new();
        let mut ids_by_ref = BTreeMap::new();
        for item in submitted {
            let name = item.name.trim();
            let id = self.assign_item_id(name);
            if !name.is_empty() && ids_by_ref.insert(name, id).is_some() {
                self.errors.push(format!("two items have the ref `{name}`"));
            }
            ids.push(id);
        }
        let items = (1..)
            .zip(submitted)
            .zip(ids)
            .map(|((number, item), id)| self.validate_item(item, number, id, &ids_by_ref))
            .collect();
        sort_topologically(items, &mut self.errors)
    }

    fn assign_item_id(&mut self, name: &str) -> Id {
        let mut previous_items = self.previous_design.into_iter().flat_map(|design| &design.items);
        previous_items
            .find(|item| !name.is_empty() && item.name == name)
            .map_or_else(|| self.ids.allocate(IdKind::Item), |item| item.id)
    }

    fn validate_item(
        &mut self,
        item: &SubmittedItem,
        number: usize,
        id: Id,
        ids_by_ref: &BTreeMap<&str, Id>,
    ) -> DesignItem {
        let errors = &mut self.errors;
        let label = format!("item {number}");
        let work_ids = self.specification.work_ids();
        if item.work.is_empty() {
            errors.push(format!("{label} has no `work`: name some of {}", format_ids(&work_ids)));
        }
        if item.paths.is_empty() {
            errors
                .push(format!("{label} has no `paths`: name the files that it changes or reuses"));
        }
        for error in item.paths.iter().filter_map(|path| Scope::validate_pattern(path).err()) {
            errors.push(format!("{label}: {error}"));
        }
        let mut dependencies = BTreeSet::new();
        for name in &item.after {
            if let Some(&dependency) = ids_by_ref.get(name.trim()) {
                dependencies.insert(dependency);
            } else {
                errors.push(format!("{label} comes after `{name}`, which is no item's ref"));
            }
        }
        DesignItem {
            id,
            name: item.name.trim().to_owned(),
            text: errors.require_text(&item.text, format_args!("the text of {label}")),
            work: errors.require_ids(&item.work, &work_ids, format_args!("the `work` of {label}")),
            paths: collect_non_blank(&item.paths),
            after: dependencies,
        }
    }

    fn validate_verifications(&mut self, submitted: &[SubmittedVerification]) -> Vec<Verification> {
        let mut target_ids = self.specification.target_ids();
        target_ids.extend(self.earlier_acceptance.iter().map(|result| result.target.id));
        let mut previous_verifications: Vec<&Verification> =
            self.previous_design.into_iter().flat_map(|design| &design.verifications).collect();
        let mut verifications = Vec::new();
        for (number, verification) in (1..).zip(submitted) {
            let errors = &mut self.errors;
            let label = format!("verification {number}");
            let text = errors.require_text(&verification.text, format_args!("the text of {label}"));
            let targets = errors.require_ids(&verification.targets, &target_ids, &label);
            if verification.targets.is_empty() {
                errors.push(format!("{label} has no `targets`"));
            }
            if verification.responsibility.is_none() {
                errors.push(format!("{label} needs a `responsibility`"));
            }
            match (self.parse_method(verification), verification.responsibility) {
                (Err(error), _) => self.errors.push(format!("{label}: {error}")),
                (Ok(method), Some(responsibility)) => {
                    let id = previous_verifications
                        .extract_if(.., |previous| previous.text == text)
                        .next()
                        .map_or_else(|| self.ids.allocate(IdKind::Verification), |same| same.id);
                    verifications.push(Verification { id, text, targets, responsibility, method });
                }
                (Ok(_), None) => {}
            }
        }
        verifications
    }

    fn list_replacements(&self, design: &Design) -> Vec<CheckReplacement> {
        (self.earlier_acceptance.iter())
            .filter(|result| design.list_verifications_for(result.target.id).next().is_some())
            .map(|result| CheckReplacement {
                target: result.target.clone(),
                before: result.verifications.clone(),
            })
            .collect()
    }

    fn parse_method(
        &self,
        submitted: &SubmittedVerification,
    ) -> Result<VerificationMethod, String> {
        let procedure = submitted.procedure.as_deref().unwrap_or_default().trim();
        let check = &submitted.check;
        let has_check =
            !check.is_null() && check.as_object().is_none_or(|fields| !fields.is_empty());
        match (has_check, procedure) {
            (false, "") => Err("give a `check`, or a `procedure` if no check applies".to_owned()),
            (false, procedure) => Ok(VerificationMethod::Procedure(procedure.to_owned())),
            (true, "") => {
                let criterion =
                    Criterion::deserialize(check).map_err(|error| format!("`check`: {error}"))?;
                (self.validate_criterion)(criterion).map(VerificationMethod::Check)
            }
            (true, _) => Err("give a `check` or a `procedure`, not both".to_owned()),
        }
    }

    /// Requires an item for each work item and a verification for each target. Reads `submitted`
    /// and not the validated design, so that an invalid entry is not also reported as missing.
    fn validate_coverage(&mut self, submitted: &SubmittedDesign) {
        let work_references = submitted.items.iter().flat_map(|item| &item.work);
        for id in find_unreferenced_ids(self.specification.work_ids(), work_references) {
            self.errors.push(format!("{id} has no item: name it in an item's `work`"));
        }
        let target_references =
            submitted.verifications.iter().flat_map(|verification| &verification.targets);
        for id in find_unreferenced_ids(self.specification.target_ids(), target_references) {
            self.errors.push(format!("{id} has no verification: name it in one's `targets`"));
        }
    }
}

fn find_unreferenced_ids<'a>(
    mut ids: BTreeSet<Id>,
    references: impl Iterator<Item = &'a String>,
) -> BTreeSet<Id> {
    for id in references.filter_map(|reference| reference.parse().ok()) {
        ids.remove(&id);
    }
    ids
}

/// Sorts each item after its dependencies, and otherwise preserves the order of `unsorted`.
fn sort_topologically(
    mut unsorted: Vec<DesignItem>,
    errors: &mut ValidationErrors,
) -> Vec<DesignItem> {
    let mut sorted = Vec::new();
    let mut sorted_ids = BTreeSet::new();
    while let Some(index) = unsorted.iter().position(|item| item.after.is_subset(&sorted_ids)) {
        let item = unsorted.remove(index);
        sorted_ids.insert(item.id);
        sorted.push(item);
    }
    if !unsorted.is_empty() {
        let names: Vec<String> = unsorted.iter().map(|item| format!("`{}`", item.name)).collect();
        errors.push(format!("`after` has a cycle, so {} can never start", names.join(", ")));
    }
    sorted
}
