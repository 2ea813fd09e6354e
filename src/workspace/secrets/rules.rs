//! The rules that classify a path as secret: built-in names and `.suretyignore` patterns.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::gitignore::Gitignore;

use crate::workspace::ignore_rules::parse_patterns;
use crate::workspace::{Hash, RelPath, Workspace};

const IGNORE_FILE: &str = ".suretyignore";

const FILE_NAMES: &[&str] = &[
    ".envrc",
    ".dev.vars",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    ".git-credentials",
    "credentials.json",
    "credentials.toml",
    "service-account.json",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];
const EXTENSIONS: &[&str] =
    &["env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate"];
const DIRECTORIES: &[&str] = &[".ssh", ".aws", ".gnupg"];

/// The files and directories in which programs store credentials, relative to the home directory.
pub(crate) const CREDENTIAL_PATHS: &[&str] = &[
    ".aws",
    ".azure",
    ".bash_history",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude",
    ".codex",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".docker/config.json",
    ".env",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode",
    ".mozilla",
    ".netrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".vault-token",
    ".zsh_history",
    "Library/Keychains",
];

/// A file name with one of these dot-separated parts, such as `.env.example`, is not secret.
const EXAMPLE_MARKERS: &[&str] = &["example", "sample", "template", "dist", "defaults"];

/// Rules are only ever added, so editing or deleting `.suretyignore` reveals no file.
#[derive(Debug, Default)]
pub(crate) struct SecretPathRules {
    /// The content and the patterns of each version of `.suretyignore` that was loaded.
    versions: Vec<(String, Gitignore)>,
    /// The targets of the secret symlinks in the workspace root.
    symlink_targets: BTreeSet<RelPath>,
}

impl SecretPathRules {
    pub(crate) fn matches(&self, path: &RelPath) -> bool {
        has_built_in_secret_name(path)
            || self.symlink_targets.contains(path)
            || self.versions.iter().any(|(_, patterns)| {
                patterns.matched_path_or_any_parents(path.to_disk(), false).is_ignore()
            })
    }

    /// Hashes everything that [`Self::matches`] depends on.
    pub(crate) fn compute_hash(&self) -> Hash {
        let contents = Vec::from_iter(self.versions.iter().map(|(content, _)| content));
        let built_in_names = [FILE_NAMES, EXTENSIONS, DIRECTORIES, EXAMPLE_MARKERS];
        Hash::from_json(&(
            env!("CARGO_PKG_VERSION"),
            built_in_names,
            contents,
            &self.symlink_targets,
        ))
    }

    /// Loads the patterns and symlink targets of `workspace`.
    pub(crate) fn load_rules(&mut self, workspace: &Workspace) {
        self.load_patterns(workspace);
        self.load_symlink_targets(workspace);
    }

    /// Loads `.suretyignore`. Returns whether its content is a new version.
    pub(crate) fn load_patterns(&mut self, workspace: &Workspace) -> bool {
        let Some(content) = workspace.read_text(IGNORE_FILE) else { return false };
        let is_new = self.versions.iter().all(|(loaded_content, _)| *loaded_content != content);
        if is_new {
            let patterns = parse_patterns(&content);
            self.versions.push((content, patterns));
        }
        is_new
    }

    fn load_symlink_targets(&mut self, workspace: &Workspace) {
        let targets: Vec<RelPath> = (workspace.root().read_dir().into_iter().flatten().flatten())
            .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_symlink()))
            .filter_map(|entry| workspace.to_relative(&entry.path()))
            .filter(|symlink| self.matches(symlink))
            .filter_map(|symlink| workspace.resolve_path(symlink.as_str()).ok())
            .collect();
        self.symlink_targets.extend(targets);
    }
}

/// Whether the absolute `path` is at or below one of [`CREDENTIAL_PATHS`] in `home`.
pub(super) fn is_home_credential(path: &Path, home: &Path) -> bool {
    path.strip_prefix(home).is_ok_and(|relative_path| {
        CREDENTIAL_PATHS.iter().any(|credential_path| relative_path.starts_with(credential_path))
    })
}

pub(super) fn has_built_in_secret_name(path: &RelPath) -> bool {
    let is_listed =
        |list: &[&str], name: &str| list.iter().any(|entry| entry.eq_ignore_ascii_case(name));
    let file_name = path.file_name();
    let is_env_variant =
        file_name.get(..5).is_some_and(|prefix| prefix.eq_ignore_ascii_case(".env."));
    let has_secret_file_name =
        is_env_variant || is_listed(FILE_NAMES, file_name) || path.has_extension(EXTENSIONS);
    (has_secret_file_name && !file_name.split('.').any(|part| is_listed(EXAMPLE_MARKERS, part)))
        || path.components().any(|component| is_listed(DIRECTORIES, component))
}
