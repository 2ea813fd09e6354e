//! User-visible identifiers.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The text `found` does not have the format of the expected identifier.
#[derive(Debug, thiserror::Error)]
#[error("`{found}` is not a valid ID: expected a value such as {example}")]
pub struct ParseIdError {
    pub found: String,
    pub example: String,
}

/// Defines an identifier that is formatted as `$prefix` followed by a 1-based number.
macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub usize);

        impl $name {
            /// Returns the identifier of the item at the 0-based `index`.
            pub(crate) fn from_index(index: usize) -> Self {
                Self(index + 1)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!("{}{}", $prefix, self.0))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::id::ParseIdError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let uppercase = text.trim().to_ascii_uppercase();
                match uppercase.strip_prefix($prefix).unwrap_or(&uppercase).parse() {
                    Ok(number @ 1..) => Ok(Self(number)),
                    _ => Err(Self::Err { found: text.to_owned(), example: Self(1).to_string() }),
                }
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::id::ParseIdError;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    };
}

numbered_id!(
    /// Identifies a batch within its conversation.
    BatchId,
    "B"
);
numbered_id!(
    /// Identifies a criterion within its work.
    CriterionId,
    "C"
);
numbered_id!(
    /// Identifies a command execution within its conversation.
    RunId,
    "R"
);
numbered_id!(
    /// Identifies a background job. It is valid until Surety exits.
    JobId,
    "J"
);
numbered_id!(
    /// Identifies a checkpoint within its conversation.
    CheckpointId,
    "K"
);
numbered_id!(
    /// Identifies a decision request within its conversation.
    DecisionId,
    "D"
);

/// Returns `length` random lowercase letters and digits, excluding visually ambiguous ones.
pub fn generate_random_tag(length: usize) -> String {
    const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    (0..length).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())])).collect()
}

/// Identifies a conversation. It is ASCII alphanumeric, so it is safe as a file name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ConversationId(String);

impl ConversationId {
    pub fn random() -> Self {
        Self(generate_random_tag(6))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl TryFrom<String> for ConversationId {
    type Error = ParseIdError;

    fn try_from(text: String) -> Result<Self, ParseIdError> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(ParseIdError { found: text, example: "k3x9qa".to_owned() });
        }
        Ok(Self(text))
    }
}

impl FromStr for ConversationId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        text.to_owned().try_into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_id_parsing_ignores_case_whitespace_and_missing_prefix() {
        for text in ["B12", "b12", " 12 "] {
            assert_eq!(text.parse::<BatchId>().unwrap(), BatchId(12));
        }
        for text in ["", "B", "B0", "C1", "B-1"] {
            assert!(text.parse::<BatchId>().is_err(), "{text}");
        }
    }

    #[test]
    fn conversation_id_rejects_path_characters() {
        assert!("../x".parse::<ConversationId>().is_err());
    }
}
