//! The directories outside the workspace that package managers and build tools write to.

use std::env::var_os;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use directories::BaseDirs;

use super::home_paths::read_text_or_empty;
use crate::shell::cargo_config;

/// The variables that name a cache directly.
const CACHE_VARIABLES: &[&str] = &[
    "BUN_INSTALL_CACHE_DIR",
    "CCACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "NUGET_PACKAGES",
    "PIP_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "YARN_GLOBAL_FOLDER",
];

/// Cargo's home also contains executables and config, so only these entries are writable.
const CARGO_DIRECTORIES: &[&str] = &["registry", "git"];
const CARGO_FILES: &[&str] = &[".package-cache", ".package-cache-mutate", ".global-cache"];

/// Gradle's home also contains init scripts and properties, so only these entries are writable.
const GRADLE_DIRECTORIES: &[&str] =
    &[".tmp", "caches", "daemon", "jdks", "native", "notifications", "workers", "wrapper"];

const CARGO_MANIFESTS: &[&str] = &["Cargo.toml"];
const GRADLE_MANIFESTS: &[&str] =
    &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
const PNPM_MANIFESTS: &[&str] = &["pnpm-lock.yaml", "pnpm-workspace.yaml"];

/// Selects a cache that every workspace needs.
const ANY_MANIFEST: &[&str] = &["."];

/// Returns the caches and build output directories that commands may write to. A sandboxed command
/// cannot create them, so this creates those that the manifests in `workspace_root` need.
pub(crate) fn prepare_cache_directories(workspace_root: &Path) -> Vec<PathBuf> {
    let Some(base_directories) = BaseDirs::new() else { return Vec::new() };
    let home = base_directories.home_dir();
    let data_home = get_directory("XDG_DATA_HOME", home.join(".local/share"));
    let go_paths = get_directory("GOPATH", home.join("go"));
    let go_path = std::env::split_paths(&go_paths).next().unwrap_or_default();
    let cargo_home = cargo_config::get_cargo_home();

    let mut caches: Vec<(PathBuf, &[&str])> = vec![
        (base_directories.cache_dir().to_owned(), ANY_MANIFEST),
        // On macOS, this differs from the above.
        (get_directory("XDG_CACHE_HOME", home.join(".cache")), &[]),
        (get_directory("npm_config_cache", home.join(".npm")), &["package.json"]),
        (find_pnpm_store(&base_directories, workspace_root), PNPM_MANIFESTS),
        (get_directory("XDG_STATE_HOME", home.join(".local/state")).join("pnpm"), PNPM_MANIFESTS),
        (home.join(".yarn/berry"), &[".yarnrc.yml"]),
        (data_home.join("yarn/berry"), &[]),
        (get_directory("BUN_INSTALL", home.join(".bun")).join("install/cache"), &["bun.lock"]),
        (go_path.join("pkg"), &["go.mod"]),
        (home.join(".m2/repository"), &["pom.xml"]),
        (home.join(".m2/wrapper"), &["mvnw"]),
        (home.join(".nuget/packages"), &[]),
        (data_home.join("NuGet"), &[]),
    ];
    let gradle_home = get_gradle_home();
    caches.extend(GRADLE_DIRECTORIES.iter().map(|name| (gradle_home.join(name), GRADLE_MANIFESTS)));
    caches.extend(CARGO_DIRECTORIES.iter().map(|name| (cargo_home.join(name), CARGO_MANIFESTS)));
    caches.extend(CARGO_FILES.iter().map(|name| (cargo_home.join(name), &[][..])));
    let cargo_outputs = cargo_config::list_outputs(Path::new(""), []);
    caches.extend(cargo_outputs.into_iter().map(|output| (output.path, CARGO_MANIFESTS)));
    caches
        .extend(CACHE_VARIABLES.iter().filter_map(var_os).map(|path| (path.into(), ANY_MANIFEST)));
    caches.retain(|(cache, _)| cache.is_absolute());

    for (cache, manifests) in &caches {
        if has_manifest(workspace_root, manifests) && !cache.exists() {
            // If this fails, the build tool reports a read-only file system itself.
            fs::create_dir_all(cache).ok();
        }
    }
    (caches.into_iter().map(|(cache, _)| cache))
        .chain(find_ancestor_cargo_outputs(workspace_root))
        .filter(|cache| !home.starts_with(cache))
        .collect()
}

/// Returns the files with which a client could make one of the user's Gradle daemons run a build
/// outside the sandbox.
pub(crate) fn list_daemon_registries() -> Vec<PathBuf> {
    let versions = get_gradle_home().join("daemon").read_dir().into_iter().flatten().flatten();
    versions.map(|version| version.path().join("registry.bin")).collect()
}

/// Sets the variables that tools need in the sandbox or on a tree.
pub(crate) fn configure_tools(command: &mut Command, workspace_root: &Path) {
    let mut gradle_options = var_os("GRADLE_OPTS").unwrap_or_default();
    gradle_options.push(" -Dorg.gradle.daemon=false \"-Dorg.gradle.daemon.registry.base=");
    gradle_options.push(get_gradle_home().join(".tmp/single-use-daemons"));
    gradle_options.push("\"");
    command.env("GRADLE_OPTS", gradle_options);

    // Unless the store is set explicitly, pnpm abandons one from which it cannot create hard links,
    // as across mounts, and then rejects the existing `node_modules`.
    let has_project_store = || {
        workspace_root.ancestors().any(|directory| {
            ["pnpm-workspace.yaml", ".npmrc"]
                .iter()
                .any(|name| read_store_setting(&directory.join(name)).is_some())
        })
    };
    let store = BaseDirs::new().map(|directories| find_pnpm_store(&directories, workspace_root));
    if let Some(store) = store.filter(|store| store.is_dir())
        && !has_project_store()
    {
        command.env("pnpm_config_store_dir", &store);
        // Version 10 reads this variable instead, about which npm prints a warning.
        if store.join("v10").is_dir() && has_manifest(workspace_root, PNPM_MANIFESTS) {
            command.env("npm_config_store_dir", &store);
        }
    }
}

fn get_directory(variable: &str, default: PathBuf) -> PathBuf {
    var_os(variable).filter(|value| !value.is_empty()).map_or(default, PathBuf::from)
}

fn get_gradle_home() -> PathBuf {
    get_directory("GRADLE_USER_HOME", std::env::home_dir().unwrap_or_default().join(".gradle"))
}

fn has_manifest(workspace_root: &Path, manifests: &[&str]) -> bool {
    manifests.iter().any(|manifest| workspace_root.join(manifest).exists())
}

/// Returns the store that pnpm uses outside the sandbox, unless the project sets another.
fn find_pnpm_store(base_directories: &BaseDirs, workspace_root: &Path) -> PathBuf {
    let home = base_directories.home_dir();
    let is_macos = cfg!(target_os = "macos");
    let default_config = home.join(if is_macos { "Library/Preferences" } else { ".config" });
    let config_directory = get_directory("XDG_CONFIG_HOME", default_config).join("pnpm");
    let config_files =
        [config_directory.join("config.yaml"), config_directory.join("rc"), home.join(".npmrc")];
    let default_data = home.join(if is_macos { "Library" } else { ".local/share" });
    let pnpm_home =
        get_directory("PNPM_HOME", get_directory("XDG_DATA_HOME", default_data).join("pnpm"));
    // A workspace on another file system than the home directory has its store at the mount point.
    let mut mount_point_stores =
        workspace_root.ancestors().skip(1).map(|path| path.join(".pnpm-store"));

    let variables = ["pnpm_config_store_dir", "PNPM_CONFIG_STORE_DIR", "npm_config_store_dir"];
    (variables.iter().find_map(var_os).map(PathBuf::from))
        .or_else(|| config_files.iter().find_map(|file| read_store_setting(file)))
        .map(|path| path.strip_prefix("~").map_or(path.clone(), |rest| home.join(rest)))
        .or_else(|| mount_point_stores.find(|store| store.is_dir() && !store.is_symlink()))
        .unwrap_or_else(|| pnpm_home.join("store"))
}

/// Reads the store directory from a pnpm `config_file`, which is INI or YAML.
fn read_store_setting(config_file: &Path) -> Option<PathBuf> {
    read_text_or_empty(config_file).lines().find_map(|line| {
        let value = line.strip_prefix("store-dir").or_else(|| line.strip_prefix("storeDir"))?;
        Some(value.trim_start().strip_prefix(['=', ':'])?.trim().trim_matches(['"', '\'']).into())
    })
}

/// Returns the output directories of the Cargo workspaces and configs above `workspace_root`. Such
/// a config may be part of an untrusted download, so a directory must have a `CACHEDIR.TAG`.
fn find_ancestor_cargo_outputs(workspace_root: &Path) -> Vec<PathBuf> {
    if !workspace_root.join("Cargo.toml").exists() {
        return Vec::new();
    }
    let directories = workspace_root.ancestors().skip(1).flat_map(|ancestor| {
        let default_target = ancestor.join("Cargo.toml").exists().then(|| ancestor.join("target"));
        let configured = cargo_config::read_config_outputs(&ancestor.join(".cargo"));
        configured.into_iter().map(|output| output.path).chain(default_target)
    });
    directories.filter(|directory| directory.join("CACHEDIR.TAG").is_file()).collect()
}
