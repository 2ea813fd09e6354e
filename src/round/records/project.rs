//! The three Artifacts, and how each Record updates them.
//!
//! A commit and `surety rebuild` both call [`Project::apply_record`], so their results are equal.

use std::collections::BTreeSet;

use crate::round::{
    AcceptanceResult, Design, DesignArtifact, Finding, FindingStatus, Id, IdAllocator,
    MaintenanceAction, MaintenanceRecord, Record, RecordBody, RecordIndex, RecordIndexEntry,
    RecordedVerification, RequirementChange, RequirementNode, RequirementTree,
    RequirementsArtifact, RoundDesign, RoundName, RoundResult, SolutionRecord, Specification,
    Target, TargetAssessment, TargetVerdict, ValidationArtifact, ValidationRecord,
};
use crate::workspace::Hash;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Project {
    pub requirements: RequirementsArtifact,
    pub designs: DesignArtifact,
    pub validation: ValidationArtifact,
}

impl Project {
    pub(crate) fn record_indexes(&self) -> [&RecordIndex; 3] {
        [&self.requirements.index, &self.designs.index, &self.validation.index]
    }

    pub(crate) fn find_latest_record(&self) -> Option<&RecordIndexEntry> {
        let last_entries =
            self.record_indexes().into_iter().filter_map(|index| index.records.last());
        last_entries.max_by_key(|entry| (entry.sequence, entry.name))
    }

    pub(crate) fn compute_next_sequence(&self) -> u64 {
        self.find_latest_record().map_or(0, |entry| entry.sequence).saturating_add(1)
    }

    /// Returns 0 if there is no round yet.
    pub(crate) fn find_last_round_number(&self) -> u32 {
        let entries = self.requirements.index.records.iter();
        entries.map(|entry| entry.name.round.number()).max().unwrap_or(0)
    }

    pub fn compute_highest_ids(&self) -> IdAllocator {
        let mut highest_ids = IdAllocator::default();
        self.record_indexes().into_iter().for_each(|index| highest_ids.merge(&index.highest_ids));
        highest_ids
    }

    /// Returns a hash that changes whenever the requirements do. It covers only the Record index,
    /// which determines them.
    pub fn hash_requirements(&self) -> Hash {
        Hash::from_json(&self.requirements.index)
    }

    /// Collects the IDs of all requirement nodes and findings.
    pub(crate) fn collect_ids(&self) -> BTreeSet<Id> {
        let findings = self.validation.findings.iter().map(|finding| finding.id);
        self.requirements.objects.nodes().map(|node| node.id).chain(findings).collect()
    }

    pub(crate) fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.validation.findings.iter().filter(|finding| finding.is_open())
    }

    /// Finds the last result of the acceptance `node`, unless its text has changed since.
    pub(crate) fn find_last_result(&self, node: &RequirementNode) -> Option<&AcceptanceResult> {
        self.find_result_by_id(node.id).filter(|result| result.target.text == node.text)
    }

    /// The verifications that the acceptance `id` last had, even if its text has changed since.
    pub(crate) fn get_last_verifications(&self, id: Id) -> &[RecordedVerification] {
        self.find_result_by_id(id).map_or(&[], |result| &result.verifications)
    }

    fn find_result_by_id(&self, id: Id) -> Option<&AcceptanceResult> {
        let results = &self.validation.acceptance;
        results.get(results.binary_search_by_key(&id, |result| result.target.id).ok()?)
    }

    /// Finds the result of `target`, which is in the form that a Record stores.
    fn find_result_mut(&mut self, target: &Target) -> Option<&mut AcceptanceResult> {
        let target = self.canonicalize_target(target);
        self.validation.acceptance.iter_mut().find(|result| result.target == target)
    }

    /// Lists the results of the current acceptance that a finished round has built.
    pub(crate) fn list_built_acceptance(&self) -> impl Iterator<Item = &AcceptanceResult> {
        let results =
            self.requirements.objects.nodes().filter_map(|node| self.find_last_result(node));
        results.filter(|result| !result.verifications.is_empty())
    }

    /// Lists the built acceptance that is not a target of `specification`, and so must not regress.
    pub(crate) fn list_earlier_acceptance(
        &self,
        specification: &Specification,
    ) -> impl Iterator<Item = &AcceptanceResult> {
        let targets = specification.target_ids();
        self.list_built_acceptance().filter(move |result| !targets.contains(&result.target.id))
    }

    /// Applies the next `record`. Records must be applied in order of `sequence`, then `name`.
    pub fn apply_record(&mut self, record: &Record, hash: Hash) {
        let round = record.name.round;
        match &record.body {
            RecordBody::Specification(body) => {
                self.requirements.index.add_record(record, hash);
                self.apply_changes(&body.proposal.changes, &body.snapshot, round);
            }
            RecordBody::Solution(body) => {
                self.designs.index.add_record(record, hash);
                let design = self.canonicalize_design(body, round);
                self.designs.rounds.retain(|earlier| earlier.round != round);
                self.designs.rounds.push(RoundDesign { round, design });
            }
            RecordBody::Implementation(_) => {}
            RecordBody::Validation(body) => {
                self.validation.index.add_record(record, hash);
                self.apply_validation(body, round);
            }
            RecordBody::Maintenance(body) => {
                self.requirements.index.add_record(record, hash);
                self.designs.index.add_record(record, hash);
                self.validation.index.add_record(record, hash);
                self.apply_maintenance(body, round);
            }
        }
    }

    /// Returns the project's current ID for the object that the round `origin` allocated as `id`. A
    /// later merge can add a tag to it, so Records store the origin of every object they mention.
    fn canonicalize_id(&self, id: Id, origin: RoundName) -> Id {
        let tagged_id = id.with_tag(origin);
        let is_disambiguated =
            self.record_indexes().iter().any(|index| index.disambiguated_ids.contains(&tagged_id));
        if is_disambiguated { tagged_id } else { id.without_tag() }
    }

    fn canonicalize_target(&self, target: &Target) -> Target {
        Target { id: self.canonicalize_id(target.id, target.origin), ..target.clone() }
    }

    fn canonicalize_node(&self, node: &RequirementNode, tree: &RequirementTree) -> RequirementNode {
        let parent = node.parent.and_then(|id| tree.get(id));
        let parent = parent.map(|parent| self.canonicalize_id(parent.id, parent.origin));
        RequirementNode { id: self.canonicalize_id(node.id, node.origin), parent, ..node.clone() }
    }

    fn apply_changes(
        &mut self,
        changes: &[RequirementChange],
        snapshot: &RequirementTree,
        round: RoundName,
    ) {
        for change in changes {
            match change {
                RequirementChange::Add { after } => {
                    let node = self.canonicalize_node(after, snapshot);
                    if self.requirements.objects.get(node.id).is_none() {
                        self.requirements.objects.insert(node);
                    }
                    self.restore_ancestors(after.id, snapshot, round)
                }
                RequirementChange::Update { before, after } => {
                    self.restore_ancestors(after.id, snapshot, round);
                    self.update_node(before, after, snapshot);
                }
                RequirementChange::Retire { .. } => {}
            }
        }
        // `changes` is sorted from root to leaf, so the reverse order retires children first.
        for change in changes.iter().rev() {
            if let RequirementChange::Retire { before } = change {
                self.retire_node(before, round);
            }
        }
    }

    /// Inserts the node `id` and its ancestors from `snapshot` if they are missing. Another branch
    /// may have retired them, and a merge must not lose text.
    fn restore_ancestors(&mut self, id: Id, snapshot: &RequirementTree, round: RoundName) {
        for node in snapshot.ancestors(id) {
            let mut node = self.canonicalize_node(node, snapshot);
            if self.requirements.objects.get(node.id).is_none() {
                node.merge_conflict = (node.origin != round).then(|| "retired it".to_owned());
                self.requirements.objects.insert(node);
            }
        }
    }

    /// Merges the update from `before` to `after` into the current node. If another branch also
    /// changed the text, `after` wins and `merge_conflict` keeps the other text.
    fn update_node(
        &mut self,
        before: &RequirementNode,
        after: &RequirementNode,
        snapshot: &RequirementTree,
    ) {
        let canonical = self.canonicalize_node(after, snapshot);
        let Some(mut node) = self.requirements.objects.get(canonical.id).cloned() else { return };
        if node.merge_conflict == before.merge_conflict {
            node.merge_conflict = None;
        }
        if before.parent != after.parent {
            node.parent = canonical.parent;
        }
        if before.text != after.text && node.text != after.text {
            if node.text != before.text {
                node.merge_conflict = Some(format!("worded it: {}", node.text));
            }
            node.text = canonical.text;
        }
        self.requirements.objects.insert(node);
    }

    /// Removes the node, or marks a conflict if another branch changed its text or added children.
    fn retire_node(&mut self, before: &RequirementNode, round: RoundName) {
        let id = self.canonicalize_id(before.id, before.origin);
        let objects = &mut self.requirements.objects;
        let Some(node) = objects.get(id) else { return };
        if objects.has_children(id) || node.text != before.text {
            let merge_conflict = Some(format!("retired it, in round {round}"));
            objects.insert(RequirementNode { merge_conflict, ..node.clone() });
        } else {
            objects.remove(id);
        }
    }

    fn canonicalize_design(&self, record: &SolutionRecord, round: RoundName) -> Design {
        let convert_id = |id| {
            let replaced = record.design.replacements.iter().map(|replacement| &replacement.target);
            let target = record.targets.iter().chain(replaced).find(|target| target.id == id);
            self.canonicalize_id(id, target.map_or(round, |target| target.origin))
        };
        let convert_ids = |ids: &BTreeSet<Id>| ids.iter().copied().map(convert_id).collect();
        let mut design = record.design.clone();
        for item in &mut design.items {
            item.id = convert_id(item.id);
            item.work = convert_ids(&item.work);
            item.after = convert_ids(&item.after);
        }
        for verification in &mut design.verifications {
            verification.id = convert_id(verification.id);
            verification.targets = convert_ids(&verification.targets);
        }
        for replacement in &mut design.replacements {
            replacement.target = self.canonicalize_target(&replacement.target);
        }
        design
    }

    fn apply_validation(&mut self, record: &ValidationRecord, round: RoundName) {
        let assessment = &record.assessment;
        self.validation.rounds.push(RoundResult {
            round,
            summary: record.summary.clone(),
            outcome: record.outcome,
            totals: record.totals,
        });
        for TargetAssessment { target, verdict, .. } in &assessment.targets {
            self.record_verdict(target, *verdict, record, round);
        }
        for target in &record.replaced {
            let verifications = self.list_verifications_for(target, record, round);
            if let Some(result) = self.find_result_mut(target) {
                result.verifications = verifications;
                result.is_check_replaced = false;
            }
        }
        for (targets, regressed_in) in
            [(&assessment.regressed, Some(round)), (&assessment.recovered, None)]
        {
            for target in targets {
                if let Some(result) = self.find_result_mut(target) {
                    result.regressed_in = regressed_in;
                }
            }
        }
        for update in &assessment.updates {
            let note = format!("{} in round {round}: {}", update.status, update.note);
            self.update_finding(
                self.canonicalize_id(update.id, update.origin),
                update.status,
                note,
            );
        }
        self.add_findings(&assessment.findings, round);
    }

    fn apply_maintenance(&mut self, record: &MaintenanceRecord, round: RoundName) {
        match &record.action {
            MaintenanceAction::ReplaceCheck { replacement, after } => {
                let id = self.canonicalize_id(after.id, round);
                if let Some(result) = self.find_result_mut(&replacement.target) {
                    result.verifications = vec![RecordedVerification { id, ..after.clone() }];
                    result.is_check_replaced = true;
                }
            }
            MaintenanceAction::EditRequirements { changes, snapshot } => {
                self.apply_changes(changes, snapshot, round);
                for change in changes {
                    if let RequirementChange::Update { before, after } = change
                        && let Some(result) = self.find_result_mut(&before.into())
                    {
                        result.target.text.clone_from(&after.text);
                    }
                }
            }
            MaintenanceAction::DismissFinding(finding) => {
                let id = self.canonicalize_id(finding.id, finding.origin);
                let note = format!("dismissed by the user: {}", record.reason);
                self.update_finding(id, FindingStatus::Dismissed, note);
            }
            MaintenanceAction::AbandonRound { changes, snapshot, findings } => {
                self.apply_changes(changes, snapshot, round);
                self.designs.rounds.retain(|design| design.round != round);
                self.add_findings(findings, round);
            }
        }
    }

    fn update_finding(&mut self, id: Id, status: FindingStatus, note: String) {
        if let Some(finding) = self.validation.findings.iter_mut().find(|finding| finding.id == id)
        {
            finding.status = status;
            finding.notes.push(note);
        }
    }

    fn add_findings(&mut self, findings: &[Finding], round: RoundName) {
        for finding in findings {
            let targets =
                finding.targets.iter().map(|target| self.canonicalize_target(target)).collect();
            let id = self.canonicalize_id(finding.id, round);
            self.validation.findings.push(Finding { id, targets, ..finding.clone() });
        }
    }

    /// Lists the verifications that the design of `round` has for `target`.
    fn list_verifications_for(
        &self,
        target: &Target,
        record: &ValidationRecord,
        round: RoundName,
    ) -> Vec<RecordedVerification> {
        (record.verifications.iter())
            .filter(|verification| verification.targets.contains(&target.id))
            .map(|verification| RecordedVerification {
                id: self.canonicalize_id(verification.id, round),
                method: verification.method.clone(),
            })
            .collect()
    }

    fn record_verdict(
        &mut self,
        recorded_target: &Target,
        verdict: TargetVerdict,
        record: &ValidationRecord,
        round: RoundName,
    ) {
        let target = self.canonicalize_target(recorded_target);
        let node = self.requirements.objects.get(target.id);
        let Some(node) = node.filter(|node| node.text == target.text) else { return };

        // The verifications are a valid recheck only if they agree with the verdict.
        let is_designed =
            |id| record.verifications.iter().any(|verification| verification.id == id);
        let has_failed_check = (record.evidence.iter())
            .filter(|evidence| evidence.targets.contains(&recorded_target.id))
            .filter(|evidence| evidence.is_failed() && !evidence.is_observed())
            .any(|evidence| evidence.verification_id().is_some_and(is_designed));
        let verifications = if verdict == TargetVerdict::Verified
            || (verdict == TargetVerdict::Failed && has_failed_check)
        {
            self.list_verifications_for(recorded_target, record, round)
        } else {
            // Keep the verifications from the earlier round that built the acceptance.
            self.find_last_result(node)
                .map(|result| result.verifications.clone())
                .unwrap_or_default()
        };
        let result = AcceptanceResult {
            target,
            round,
            verdict,
            regressed_in: None,
            verifications,
            is_check_replaced: false,
        };
        let id = node.id;
        let results = &mut self.validation.acceptance;
        let index = results.partition_point(|other| other.target.id < id);
        let replaced_count =
            usize::from(results.get(index).is_some_and(|other| other.target.id == id));
        results.splice(index..index + replaced_count, [result]);
    }
}
