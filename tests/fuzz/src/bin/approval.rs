//! Matches command lines against allow rules. No command is executed.
#![no_main]

use libfuzzer_sys::fuzz_target;
use surety::internals::shell::{derive_allow_rules, is_allowed, is_read_only};
use surety_fuzz::assert_linear_time;

fuzz_target!(|command: &str| {
    assert_linear_time(command, |command| (derive_allow_rules(command), is_read_only(command)));
    let rules = derive_allow_rules(command);
    assert_eq!(is_allowed(&rules, command), !rules.is_empty(), "{rules:?}");
    if command.contains("other") {
        return;
    }
    for compound in [format!("{command}\n\nother"), format!("other; {command}")] {
        assert!(!is_read_only(&compound), "{compound:?}");
        assert!(
            rules.iter().any(|rule| rule == "other") || !is_allowed(&rules, &compound),
            "{compound:?}"
        );
    }
});
