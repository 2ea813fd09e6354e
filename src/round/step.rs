//! The four stages of a round, their steps, and the outcomes of a round.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumCount,
)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    #[default]
    Specification,
    Solution,
    Implementation,
    Validation,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum RoundStep {
    #[default]
    Prepare,
    Analyze,
    #[strum(to_string = "check scope")]
    CheckScope,
    #[strum(to_string = "check analysis")]
    CheckAnalysis,
    Draft,
    Design,
    Implement,
    Verify,
    Observe,
    Assess,
    Check,
    Resolve,
    Confirm,
    Commit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RoundOutcome {
    Verified,
    Failed,
    Abandoned,
}

impl Stage {
    pub const ALL: [Self; Self::COUNT] =
        [Self::Specification, Self::Solution, Self::Implementation, Self::Validation];

    /// The stage's steps in order. `Observe` and `Resolve` are skipped unless needed.
    #[cfg(test)]
    pub(crate) fn steps(self) -> &'static [RoundStep] {
        use RoundStep::*;
        match self {
            Self::Specification => {
                &[Prepare, Analyze, CheckScope, Resolve, Draft, Check, Confirm, Commit]
            }
            Self::Solution => {
                &[Prepare, Analyze, CheckAnalysis, Resolve, Design, Check, Confirm, Commit]
            }
            Self::Implementation => &[Prepare, Implement, Verify, Observe, Check, Resolve, Commit],
            Self::Validation => &[Prepare, Verify, Observe, Assess, Check, Resolve, Commit],
        }
    }
}
