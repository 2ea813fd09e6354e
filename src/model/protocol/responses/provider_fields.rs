//! The keys that this protocol uses in `provider_fields`. They are stored in the journal.

/// The reasoning items that directly preceded a message or a tool call.
pub(crate) const REASONING_ITEMS_FIELD: &str = "reasoning_items";
/// The `phase` of a message, which distinguishes commentary from a final answer.
pub(crate) const PHASE_FIELD: &str = "phase";
