//! Compares two outlines of test code, to find which existing tests the difference can affect.

use std::collections::{HashMap, HashSet, VecDeque};

use super::side_effects::{Impact, measure_side_effects};
use crate::project::code::{Binding, Code, Language, Node, NodeKind, TokenKind};
use crate::project::names::{has_any_word, has_test_word};

/// The base classes that are known to define no tests.
const FRAMEWORK_BASE_CLASSES: &[&str] = &[
    "object",
    "unittest",
    "django",
    "test",
    "TestCase",
    "IsolatedAsyncioTestCase",
    "SimpleTestCase",
    "TransactionTestCase",
    "APITestCase",
];

/// Two revisions of a file.
pub(super) struct Comparison<'a> {
    pub before: &'a Code<'a>,
    pub after: &'a Code<'a>,
}

/// What an addition to a file or a suite must not collide with.
#[derive(Default)]
struct Scope<'a> {
    /// The names that the baseline defines or uses there.
    names: HashSet<&'a str>,
    /// Whether it may have tests that are defined elsewhere, which a new test could override.
    has_inherited_tests: bool,
    is_top_level: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum NodeKey<'a> {
    Suite(&'a str),
    Tokens(u64),
}

impl<'a> Comparison<'a> {
    /// Measures the change from `old_nodes` to `new_nodes`, which are the top-level test code.
    /// `old_outline` also has the source beside them.
    pub(super) fn measure_impact(
        &self,
        old_outline: &[Node<'a>],
        old_nodes: &[Node<'a>],
        new_nodes: &[Node<'a>],
    ) -> Impact {
        let scope = Scope { is_top_level: true, ..self.build_scope(old_outline) };
        self.compare_siblings(old_nodes, new_nodes, &scope)
    }

    fn compare_siblings(
        &self,
        old_nodes: &[Node<'a>],
        new_nodes: &[Node<'a>],
        scope: &Scope,
    ) -> Impact {
        let get_key = |code: &Code, node: &Node<'a>| match node.kind {
            NodeKind::Suite => NodeKey::Suite(node.name),
            _ => NodeKey::Tokens(code.hash_tokens(node.tokens.clone())),
        };
        let mut unmatched: HashMap<NodeKey, VecDeque<usize>> = HashMap::new();
        for (index, node) in new_nodes.iter().enumerate().filter(|(_, node)| !is_import(node)) {
            unmatched.entry(get_key(self.after, node)).or_default().push_back(index);
        }
        let mut impact = self.compare_imports(old_nodes, new_nodes, scope);
        let mut previous_index = 0;
        for old in old_nodes.iter().filter(|node| !is_import(node)) {
            let index = unmatched.get_mut(&get_key(self.before, old)).and_then(VecDeque::pop_front);
            let Some(index) = index else {
                impact = impact.max(self.measure_removal(old));
                continue;
            };
            if index < previous_index {
                impact = impact.max(Impact::File);
            }
            previous_index = index;
            if old.kind == NodeKind::Suite {
                impact = impact.max(self.compare_suites(old, &new_nodes[index]));
            }
        }
        let added = unmatched.into_values().flatten();
        added.map(|index| self.measure_addition(&new_nodes[index], scope)).fold(impact, Impact::max)
    }

    fn compare_suites(&self, old: &Node<'a>, new: &Node<'a>) -> Impact {
        let hash_frame = |code: &Code, suite: &Node| {
            [suite.get_header(), suite.body.end..suite.tokens.end]
                .map(|range| code.hash_tokens(range))
        };
        let mut scope = self.build_scope(&old.children);
        scope.has_inherited_tests |= has_project_base_class(self.before, old);
        scope.is_top_level = self.before.get_text(old.keyword_index) == "namespace";
        let mut impact = self.compare_siblings(&old.children, &new.children, &scope);
        if hash_frame(self.before, old) != hash_frame(self.after, new) {
            impact =
                impact.max(Impact::File).max(measure_side_effects(self.after, new.get_header()));
        }
        if impact == Impact::File && is_shared_class(self.before, old) {
            Impact::Suite
        } else {
            impact
        }
    }

    fn compare_imports(&self, old_nodes: &[Node], new_nodes: &[Node], scope: &Scope) -> Impact {
        let old_bindings = list_bindings(self.before, old_nodes);
        let new_bindings = list_bindings(self.after, new_nodes);
        let measure_binding = |(binding, _): &(Binding, u64)| match binding.name {
            "" => Impact::Suite,
            "*" => Impact::File,
            name if scope.names.contains(name) => Impact::File,
            _ => Impact::None,
        };
        let removal =
            if old_bindings.is_subset(&new_bindings) { Impact::None } else { Impact::File };
        new_bindings.difference(&old_bindings).map(measure_binding).fold(removal, Impact::max)
    }

    /// Measures the removal of `node`. An edit is a removal and an addition.
    fn measure_removal(&self, node: &Node) -> Impact {
        let code = self.before;
        let is_private = || match code.language {
            Language::Rust => !code.contains(node.get_attributes(), &["pub"]),
            Language::JavaScript => !code.text.contains("export"),
            Language::Java | Language::CSharp => code.contains(node.tokens.clone(), &["private"]),
            _ => false,
        };
        match node.kind {
            NodeKind::Suite if is_shared_class(code, node) => Impact::Suite,
            NodeKind::Suite => node
                .children
                .iter()
                .map(|child| self.measure_removal(child))
                .fold(Impact::File, Impact::max),
            NodeKind::Definition | NodeKind::Variable | NodeKind::Statement if !is_private() => {
                Impact::Suite
            }
            _ => Impact::File,
        }
    }

    fn measure_addition(&self, node: &Node<'a>, scope: &Scope) -> Impact {
        let code = self.after;
        let impact = match node.kind {
            NodeKind::Statement => return Impact::Suite,
            // The `__main__` block of a Python file may exit, but no runner executes it.
            NodeKind::Preamble if code.language == Language::Python => return Impact::File,
            NodeKind::Suite => self.measure_new_suite(node, scope),
            NodeKind::Hook | NodeKind::Preamble => Impact::File,
            NodeKind::Variable if code.contains(node.tokens.clone(), &["("]) => Impact::File,
            NodeKind::Test if scope.has_inherited_tests => Impact::File,
            _ => Impact::None,
        };
        let collision = if scope.names.contains(node.name) { Impact::File } else { Impact::None };
        let own_tokens =
            if node.kind == NodeKind::Suite { node.get_header() } else { node.tokens.clone() };
        impact.max(collision).max(measure_side_effects(code, own_tokens))
    }

    fn measure_new_suite(&self, suite: &Node<'a>, scope: &Scope) -> Impact {
        let code = self.after;
        let keyword = code.get_text(suite.keyword_index);
        // An inherent method, or a class with the name of a source class, replaces what others use.
        let can_shadow_source = match code.language {
            Language::Rust => keyword == "impl" && !code.contains(suite.get_header(), &["for"]),
            Language::Java | Language::CSharp => scope.is_top_level,
            _ => false,
        };
        let inner_scope = Scope { is_top_level: keyword == "namespace", ..Scope::default() };
        let content = self.compare_siblings(&[], &suite.children, &inner_scope);
        // What stays inside a new suite affects only new tests.
        if content == Impact::Suite || (can_shadow_source && !suite.has_tests()) {
            Impact::Suite
        } else {
            Impact::None
        }
    }

    fn build_scope(&self, nodes: &[Node<'a>]) -> Scope<'a> {
        let code = self.before;
        let mut scope = Scope::default();
        for node in nodes {
            if is_import(node) {
                for Binding { name, path } in code.list_bindings(node) {
                    scope.names.insert(name);
                    scope.has_inherited_tests |=
                        code.language == Language::Python && name == "*" && has_test_word(&path);
                }
                continue;
            }
            let is_unqualified = |&index: &usize| {
                code.has_kind(index, TokenKind::Identifier)
                    && !matches!(code.get_previous_text(index), "." | "::")
            };
            let used = node.tokens.clone().filter(is_unqualified).map(|index| code.get_text(index));
            scope.names.extend(used.chain([node.name]));
        }
        scope.names.retain(|name| !matches!(*name, "" | "_"));
        scope
    }
}

fn is_import(node: &Node) -> bool {
    node.kind == NodeKind::Import
}

/// Lists the bindings of the imports among `nodes`, each with a hash of its attributes.
fn list_bindings<'a>(code: &Code<'a>, nodes: &[Node]) -> HashSet<(Binding<'a>, u64)> {
    let expand = |import: &Node| {
        let attributes_hash = code.hash_tokens(import.get_attributes());
        code.list_bindings(import).into_iter().map(move |binding| (binding, attributes_hash))
    };
    nodes.iter().filter(|node| is_import(node)).flat_map(expand).collect()
}

/// Whether the class `suite` extends one that may define tests.
fn has_project_base_class(code: &Code, suite: &Node) -> bool {
    let mut header = suite.keyword_index..suite.body.start;
    match code.language {
        Language::Python => header.skip(2).any(|index| {
            code.has_kind(index, TokenKind::Identifier)
                && !FRAMEWORK_BASE_CLASSES.contains(&code.get_text(index))
        }),
        Language::Java => header.any(|index| {
            matches!(code.get_text(index), "extends" | "implements")
                && code.get_text(index + 1) != "TestCase"
        }),
        _ => false,
    }
}

/// Whether `suite` is a class that exists to be used or extended by other test classes.
fn is_shared_class(code: &Code, suite: &Node) -> bool {
    let header = suite.keyword_index..suite.body.start;
    matches!(code.language, Language::Python | Language::Java | Language::CSharp)
        && (!suite.has_tests()
            || has_any_word(suite.name, &["base", "mixin", "abstract", "common"])
            || code.contains_any(header, &["abstract", "interface"]))
}
