//! The test command of a Maven or Gradle build.
//!
//! The whole build is tested. Offline, Maven cannot build a module's dependents without also
//! building everything that they need, and Gradle skips what is up to date.

use super::command_line::format_command;
use crate::project::files::Directory;

const GRADLE_SCRIPTS: &[&str] = &["build.gradle", "build.gradle.kts"];
const GRADLE_SETTINGS: &[&str] = &["settings.gradle", "settings.gradle.kts"];

pub(super) fn has_gradle_script(directory: &Directory) -> bool {
    directory.contains_any(GRADLE_SCRIPTS) || directory.contains_any(GRADLE_SETTINGS)
}

pub(super) fn find_build_root(module: Directory) -> Directory {
    if !module.contains("pom.xml") {
        return module.walk_up().find(|root| root.contains_any(GRADLE_SETTINGS)).unwrap_or(module);
    }
    // An aggregator lists the path of each module, which starts with one of its own directories.
    module.walk_up().skip(1).fold(module, |root, ancestor| {
        let relative_path = root.path.strip_prefix(&ancestor.path).unwrap_or_default();
        let text = ancestor.read_text("pom.xml").unwrap_or_default();
        let mut listed = text.split(['<', '>']).map(|value| value.trim().trim_start_matches("./"));
        let is_module =
            |value: &str| value.trim_end_matches("pom.xml").trim_end_matches('/') == relative_path;
        if listed.any(is_module) { ancestor } else { root }
    })
}

pub(super) fn find_command(root: &Directory) -> Option<String> {
    let read_all =
        |names: &[&str]| String::from_iter(names.iter().filter_map(|name| root.read_text(name)));
    let (program, wrapper, arguments, markers, configuration) = if root.contains("pom.xml") {
        let markers = ["<module>", "<subproject>", "<testSourceDirectory>"];
        (
            "mvn",
            "mvnw",
            "test --batch-mode --offline --fail-at-end",
            markers,
            read_all(&["pom.xml"]),
        )
    } else {
        let markers = ["include", "sourceSets", "subprojects"];
        let configuration = read_all(GRADLE_SETTINGS) + &read_all(GRADLE_SCRIPTS);
        (
            "gradle",
            "gradlew",
            "test --offline --continue --no-daemon --console=plain",
            markers,
            configuration,
        )
    };
    // The tests may also be in modules, or in a directory that the build configures.
    let has_tests =
        root.contains("src/test") || markers.iter().any(|marker| configuration.contains(marker));
    let program = if root.contains(wrapper) { &format!("./{wrapper}") } else { program };
    has_tests.then(|| format_command(root, &format!("{program} {arguments}")))
}
