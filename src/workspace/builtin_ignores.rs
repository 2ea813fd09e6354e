//! The names of caches and tool state, which are hidden even if no ignore file lists them.

/// Directories of tool state that cannot be rebuilt. They are hidden even if git tracks them.
pub(crate) const STATE_DIRECTORIES: &[&str] = &[".surety", ".hg", ".jj", ".svn"];

/// Directories that a tool rebuilds.
pub(crate) const CACHE_DIRECTORIES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".venv",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".gradle",
    ".next",
    ".cache",
];

/// Directories that are caches if an ignore file lists them.
pub(crate) const IGNORED_CACHE_DIRECTORIES: &[&str] = &[
    ".angular",
    ".astro",
    ".build",
    ".dart_tool",
    ".docusaurus",
    ".hypothesis",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".stack-work",
    ".svelte-kit",
    ".turbo",
    ".zig-cache",
    "_build",
    "DerivedData",
    "dist-newstyle",
    "htmlcov",
    "Pods",
];

/// Ambiguous directory names, which are hidden only next to one of [`MANIFESTS`].
pub(crate) const BUILD_DIRECTORIES: &[&str] = &["target", "build", "dist", "venv"];

/// Directories that are caches if an ignore file lists them, next to one of [`MANIFESTS`].
pub(crate) const REPORT_DIRECTORIES: &[&str] = &["coverage"];

pub(crate) const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "CMakeLists.txt",
];

/// A hidden directory that contains one of these files is a cache.
pub(crate) const CACHE_MARKERS: &[&str] =
    &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "project.assets.json"];

/// Files that are caches if an ignore file lists them.
pub(crate) const CACHE_FILES: &[&str] = &[".coverage", ".eslintcache", ".DS_Store"];
pub(crate) const CACHE_EXTENSIONS: &[&str] = &["o", "pyc", "class", "tsbuildinfo"];

/// The package caches and toolchains in a home directory.
pub(crate) const HOME_CACHES: &[&str] = &[
    ".bun/install",
    ".cargo/git",
    ".cargo/registry",
    ".local/share/pnpm",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    ".nvm/versions",
    ".pyenv/versions",
    ".rustup/toolchains",
    "go/pkg",
    "Library/Caches",
];

/// The paths in a home directory that other programs write to at any time.
pub(crate) const HOME_STATE: &[&str] = &[
    ".bash_history",
    ".config/chromium",
    ".config/Code",
    ".config/google-chrome",
    ".local/share",
    ".local/state",
    ".mozilla",
    ".var",
    ".zsh_history",
    "Library",
    "snap",
];
