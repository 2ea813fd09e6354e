//! Decides how to shorten a history that exceeds its token budget. No I/O.

/// The size of the system prompt and the tools in a workspace without instruction files.
pub(crate) const TYPICAL_PREAMBLE_TOKENS: u64 = 2_000;

/// A fifth of the context window is reserved for the reply, up to this limit.
const MAX_REPLY_TOKENS: u64 = 32_000;
const MAX_SUMMARY_TOKENS: u64 = 1_500;

/// The estimated size of one message.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MessageTokens {
    pub role: Role,
    pub total: u64,
    /// The part of `total` that pruning removes.
    pub prunable: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CompactionAction {
    /// Drop the tool output in the first `message_count` messages.
    Prune { message_count: usize },
    /// Replace the first `message_count` messages by a summary and `summary_tokens` of notes.
    Compact { message_count: usize, summary_tokens: u64 },
}

/// The token limits of a history.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TokenBudget {
    /// Leaves enough for a long reply.
    pub soft_limit: u64,
    /// Leaves enough for a short one.
    hard_limit: u64,
}

impl TokenBudget {
    /// `preamble_tokens` is the size of the system prompt and the tools.
    pub(crate) fn from_context_window(context_window: u64, preamble_tokens: u64) -> Self {
        let reply_tokens = (context_window / 5).min(MAX_REPLY_TOKENS);
        let available = context_window.saturating_sub(preamble_tokens);
        Self {
            soft_limit: available.saturating_sub(reply_tokens),
            hard_limit: available.saturating_sub(reply_tokens / 2),
        }
    }

    pub(crate) fn with_limit(self, tokens: u64) -> Self {
        Self { soft_limit: self.soft_limit.min(tokens), hard_limit: self.hard_limit.min(tokens) }
    }

    /// Returns `None` if the history fits or no action would help. `state_tokens` is the size of
    /// the state summary.
    ///
    /// An action frees much more than necessary, because each one invalidates the prompt cache.
    pub(crate) fn select_action(
        self,
        history: &[MessageTokens],
        state_tokens: u64,
    ) -> Option<CompactionAction> {
        let total = sum_tokens(history);
        if total <= self.soft_limit {
            return None;
        }
        // The model has not yet seen what came after its last reply.
        let last_reply_index =
            history.iter().rposition(|message| message.role == Role::Assistant).unwrap_or_default();
        let (older, unseen) = history.split_at(last_reply_index);
        let message_count = match (state_tokens + sum_tokens(unseen))
            .saturating_sub(self.hard_limit)
        {
            0 => {
                let (message_count, freed) = plan_pruning(older, total - self.soft_limit / 2);
                if total - freed <= self.soft_limit * 3 / 4 {
                    return Some(CompactionAction::Prune { message_count });
                }
                let fallback_count =
                    (total - freed <= self.hard_limit && freed > 0).then_some(message_count);
                let compaction =
                    self.plan_compaction(history, self.find_recent_start(history), state_tokens);
                return compaction
                    .or(fallback_count
                        .map(|message_count| CompactionAction::Prune { message_count }));
            }
            excess => match plan_pruning(unseen, excess) {
                (message_count, freed) if freed >= excess => last_reply_index + message_count,
                _ => return self.plan_compaction(history, history.len(), state_tokens),
            },
        };
        Some(CompactionAction::Prune { message_count })
    }

    /// The index of the first message that a compaction keeps. It keeps at least the last reply.
    pub(crate) fn find_recent_start(self, history: &[MessageTokens]) -> usize {
        let mut start = history.len();
        let mut kept_tokens = 0;
        for (index, message) in history.iter().enumerate().rev() {
            kept_tokens += message.total;
            if kept_tokens > self.soft_limit / 4 && start < history.len() {
                break;
            }
            if message.role == Role::Assistant {
                start = index;
            }
        }
        start
    }

    /// `None` if it would free less than a quarter.
    pub(crate) fn plan_compaction(
        self,
        history: &[MessageTokens],
        message_count: usize,
        state_tokens: u64,
    ) -> Option<CompactionAction> {
        let remaining = state_tokens + sum_tokens(history.get(message_count..)?);
        let spare = (sum_tokens(history) * 3 / 4).checked_sub(remaining)?;
        let summary_tokens =
            spare.min(self.hard_limit.saturating_sub(remaining)).min(self.soft_limit / 5);
        Some(CompactionAction::Compact {
            message_count,
            summary_tokens: summary_tokens.min(MAX_SUMMARY_TOKENS),
        })
    }
}

pub(crate) fn sum_tokens(history: &[MessageTokens]) -> u64 {
    history.iter().map(|message| message.total).sum()
}

/// Returns how many of the oldest messages to prune to free `target_tokens`, and the tokens freed.
fn plan_pruning(messages: &[MessageTokens], target_tokens: u64) -> (usize, u64) {
    let mut freed = 0;
    let last_index = messages.iter().position(|message| {
        freed += message.prunable;
        freed >= target_tokens
    });
    (last_index.map_or(messages.len(), |index| index + 1), freed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BUDGET: TokenBudget = TokenBudget { soft_limit: 1000, hard_limit: 1200 };
    const STATE_SUMMARY_TOKENS: u64 = 100;

    fn build_message_tokens(role: Role, total: u64) -> MessageTokens {
        MessageTokens {
            role,
            total,
            prunable: if role == Role::Tool { total.saturating_sub(10) } else { 0 },
        }
    }

    /// A request, then replies of the first size, each with a result of the second.
    fn build_history(request: u64, exchanges: &[(u64, u64)]) -> Vec<MessageTokens> {
        let exchanges = exchanges.iter().flat_map(|&(reply, result)| {
            [build_message_tokens(Role::Assistant, reply), build_message_tokens(Role::Tool, result)]
        });
        [build_message_tokens(Role::User, request)].into_iter().chain(exchanges).collect()
    }

    #[test]
    fn oldest_tool_output_is_pruned_first() {
        for (exchanges, expected) in [
            (vec![(10, 300); 3], None),
            (vec![(10, 300); 4], Some(CompactionAction::Prune { message_count: 7 })),
            (
                vec![(200, 20); 5],
                Some(CompactionAction::Compact { message_count: 9, summary_tokens: 200 }),
            ),
            (vec![(10, 50), (10, 5000)], Some(CompactionAction::Prune { message_count: 5 })),
            (
                vec![(5000, 20)],
                Some(CompactionAction::Compact { message_count: 3, summary_tokens: 200 }),
            ),
        ] {
            assert_eq!(
                BUDGET.select_action(&build_history(50, &exchanges), STATE_SUMMARY_TOKENS),
                expected,
                "{exchanges:?}"
            );
        }
    }

    #[test]
    fn oversized_user_message_is_not_compacted() {
        assert_eq!(
            BUDGET.select_action(&build_history(5000, &[]), 5000 + STATE_SUMMARY_TOKENS),
            None
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn compaction_terminates_within_budget(
            exchanges in prop::collection::vec((1..1500u64, 1..3000u64), 0..12),
        ) {
            let mut history = build_history(50, &exchanges);
            while let Some(action) = BUDGET.select_action(&history, STATE_SUMMARY_TOKENS) {
                let previous_total = sum_tokens(&history);
                match action {
                    CompactionAction::Prune { message_count } => for message in &mut history[..message_count] {
                        message.total -= std::mem::take(&mut message.prunable);
                    },
                    CompactionAction::Compact { message_count, summary_tokens } => {
                        prop_assert!(history.get(message_count).is_none_or(|kept| kept.role != Role::Tool));
                        history.splice(..message_count, [build_message_tokens(Role::User, STATE_SUMMARY_TOKENS + summary_tokens)]);
                    }
                }
                prop_assert!(sum_tokens(&history) < previous_total);
            }
            prop_assert!(sum_tokens(&history) <= BUDGET.hard_limit, "{history:?}");
        }
    }
}
