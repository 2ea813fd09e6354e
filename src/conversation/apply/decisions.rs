//! Applies decision requests and responses.

use std::sync::Arc;

use crate::conversation::{
    BatchState, ConversationState, Decision, DecisionRequest, DecisionResponse, TranscriptEntry,
};
use crate::id::DecisionId;

impl ConversationState {
    pub(super) fn apply_decision_requested(&mut self, request: &DecisionRequest) {
        self.take_pending_decision();
        let id = DecisionId::from_index(self.decisions.len());
        let entry_index = match request {
            DecisionRequest::Batch { id, .. } => self.batch(*id).map(|batch| batch.entry_index),
            _ => None,
        };
        let entry_index =
            entry_index.unwrap_or_else(|| self.transcript.push(TranscriptEntry::Decision(id)));
        self.transcript.touch_entry(entry_index);
        self.decisions.push(Decision { id, request: request.clone(), response: None, entry_index });
        self.pending_decision = Some(id);
        if let DecisionRequest::Command { later_commands, .. } = request
            && !later_commands.is_empty()
        {
            self.context.history.group_decision = Some(id);
        }
    }

    pub(super) fn apply_decision_made(&mut self, response: &DecisionResponse) {
        let Some(id) = self.take_pending_decision() else { return };
        let Some(decision) = self.decisions.last_mut() else { return };
        decision.response = Some(response.clone());
        self.unconsumed_decisions.push(id);
        if let DecisionRequest::Question { question, .. } = &decision.request {
            let text = decision.request.get_response_text(response);
            self.work.answers.extend(text.map(|text| (question.clone(), text.to_owned())));
        }
        // Feedback on other decisions does not change what the user requests.
        let is_user_input = matches!(
            decision.request,
            DecisionRequest::Batch { .. } | DecisionRequest::Question { .. }
        );
        if let (&DecisionRequest::Batch { id, .. }, DecisionResponse::Reject(feedback)) =
            (&decision.request, response)
        {
            self.close_batch(id, BatchState::Rejected, feedback);
        }
        match response.text() {
            Some(text) if is_user_input => self.record_user_input(text.into()),
            text => self.unanswered_inputs.extend(text.map(Arc::from)),
        }
    }

    /// Cancels the pending decision, and discards the unconsumed responses.
    pub(super) fn clear_decisions(&mut self) {
        self.take_pending_decision();
        self.unconsumed_decisions.clear();
    }

    /// Discards the unconsumed responses to the requests that satisfy `predicate`. Returns whether
    /// one of them was an approval.
    pub(super) fn consume_responses(
        &mut self,
        predicate: impl Fn(&DecisionRequest) -> bool,
    ) -> bool {
        let mut was_approved = false;
        let mut ids = std::mem::take(&mut self.unconsumed_decisions);
        ids.retain(|&id| match self.decision(id) {
            Some(Decision { request, response, .. }) if predicate(request) => {
                was_approved |= response.as_ref().is_some_and(DecisionResponse::is_approval);
                false
            }
            _ => true,
        });
        self.unconsumed_decisions = ids;
        was_approved
    }

    fn take_pending_decision(&mut self) -> Option<DecisionId> {
        let id = self.pending_decision.take()?;
        self.transcript.touch_entry(self.decision(id)?.entry_index);
        Some(id)
    }
}
