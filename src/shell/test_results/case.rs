//! The result of one test, and the stored form of a list of results.

use serde::{Deserialize, Serialize};

use crate::workspace::RelPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// Skipped, pending, or failed as expected.
    Skipped,
    /// A file, package or target could not be built, imported or collected.
    LoadError,
}

impl TestStatus {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::LoadError)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCase {
    /// The file or target, suite, name and parameters. It is the same in each run of one runner.
    /// Tests that the runner does not distinguish have equal IDs.
    pub id: String,
    /// The name of the innermost test as written in the source, without parameters. It equals `id`
    /// if the case is a whole file or target, or a fixture.
    pub name: String,
    /// The file that defines the test, if it is known and in the workspace.
    pub file: Option<RelPath>,
    pub status: TestStatus,
}

/// The serde adapter for `Vec<TestCase>`, which stores little more than each test's name.
pub(crate) mod stored_cases {
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, RelPath, Serialize, TestCase, TestStatus};

    /// Consecutive cases with the same file and status.
    #[derive(Serialize, Deserialize)]
    struct Group {
        file: Option<RelPath>,
        status: TestStatus,
        /// The common prefix of the IDs.
        prefix: String,
        tests: Vec<Entry>,
    }

    /// The rest of an ID after the prefix.
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Entry {
        /// The name is the result of [`derive_name`].
        Suffix(String),
        SuffixAndName(String, String),
    }

    fn derive_name(id: &str) -> &str {
        match id.rsplit_once(" > ") {
            Some((_, name)) => name,
            None => {
                let function = id.split_once('[').map_or(id, |(function, _)| function);
                function.rsplit([':', ' ']).next().unwrap_or(function)
            }
        }
    }

    fn find_common_prefix<'a>(first: &'a str, second: &str) -> &'a str {
        let byte_count = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
        &first[..first.floor_char_boundary(byte_count)]
    }

    fn build_group(cases: &[TestCase]) -> Option<Group> {
        let first = cases.first()?;
        let prefix =
            cases.iter().fold(&first.id[..], |prefix, case| find_common_prefix(prefix, &case.id));
        let build_entry = |case: &TestCase| {
            let suffix = case.id[prefix.len()..].to_owned();
            if derive_name(&case.id) == case.name {
                Entry::Suffix(suffix)
            } else {
                Entry::SuffixAndName(suffix, case.name.clone())
            }
        };
        Some(Group {
            file: first.file.clone(),
            status: first.status,
            prefix: prefix.to_owned(),
            tests: cases.iter().map(build_entry).collect(),
        })
    }

    pub(crate) fn serialize<S: Serializer>(
        cases: &[TestCase],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let chunks = cases.chunk_by(|a, b| a.file == b.file && a.status == b.status);
        serializer.collect_seq(chunks.filter_map(build_group))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<TestCase>, D::Error> {
        let mut cases = Vec::new();
        for Group { file, status, prefix, tests } in Vec::deserialize(deserializer)? {
            for entry in tests {
                let (suffix, name) = match entry {
                    Entry::Suffix(suffix) => (suffix, None),
                    Entry::SuffixAndName(suffix, name) => (suffix, Some(name)),
                };
                let id = format!("{prefix}{suffix}");
                let name = name.unwrap_or_else(|| derive_name(&id).to_owned());
                cases.push(TestCase { id, name, file: file.clone(), status });
            }
        }
        Ok(cases)
    }
}
