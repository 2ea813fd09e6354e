//! Command execution: process lifetime, the sandbox, and the agent's command tools.

mod agent;
mod fixture;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod loopback;
#[cfg(target_os = "linux")]
mod loopback_approval;
mod mcp;
mod processes;
mod read_only;
mod sandbox;
mod test_results;
mod trees;
