//! The dependency graph between the source files of a crate, excluding test modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Ident, ItemMod, ItemUse, Macro, Token, UseTree, Visibility};

/// Maps each file to the other files that define an item it refers to.
pub(crate) type ImportGraph = BTreeMap<String, BTreeSet<String>>;

/// The segments of a path, starting below the crate root.
type ItemPath = Vec<String>;

/// Builds the graph of the crate whose root is `lib.rs` in `source_directory`.
///
/// A reference through a re-export counts as one to the defining file. A `pub use` is not itself a
/// reference, unless it is a glob.
pub(crate) fn build_import_graph(source_directory: &Path) -> ImportGraph {
    let mut collector = ReferenceCollector {
        source_directory,
        current_module: ItemPath::new(),
        module_files: BTreeMap::new(),
        aliases: BTreeMap::new(),
        references: Vec::new(),
    };
    collector.visit_module_file("lib.rs".to_owned());
    let mut graph = ImportGraph::new();
    for (file, path) in &collector.references {
        if let Some(defining_file) = collector.find_defining_file(path)
            && defining_file != file
        {
            graph.entry(file.clone()).or_default().insert(defining_file.clone());
        }
    }
    graph
}

struct ReferenceCollector<'a> {
    source_directory: &'a Path,
    current_module: ItemPath,
    module_files: BTreeMap<ItemPath, String>,
    /// Maps each name that a `use` declaration binds to the path that it imports.
    aliases: BTreeMap<ItemPath, ItemPath>,
    /// Each path that occurs in the source, with the file that contains it.
    references: Vec<(String, ItemPath)>,
}

impl ReferenceCollector<'_> {
    fn visit_module_file(&mut self, file: String) {
        let source = std::fs::read_to_string(self.source_directory.join(&file)).unwrap();
        let syntax = syn::parse_file(&source).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.module_files.insert(self.current_module.clone(), file);
        self.visit_file(&syntax);
    }

    fn get_current_file(&self) -> String {
        self.module_files[&self.current_module].clone()
    }

    /// Resolves `segments` against `base`. A path that names nothing in the crate, such as
    /// `std::fs`, ends up below `base` and so creates no edge.
    fn join_path<'i>(base: &[String], segments: impl IntoIterator<Item = &'i Ident>) -> ItemPath {
        let mut path = base.to_vec();
        for segment in segments.into_iter().map(Ident::to_string) {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(segment),
            }
        }
        path
    }

    fn collect_use_tree(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let (ident, rename) = match tree {
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
            UseTree::Path(branch) => {
                let prefix = Self::join_path(prefix, [&branch.ident]);
                return self.collect_use_tree(&prefix, &branch.tree, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.collect_use_tree(prefix, tree, is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => {
                let path = prefix.iter().cloned().chain(["*".to_owned()]).collect();
                return self.references.push((self.get_current_file(), path));
            }
        };
        let target = Self::join_path(prefix, [ident]);
        let mut alias = self.current_module.clone();
        alias.extend(rename.or_else(|| target.last().cloned()));
        if !is_reexport {
            self.references.push((self.get_current_file(), target.clone()));
        }
        // `use anyhow::anyhow` would otherwise expand without end.
        if !target.starts_with(&alias) {
            self.aliases.insert(alias, target);
        }
    }

    /// Follows re-exports to the file that defines `path`. Returns `None` if `path` is a module.
    fn find_defining_file(&self, path: &[String]) -> Option<&String> {
        let module_length =
            (0..=path.len()).rfind(|&length| self.module_files.contains_key(&path[..length]))?;
        let (item, suffix) = path.split_at_checked(module_length + 1)?;
        match self.aliases.get(item) {
            Some(target) => self.find_defining_file(&[target.as_slice(), suffix].concat()),
            None => self.module_files.get(&path[..module_length]),
        }
    }
}

impl<'ast> Visit<'ast> for ReferenceCollector<'_> {
    fn visit_item_mod(&mut self, module: &'ast ItemMod) {
        if is_test_only(&module.attrs) {
            return;
        }
        let parent_file = self.get_current_file();
        self.current_module.push(module.ident.to_string());
        if module.content.is_some() {
            self.module_files.insert(self.current_module.clone(), parent_file);
            visit::visit_item_mod(self, module);
        } else {
            let stem = self.current_module.join("/");
            let file = [format!("{stem}.rs"), format!("{stem}/mod.rs")]
                .into_iter()
                .find(|file| self.source_directory.join(file).exists());
            self.visit_module_file(file.unwrap());
        }
        self.current_module.pop();
    }

    fn visit_item_use(&mut self, declaration: &'ast ItemUse) {
        if !is_test_only(&declaration.attrs) {
            let is_reexport = !matches!(declaration.vis, Visibility::Inherited);
            let module = self.current_module.clone();
            self.collect_use_tree(&module, &declaration.tree, is_reexport);
        }
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let segments = path.segments.iter().map(|segment| &segment.ident);
        let item_path = Self::join_path(&self.current_module, segments);
        self.references.push((self.get_current_file(), item_path));
        visit::visit_path(self, path);
    }

    /// Also visits the arguments of a macro if they are expressions, as those of `format!` are.
    fn visit_macro(&mut self, invocation: &'ast Macro) {
        self.visit_path(&invocation.path);
        let parser = Punctuated::<Expr, Token![,]>::parse_terminated;
        if let Ok(arguments) = invocation.parse_body_with(parser) {
            for argument in &arguments {
                self.visit_expr(argument);
            }
        }
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<Ident>().is_ok_and(|predicate| predicate == "test")
    })
}
