//! The invariants of `docs/architecture.md` that can be checked from the source text.

mod import_cycles;
mod import_graph;
mod layers;
