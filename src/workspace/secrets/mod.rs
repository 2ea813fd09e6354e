//! Identifies secret files and redacts their values from text that is sent to the model.

mod detector;
mod escapes;
mod fragments;
mod mentions;
mod redactor;
mod restoration;
mod rules;
mod scanner;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

pub(crate) use self::redactor::Redactor;
pub(crate) use self::restoration::{count_markers, restore_lines};
pub(crate) use self::rules::CREDENTIAL_PATHS;
use self::rules::{SecretPathRules, is_home_credential};
use self::scanner::{SecretFileScanner, StatSample};
pub(crate) use self::values::{extract_url_password, is_secret_name};
use super::git::Git;
use super::{RelPath, Workspace};

/// What a sandboxed command reads instead of the content of a secret file.
pub(crate) const PLACEHOLDER_CONTENT: &str =
    "# This file holds secrets, so the sandbox hides it.\n";

/// The secret files and values of a workspace. The default instance has no workspace: it matches
/// only the built-in file names and performs no I/O.
#[derive(Debug, Default)]
pub struct Secrets {
    workspace: Option<Workspace>,
    /// The canonical home directory, if it overlaps the workspace.
    home_directory: Option<PathBuf>,
    /// A subdirectory that another instance covers.
    excluded_directory: Option<RelPath>,
    rules: OnceLock<RwLock<SecretPathRules>>,
    revealed_paths: RwLock<BTreeSet<RelPath>>,
    cache: Mutex<SecretCache>,
    /// Whether files may have changed since the last scan.
    is_stale: AtomicBool,
}

#[derive(Debug, Default)]
struct SecretCache {
    scanner: SecretFileScanner,
    files: Vec<(RelPath, StatSample)>,
    /// Values that do not come from a file, such as API keys.
    extra_values: BTreeSet<String>,
    /// The values of the files that [`Secrets::add_mentioned_files`] has read.
    mentioned_values: BTreeSet<String>,
    /// `None` if it must be rebuilt.
    redactor: Option<Arc<Redactor>>,
}

impl Secrets {
    pub fn new(workspace: &Workspace) -> Self {
        let root = workspace.root();
        let home_directory = (std::env::home_dir().and_then(|home| home.canonicalize().ok()))
            .filter(|home| home.starts_with(root) || root.starts_with(home));
        Self { workspace: Some(workspace.clone()), home_directory, ..Self::default() }
    }

    /// Shares the directory listings of each scan with later processes, through `cache_file`.
    #[must_use]
    pub(crate) fn with_cache_file(mut self, cache_file: PathBuf) -> Self {
        self.cache.get_mut().scanner.cache_file = Some(cache_file);
        self
    }

    /// Covers the rest of the repository that contains `workspace`. Returns `None` unless
    /// `workspace` is a subdirectory of a repository.
    pub(crate) fn from_enclosing_repository(workspace: &Workspace) -> Option<Self> {
        let repository = Workspace::open(Git::discover(workspace)?.work_tree_root()?).ok()?;
        let subdirectory =
            repository.to_relative(workspace.root()).filter(|path| !path.is_root())?;
        Some(Self { excluded_directory: Some(subdirectory), ..Self::new(&repository) })
    }

    pub fn workspace(&self) -> Option<&Workspace> {
        self.workspace.as_ref()
    }

    pub(crate) fn is_secret(&self, path: &RelPath) -> bool {
        let is_credential = (self.workspace().zip(self.home_directory.as_ref())).is_some_and(
            |(workspace, home)| is_home_credential(&workspace.to_absolute(path), home),
        );
        self.is_scanned(path) || (is_credential && !self.revealed_paths.read().contains(path))
    }

    /// Whether the values of `path` are redacted. The credential paths of the home directory are
    /// not scanned, because they include shell histories and browser profiles.
    fn is_scanned(&self, path: &RelPath) -> bool {
        let is_outside = |directory: &RelPath| path.strip_prefix(directory).is_none();
        self.get_rules().read().matches(path)
            && !self.revealed_paths.read().contains(path)
            && self.excluded_directory.as_ref().is_none_or(is_outside)
    }

    /// Whether a built-in rule matches `absolute_path`, which may be outside any workspace.
    pub(crate) fn has_secret_name(absolute_path: &std::path::Path) -> bool {
        let path = absolute_path.strip_prefix("/").unwrap_or(absolute_path);
        Self::default().is_secret(&RelPath::from_disk(path))
    }

    /// Records that the user allowed the model to read `path` and, if it is a symlink, its target.
    pub(crate) fn reveal_file(&self, path: &RelPath) {
        let target =
            self.workspace().and_then(|workspace| workspace.resolve_path(path.as_str()).ok());
        self.revealed_paths.write().extend(target.into_iter().chain([path.clone()]));
        self.cache.lock().redactor = None;
    }

    /// Loads new patterns from `.suretyignore`. Reads only that file.
    pub(crate) fn reload_rules(&self) {
        let mut cache = self.cache.lock();
        let mut rules = self.get_rules().write();
        if self.workspace().is_some_and(|workspace| rules.load_patterns(workspace)) {
            cache.redactor = None;
        }
    }

    /// Adds `value` to the redacted values, unless it is too short or a common word.
    pub fn add_value(&self, value: &str) {
        let mut cache = self.cache.lock();
        if values::is_distinctive(value) && cache.extra_values.insert(value.to_owned()) {
            cache.redactor = None;
        }
    }

    /// Redacts all secret values in `text`. The first call scans the workspace.
    pub(crate) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.get_redactor().redact(text)
    }

    /// Returns the cached redactor. Scans the workspace if there is none.
    pub fn get_redactor(&self) -> Arc<Redactor> {
        let mut cache = self.cache.lock();
        cache.redactor.clone().unwrap_or_else(|| self.update_cache(&mut cache))
    }

    /// Returns the cached redactor, unless it must be rebuilt or a scan is running. Does not block.
    pub(crate) fn try_get_redactor(&self) -> Option<Arc<Redactor>> {
        self.cache.try_lock()?.redactor.clone()
    }

    /// Reloads the rules, files and values. Only directories that changed are listed again.
    pub(crate) fn refresh(&self) {
        self.update_cache(&mut self.cache.lock());
    }

    /// Records that files may have changed. Does not block.
    pub(crate) fn mark_stale(&self) {
        self.is_stale.store(true, Relaxed);
    }

    /// Like [`Self::refresh`], but does nothing if a scan has started since [`Self::mark_stale`].
    pub(crate) fn refresh_if_stale(&self) {
        let mut cache = self.cache.lock();
        if self.is_stale.load(Relaxed) {
            self.update_cache(&mut cache);
        }
    }

    /// Returns the secret files of the last scan, including ignored ones.
    pub(crate) fn list_files(&self) -> Vec<RelPath> {
        self.cache.lock().files.iter().map(|(path, _)| path.clone()).collect()
    }

    fn update_cache(&self, cache: &mut SecretCache) -> Arc<Redactor> {
        self.is_stale.store(false, Relaxed);
        let Some(workspace) = &self.workspace else {
            let redactor = Arc::new(Redactor::new(cache.extra_values.clone(), String::new()));
            return cache.redactor.insert(redactor).clone();
        };
        self.get_rules().write().load_rules(workspace);
        let mut files = cache.scanner.scan_workspace(workspace, &self.get_rules().read());
        files.retain(|(path, _)| self.is_scanned(path));
        if files != cache.files || files.iter().any(|(_, sample)| sample.is_racy) {
            cache.files = files;
            cache.redactor = None;
        }
        let build_redactor = || {
            let paths = cache.files.iter().map(|(path, _)| path);
            let revealed_text: String = (self.revealed_paths.read().iter())
                .filter_map(|path| values::read_text_file(workspace, path))
                .collect();
            let mut values = values::extract_file_values(workspace, paths);
            values.extend(cache.mentioned_values.iter().cloned());
            values.retain(|value| !revealed_text.contains(value));
            values.extend(cache.extra_values.iter().cloned());
            Arc::new(Redactor::new(values, revealed_text))
        };
        cache.redactor.get_or_insert_with(build_redactor).clone()
    }

    fn get_rules(&self) -> &RwLock<SecretPathRules> {
        self.rules.get_or_init(|| {
            let mut rules = SecretPathRules::default();
            if let Some(workspace) = &self.workspace {
                rules.load_rules(workspace);
            }
            rules.into()
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::workspace::tests::create_workspace;

    fn parse_path(path: &str) -> RelPath {
        RelPath::new(path).unwrap()
    }

    #[test]
    fn built_in_names_are_secret_except_example_files() {
        let secrets = Secrets::default();
        for path in [".env", "api/.ENV.local", "prod.env", "tls/a.pem", "id_ed25519", ".aws/x"] {
            assert!(secrets.is_secret(&parse_path(path)), "{path}");
        }
        for path in [".env.example", "id_rsa.pub", "src/secrets.rs", ".env/lib/site.py", "key"] {
            assert!(!secrets.is_secret(&parse_path(path)), "{path}");
        }
    }

    #[test]
    fn credential_paths_are_secret_only_in_the_home_directory() {
        let (_root, workspace) = create_workspace(&[]);
        let path = parse_path(".config/gh/hosts.yml");
        assert!(!Secrets::new(&workspace).is_secret(&path));
        let home_directory = Some(workspace.root().to_owned());
        let secrets = Secrets { home_directory, ..Secrets::new(&workspace) };
        assert!(secrets.is_secret(&path) && !secrets.is_secret(&parse_path(".config/ghostty")));
    }

    #[test]
    fn revealed_file_is_exempt_from_detection() {
        let content = "TOKEN=q7Zk2LmX9vB4nT6y";
        let (_root, workspace) = create_workspace(&[(".env", content), ("b.env", content)]);
        let secrets = Secrets::new(&workspace);
        secrets.reveal_file(&parse_path(".env"));
        assert_eq!(secrets.redact(content), content);
    }

    #[test]
    fn value_is_redacted_in_a_url_and_in_base64() {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let (_root, workspace) = create_workspace(&[(".env", "DB_PASSWORD=plum/tart+cream")]);
        let secrets = Secrets::new(&workspace);
        assert_eq!(secrets.redact("?p=plum%2Ftart%2Bcream"), "?p=[secret]");
        for user in ["al", "ann", "anna"] {
            let encoded = BASE64_STANDARD.encode(format!("{user}:plum/tart+cream"));
            let redacted = secrets.redact(&encoded);
            assert!(redacted.len() <= "[secret]".len() + 4, "{redacted}");
        }
    }

    #[test]
    fn value_is_redacted_with_any_escapes() {
        let secrets = Secrets::default();
        secrets.add_value(r#"fig's "jäm"/&co"#);
        for escaped in [
            r#"fig's \"j\u00e4m\"\/\u0026co"#,
            r#"fig\'s "j\xc3\xa4m"/&co"#,
            r#"fig\'s\ \"jäm\"/\&co"#,
            r#"fig'\''s "jäm"/&co"#,
            r#"fig'"'"'s "jäm"/&co"#,
            "fig%27s%20%22j%c3%A4m%22/%26co",
            "fig&#39;s &quot;jäm&quot;/&amp;co",
        ] {
            assert_eq!(secrets.redact(&format!("é%41 <{escaped}> %é")), "é%41 <[secret]> %é");
        }
    }

    #[test]
    fn text_that_only_shares_words_or_digits_with_a_value_is_not_redacted() {
        let content = "DATABASE_URL=postgres://app:a0123456789@localhost/app";
        let (_root, workspace) = create_workspace(&[(".env", content)]);
        let text = "DATABASE_URL\npostgres://localhost/app\n[1, 2, 3, 4, 5, 6]\n1\n2\n3\n4\n5\n\
                    [\n    1,\n    2,\n    3,\n    4,\n    5,\n]\n\
                    00000000: 8950 4e47 0d0a 1a0a  .PNG....\n";
        let secrets = Secrets::new(&workspace);
        for start in 0..text.len() {
            assert_eq!(secrets.redact(&text[start..]), text[start..]);
        }
    }

    #[test]
    fn stored_listings_hide_no_secret_file_from_a_later_process() {
        let (root, workspace) = create_workspace(&[("a/.env", ""), ("b/pay.csv", "")]);
        (0..100).for_each(|index| fs::create_dir(root.path().join(index.to_string())).unwrap());
        // A listing is reused only if its directory is older than one timestamp tick.
        std::thread::sleep(std::time::Duration::from_millis(30));
        let data_directory = tempfile::tempdir().unwrap();
        let cache_file = data_directory.path().join("listings");
        let list_files = |revealed_path: &str| {
            let secrets = Secrets::new(&workspace).with_cache_file(cache_file.clone());
            secrets.reveal_file(&parse_path(revealed_path));
            secrets.refresh();
            Vec::from_iter(secrets.list_files().iter().map(RelPath::to_string)).join(" ")
        };
        assert_eq!(list_files("a/.env"), "");
        assert!(cache_file.exists());
        fs::write(root.path().join("7/new.pem"), "").unwrap();
        assert_eq!(list_files("other"), "7/new.pem a/.env");
        fs::write(root.path().join(".suretyignore"), "pay.csv").unwrap();
        assert_eq!(list_files("other"), "7/new.pem a/.env b/pay.csv");
        fs::write(&cache_file, "[").unwrap();
        assert_eq!(list_files("a/.env"), "7/new.pem b/pay.csv");
    }

    #[test]
    fn suretyignore_only_adds_secret_paths() {
        let (root, workspace) =
            create_workspace(&[(".suretyignore", "\u{feff}diary/\r\n!.env\r\n")]);
        let secrets = Secrets::new(&workspace);
        let is_secret = |path| secrets.is_secret(&parse_path(path));
        assert!(is_secret("diary/2026/may.md") && is_secret(".env"));
        fs::write(root.path().join(".suretyignore"), "pay.csv\n").unwrap();
        secrets.reload_rules();
        assert!(is_secret("diary/a.md") && is_secret("pay.csv"));
    }

    #[test]
    fn target_of_a_secret_symlink_is_secret() {
        let (root, workspace) = create_workspace(&[("config/live", "")]);
        std::os::unix::fs::symlink("config/live", root.path().join(".env")).unwrap();
        assert!(Secrets::new(&workspace).is_secret(&parse_path("config/live")));
    }

    #[test]
    fn values_are_redacted_until_their_file_is_revealed() {
        let (root, workspace) =
            create_workspace(&[(".gitignore", "api\n"), ("api/.env", "TOKEN=walnut")]);
        let secrets = Secrets::new(&workspace);
        assert_eq!(secrets.redact("got walnut."), "got [secret].");
        fs::write(root.path().join("api/.env"), "TOKEN=almond").unwrap();
        fs::write(root.path().join("api/b.env"), "PASSWORD=pecan-pie").unwrap();
        secrets.refresh();
        assert_eq!(secrets.list_files(), [parse_path("api/.env"), parse_path("api/b.env")]);
        secrets.reveal_file(&parse_path("api/b.env"));
        assert_eq!(secrets.redact("almond pecan-pie"), "[secret] pecan-pie");
    }
}
