//! Recognizes the application that publishes or displays a directory of Markdown.

use std::sync::Arc;

use super::{FileTree, mkdocs_config};
use crate::workspace::RelPath;

/// Config files of the generators that have no [`Dialect`] of their own.
const OTHER_CONFIG_FILES: &[&str] = &[
    "_config.yml",
    "astro.config.mjs",
    "astro.config.ts",
    "docusaurus.config.js",
    "docusaurus.config.ts",
    "hugo.toml",
    "hugo.yaml",
];

/// MkDocs plugins that add pages which have no source file.
const PAGE_GENERATOR_PLUGINS: &[&str] =
    &["gen-files", "api-autonav", "autoapi", "monorepo", "multirepo", "i18n"];

/// Selects the Markdown extensions, slug rules and link resolution of one application.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Files as GitHub displays them.
    #[default]
    GitHub,
    GitHubWiki,
    Obsidian,
    MkDocs {
        has_directory_urls: bool,
        /// Whether the config replaces the default slug function, which drops non-ASCII letters.
        has_unicode_slugs: bool,
    },
    MdBook {
        has_smart_punctuation: bool,
    },
    VitePress,
    /// Astro, Docusaurus, Hugo or Jekyll.
    OtherGenerator,
}

impl Dialect {
    /// Whether the files are converted to a site, whose URLs differ from their paths.
    pub(super) fn is_generator(self) -> bool {
        !matches!(self, Self::GitHub | Self::GitHubWiki | Self::Obsidian)
    }
}

/// A directory of Markdown that one application reads.
#[derive(Debug, Clone, Default)]
pub(crate) struct Site {
    pub dialect: Dialect,
    /// The directory of the config file.
    pub project_directory: RelPath,
    pub source_directory: RelPath,
    /// Whether a page can exist without a source file of the same name.
    pub has_generated_pages: bool,
    /// Whether the only evidence is an ignore pattern or a file's own content. The root is then a
    /// guess, and any other site takes precedence.
    pub is_inferred: bool,
}

/// A file that contains references, and the site by whose rules they resolve.
#[derive(Debug, Clone)]
pub struct Source<'a> {
    pub(super) path: &'a RelPath,
    pub(super) site: Arc<Site>,
}

impl Site {
    pub(crate) fn new(dialect: Dialect, directory: &RelPath) -> Self {
        Self {
            dialect,
            project_directory: directory.clone(),
            source_directory: directory.clone(),
            has_generated_pages: matches!(dialect, Dialect::VitePress | Dialect::OtherGenerator),
            is_inferred: false,
        }
    }

    /// Returns the sites that are configured in `directory`, in descending order of precedence.
    pub(crate) fn detect_sites(directory: &RelPath, tree: &impl FileTree) -> Vec<Self> {
        let exists = |name: &&str| directory.join(name).is_ok_and(|path| tree.exists(&path));
        let read_text = |name: &&str| tree.read_text(&directory.join(name).ok()?);
        let contains = |name, text| read_text(&name).is_some_and(|content| content.contains(text));
        let create_if =
            |is_present: bool, dialect| is_present.then(|| Self::new(dialect, directory));
        let is_wiki = ["_Sidebar.md", "_Footer.md"].iter().any(exists)
            || (directory.is_root() && contains(".git/config", ".wiki.git"));
        let ignored_vault = create_if(contains(".gitignore", ".obsidian"), Dialect::Obsidian);
        let sites = [
            create_if(exists(&".obsidian"), Dialect::Obsidian),
            mkdocs_config::FILE_NAMES.iter().find_map(|name| {
                Some(Self::from_mkdocs_config(&directory.join(name).ok()?, &read_text(name)?))
            }),
            read_text(&"book.toml").map(|config| Self::from_book_config(directory, &config)),
            create_if(exists(&".vitepress"), Dialect::VitePress),
            create_if(OTHER_CONFIG_FILES.iter().any(exists), Dialect::OtherGenerator),
            create_if(is_wiki, Dialect::GitHubWiki),
            ignored_vault.map(|site| Self { is_inferred: true, ..site }),
        ];
        sites.into_iter().flatten().collect()
    }

    /// `config` is the content of the config file `path`.
    pub(crate) fn from_mkdocs_config(path: &RelPath, config: &str) -> Self {
        let mut source_name = "docs".to_owned();
        let mut has_directory_urls = true;
        let mut has_unicode_slugs = false;
        let mut has_generated_pages = false;
        mkdocs_config::visit_settings(path, config, |scalar| match scalar.keys[..] {
            ["docs_dir"] => source_name = scalar.value.to_owned(),
            ["use_directory_urls"] => {
                has_directory_urls = !scalar.value.eq_ignore_ascii_case("false")
            }
            ["markdown_extensions", "toc", "slugify", ..] => has_unicode_slugs = true,
            ["plugins", ..] => {
                let name = scalar.keys.get(1).unwrap_or(&scalar.value);
                has_generated_pages |=
                    PAGE_GENERATOR_PLUGINS.iter().any(|plugin| name.ends_with(plugin));
            }
            _ => {}
        });
        let site =
            Self::new(Dialect::MkDocs { has_directory_urls, has_unicode_slugs }, &path.parent());
        Self { has_generated_pages, ..site.with_source_directory(&source_name) }
    }

    fn from_book_config(directory: &RelPath, config: &str) -> Self {
        let config = toml::Value::Table(config.parse().unwrap_or_default());
        let get_value = |keys: &[&str]| keys.iter().try_fold(&config, |table, key| table.get(key));
        let source_name = get_value(&["book", "src"]).and_then(toml::Value::as_str);
        let smart_punctuation = get_value(&["output", "html", "smart-punctuation"]);
        let has_smart_punctuation = smart_punctuation.and_then(toml::Value::as_bool) != Some(false);
        Self::new(Dialect::MdBook { has_smart_punctuation }, directory)
            .with_source_directory(source_name.unwrap_or("src"))
    }

    /// `name` is relative to the project directory. One outside the workspace is ignored.
    fn with_source_directory(self, name: &str) -> Self {
        let source_directory = self.project_directory.join(name).unwrap_or(self.source_directory);
        Self { source_directory, ..self }
    }

    pub(crate) fn contains(&self, path: &RelPath) -> bool {
        path.strip_prefix(&self.source_directory).is_some()
    }
}
