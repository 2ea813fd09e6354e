//! The criteria that a work must satisfy, with their JSON form and schema.

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::EnumDiscriminants;

use super::CheckKind;
use crate::flat_schema::FlattenVariants;
use crate::id::CriterionId;
use crate::stored_json;

/// A machine-checkable assertion about the workspace. `file` may be a glob, or `*` for all files.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, EnumDiscriminants,
)]
#[serde(tag = "kind", rename_all = "lowercase", try_from = "Map<String, Value>")]
#[schemars(!try_from, inline, transform = FlattenVariants { tag: "kind" })]
#[strum_discriminants(name(CriterionKind), derive(Deserialize, strum::Display))]
#[strum_discriminants(serde(rename_all = "lowercase"), strum(serialize_all = "lowercase"))]
pub enum Criterion {
    Present {
        file: String,
        text: String,
    },
    Absent {
        file: String,
        text: String,
    },
    Exists {
        file: String,
    },
    Kanban {
        file: String,
        card: String,
        list: String,
        done: bool,
    },
    Structure {
        file: String,
    },
    Command {
        command: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        known_failures: Vec<String>,
    },
}

impl Criterion {
    pub fn from_command(command: impl Into<String>) -> Self {
        Self::Command { command: command.into(), known_failures: Vec::new() }
    }

    pub(crate) fn kind(&self) -> CheckKind {
        match self {
            Self::Present { .. } => CheckKind::Present,
            Self::Absent { .. } => CheckKind::Absent,
            Self::Exists { .. } => CheckKind::Exists,
            Self::Kanban { .. } => CheckKind::Kanban,
            Self::Structure { .. } => CheckKind::Structure,
            Self::Command { .. } => CheckKind::Command,
        }
    }

    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Command { command, .. } => Some(command),
            _ => None,
        }
    }

    pub(crate) fn file(&self) -> Option<&str> {
        match self {
            Self::Present { file, .. }
            | Self::Absent { file, .. }
            | Self::Exists { file }
            | Self::Kanban { file, .. }
            | Self::Structure { file } => Some(file),
            Self::Command { .. } => None,
        }
    }
}

/// Rejects a field that is unknown or belongs to another kind, because ignoring it would check
/// something other than what was requested.
impl TryFrom<Map<String, Value>> for Criterion {
    type Error = String;

    fn try_from(mut object: Map<String, Value>) -> Result<Self, String> {
        let fields = &mut object;
        let kind = take_field(fields, "kind")?;
        let criterion = match kind {
            CriterionKind::Present => Self::Present {
                file: take_field(fields, "file")?,
                text: take_field(fields, "text")?,
            },
            CriterionKind::Absent => Self::Absent {
                file: take_field(fields, "file")?,
                text: take_field(fields, "text")?,
            },
            CriterionKind::Exists => Self::Exists { file: take_field(fields, "file")? },
            CriterionKind::Kanban => Self::Kanban {
                file: take_field(fields, "file")?,
                card: take_field(fields, "card")?,
                list: take_field(fields, "list")?,
                done: take_field(fields, "done")?,
            },
            CriterionKind::Structure => Self::Structure { file: take_field(fields, "file")? },
            CriterionKind::Command => Self::Command {
                command: take_field(fields, "command")?,
                known_failures: if fields.contains_key("known_failures") {
                    take_field(fields, "known_failures")?
                } else {
                    Vec::new()
                },
            },
        };
        // Some servers make a model send every schema property, so empty values are ignored.
        match fields.iter().find(|(_, value)| !stored_json::is_empty(value)) {
            Some((name, _)) => Err(format!("a criterion of kind `{kind}` has no field `{name}`")),
            None => Ok(criterion),
        }
    }
}

fn take_field<T: DeserializeOwned>(
    fields: &mut Map<String, Value>,
    name: &str,
) -> Result<T, String> {
    let value = fields.remove(name).ok_or_else(|| format!("missing field `{name}`"))?;
    T::deserialize(value).map_err(|error| format!("`{name}`: {error}"))
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Present { file, text } => write!(f, "present {} in {file}", quote_text(text)),
            Self::Absent { file, text } => write!(f, "absent {} in {file}", quote_text(text)),
            Self::Exists { file } => write!(f, "exists {file}"),
            Self::Kanban { file, card, list, done } => {
                let state = if *done { "done" } else { "open" };
                write!(f, "kanban {} {state} in {list} of {file}", quote_text(card))
            }
            Self::Structure { file } => write!(f, "structure of {file}"),
            Self::Command { command, known_failures } => match known_failures.join(", ").as_str() {
                "" => write!(f, "command {command}"),
                names => write!(f, "command {command} (known failures: {names})"),
            },
        }
    }
}

/// Wraps `text` in double quotes and escapes its line breaks.
pub(super) fn quote_text(text: &str) -> String {
    format!("\"{}\"", text.replace("\r\n", "\n").replace('\n', "\\n"))
}

/// A criterion that has been added to a work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegisteredCriterion {
    pub id: CriterionId,
    pub criterion: Criterion,
    pub is_from_user: bool,
    /// The reason that the criterion was waived or withdrawn. `None` while it is active.
    pub waiver_reason: Option<String>,
}
