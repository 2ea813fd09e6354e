//! Reads the words in the name of a file, script, target or setting.

const TEST_WORDS: &[&str] = &[
    "test",
    "tests",
    "pretest",
    "posttest",
    "runtests",
    "selftest",
    "unittest",
    "unittests",
    "doctest",
    "pytest",
    "vitest",
    "nextest",
    "ctest",
    "gtest",
    "e2e",
];
const CHECK_WORDS: &[&str] = &[
    "check",
    "checks",
    "ci",
    "lint",
    "repro",
    "reproduce",
    "smoke",
    "spec",
    "specs",
    "validate",
    "verify",
];

/// Splits `name` into lowercase words, at punctuation and at each `camelCase` boundary.
pub(super) fn split_words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for character in name.chars() {
        if !character.is_alphanumeric() || (character.is_uppercase() && previous.is_lowercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut()
            && character.is_alphanumeric()
        {
            word.push(character.to_ascii_lowercase());
        }
        previous = character;
    }
    words.retain(|word| !word.is_empty());
    words
}

pub(super) fn has_any_word(name: &str, expected: &[&str]) -> bool {
    split_words(name).iter().any(|word| expected.contains(&word.as_str()))
}

/// Whether a word of `name` means testing, as in `run-tests` but not in `latest`.
pub(super) fn has_test_word(name: &str) -> bool {
    has_any_word(name, TEST_WORDS)
}

/// Whether a word of `name` means testing or another kind of check, such as `lint`.
pub(super) fn has_check_word(name: &str) -> bool {
    has_test_word(name) || has_any_word(name, CHECK_WORDS)
}

/// Splits `file_name` at its last dot. A name without a dot has an empty extension.
pub(super) fn split_extension(file_name: &str) -> (&str, &str) {
    file_name.rsplit_once('.').unwrap_or((file_name, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_word_must_be_a_whole_word() {
        for name in ["run-tests.sh", "skipTests", "PYTEST_FLAGS", "test:e2e", "maven.test.skip"] {
            assert!(has_test_word(name), "{name}");
        }
        for name in ["latest", "CONTEST_URL", "attestation", "testimonial", ""] {
            assert!(!has_test_word(name), "{name}");
        }
    }
}
