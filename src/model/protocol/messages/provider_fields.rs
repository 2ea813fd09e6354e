//! The keys that this protocol uses in `provider_fields`. They are stored in the journal.

/// The content blocks of a reply that has thinking, which must be sent back in their original
/// order. A `tool_use` block has only its type, and stands for the next element of `Reply::calls`.
pub(crate) const BLOCKS_FIELD: &str = "reasoning_blocks";
