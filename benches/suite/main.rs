//! Benchmarks. `cargo bench -- NAME` runs those whose path contains NAME.
#![allow(clippy::unwrap_used)]

mod change;
mod conversation;
mod rewind;
mod rounds;
mod shell;
mod trees;
mod tui;
mod verify;

fn main() {
    divan::main();
}
