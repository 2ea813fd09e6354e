//! The analysis that precedes a draft or a design, and the user's answers to its questions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Id;

/// The agent's sourced facts, assumptions and questions for the user.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Analysis {
    pub facts: Vec<Fact>,
    pub assumptions: Vec<String>,
    pub questions: Vec<String>,
    /// The roots of the existing subtrees that the round may change.
    pub affects: BTreeSet<Id>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fact {
    pub text: String,
    #[serde(default)]
    #[schemars(!default)]
    pub source: String,
}

/// A verbatim answer or message from the user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserAnswer {
    /// `None` if the message is not a reply to a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    pub answer: String,
}
