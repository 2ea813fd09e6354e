//! Round names, and the IDs of the objects that rounds create.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoEnumIterator};

use crate::id::{ParseIdError, generate_random_tag};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, EnumIter,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IdKind {
    Domain,
    Feature,
    Requirement,
    Acceptance,
    Work,
    Criterion,
    Item,
    Verification,
    Evidence,
    Finding,
}

impl IdKind {
    /// The kinds of the nodes of the requirement tree, from root to leaf.
    pub(super) const TREE_LEVELS: [Self; 4] =
        [Self::Domain, Self::Feature, Self::Requirement, Self::Acceptance];

    fn prefix(self) -> &'static str {
        match self {
            Self::Domain => "DOM",
            Self::Feature => "FEAT",
            Self::Requirement => "REQ",
            Self::Acceptance => "ACC",
            Self::Work => "WORK",
            Self::Criterion => "CRIT",
            Self::Item => "ITEM",
            Self::Verification => "VER",
            Self::Evidence => "EVD",
            Self::Finding => "FIND",
        }
    }
}

/// The random part of a round's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct RoundTag([u8; 4]);

impl RoundTag {
    fn parse(text: &str) -> Option<Self> {
        let bytes: [u8; 4] = text.as_bytes().try_into().ok()?;
        let is_alphanumeric = bytes.iter().all(u8::is_ascii_alphanumeric);
        is_alphanumeric.then(|| Self(bytes.map(|byte| byte.to_ascii_lowercase())))
    }
}

impl Default for RoundTag {
    fn default() -> Self {
        Self(*b"0000")
    }
}

impl fmt::Display for RoundTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// The name of a round and of its directory, such as `003-k3x9`. The number can collide across git
/// branches; the random tag keeps the name unique.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct RoundName {
    number: u32,
    tag: RoundTag,
}

impl RoundName {
    pub fn random(number: u32) -> Self {
        Self { number, tag: RoundTag::parse(&generate_random_tag(4)).unwrap_or_default() }
    }

    pub(crate) fn number(self) -> u32 {
        self.number
    }
}

impl fmt::Display for RoundName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03}-{}", self.number, self.tag)
    }
}

impl FromStr for RoundName {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parse = |(number, tag): (&str, &str)| {
            Some(Self { number: number.parse().ok()?, tag: RoundTag::parse(tag)? })
        };
        let create_error =
            || ParseIdError { found: text.to_owned(), example: "001-k3x9".to_owned() };
        text.split_once('-').and_then(parse).ok_or_else(create_error)
    }
}

/// An object ID such as `ACC-7`. If two branches allocated the same number, the later object gets
/// its round's tag: `ACC-7.k3x9`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id {
    kind: IdKind,
    number: u32,
    tag: Option<RoundTag>,
}

impl Id {
    pub(crate) fn kind(self) -> IdKind {
        self.kind
    }

    /// Returns this ID with the tag of `origin`, the round that allocated it.
    pub(super) fn with_tag(self, origin: RoundName) -> Self {
        Self { tag: Some(origin.tag), ..self }
    }

    pub(super) fn without_tag(self) -> Self {
        Self { tag: None, ..self }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.kind.prefix(), self.number)?;
        self.tag.map_or(Ok(()), |tag| write!(f, ".{tag}"))
    }
}

impl FromStr for Id {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let parse = |(prefix, suffix): (&str, &str)| {
            let kind = IdKind::iter().find(|kind| prefix.eq_ignore_ascii_case(kind.prefix()))?;
            let (number, tag) = match suffix.split_once('.') {
                Some((number, tag)) => (number, Some(RoundTag::parse(tag)?)),
                None => (suffix, None),
            };
            Some(Self { kind, number: number.parse().ok().filter(|&number| number > 0)?, tag })
        };
        let create_error = || ParseIdError { found: text.to_owned(), example: "ACC-1".to_owned() };
        text.trim().split_once('-').and_then(parse).ok_or_else(create_error)
    }
}

macro_rules! impl_string_conversions {
    ($($name:ident),*) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = ParseIdError;

            fn try_from(text: String) -> Result<Self, ParseIdError> {
                text.parse()
            }
        }
    )*};
}

impl_string_conversions!(Id, RoundName);

/// Allocates IDs sequentially. Stores the highest used number of each kind.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdAllocator(BTreeMap<IdKind, u32>);

impl IdAllocator {
    pub(crate) fn allocate(&mut self, kind: IdKind) -> Id {
        let number = self.0.entry(kind).or_default();
        *number = number.saturating_add(1);
        Id { kind, number: *number, tag: None }
    }

    pub fn contains(&self, id: Id) -> bool {
        self.0.get(&id.kind).is_some_and(|&highest| id.number <= highest)
    }

    /// Marks `id`, and every lower number of its kind, as used.
    pub(crate) fn reserve(&mut self, id: Id) {
        let highest = self.0.entry(id.kind).or_default();
        *highest = id.number.max(*highest);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (&kind, &number) in &other.0 {
            self.reserve(Id { kind, number, tag: None });
        }
    }

    /// Lists the IDs that are allocated in `self` and not in `earlier`.
    pub(crate) fn list_allocated_since(&self, earlier: &Self) -> Vec<Id> {
        let list_new_ids = |(&kind, &highest): (&IdKind, &u32)| {
            let earlier_highest = earlier.0.get(&kind).copied().unwrap_or(0);
            (earlier_highest..highest).map(move |previous| Id {
                kind,
                number: previous + 1,
                tag: None,
            })
        };
        self.0.iter().flat_map(list_new_ids).collect()
    }
}

/// Formats `ids` as a comma-separated list, such as `ACC-1, CRIT-2`.
pub(crate) fn format_ids<'a>(ids: impl IntoIterator<Item = &'a Id>) -> String {
    ids.into_iter().map(Id::to_string).collect::<Vec<_>>().join(", ")
}
