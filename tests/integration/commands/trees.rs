//! Commands on a tree. Each test runs on every kind of tree that the platform has.

use std::time::Duration;

use surety::internals::shell::{
    CommandOutput, CommandRequest, FileOverride, OverrideContent, ShellError, Tree, TreeError,
};
use surety::internals::workspace::RelPath;

use super::fixture::ShellFixture;

/// Lists every entry beside the workspace with its content hash and mtime, except Surety's data.
const LIST_FILES_COMMAND: &str = "python3 -c \"import os, zlib
for directory, names, files in os.walk('..'):
    names[:] = sorted(set(names) - {'data'})
    for path in [os.path.join(directory, name) for name in names + sorted(files)]:
        is_file = os.path.isfile(path)
        print(path, is_file and (os.stat(path).st_mtime_ns, zlib.crc32(open(path, 'rb').read())))\"";

struct TreeFixture {
    fixture: ShellFixture,
    expects_copy: bool,
}

/// Returns fixtures for an overlay with and without the sandbox, and for a copy.
fn create_fixtures(workspace_path: &str, setup_command: &str) -> Vec<TreeFixture> {
    let create_fixture = |sandbox| ShellFixture::with_workspace_path(workspace_path, sandbox);
    let is_linux = cfg!(target_os = "linux");
    let mut fixtures =
        Vec::from([true, false].map(|sandbox| TreeFixture {
            fixture: create_fixture(sandbox),
            expects_copy: !is_linux,
        }));
    #[cfg(target_os = "linux")]
    fixtures.extend([true, false].map(|sandbox| TreeFixture {
        fixture: create_fixture(sandbox).without_user_namespaces(),
        expects_copy: true,
    }));
    fixtures.iter().for_each(|tree_fixture| tree_fixture.fixture.run_setup(setup_command));
    fixtures
}

impl TreeFixture {
    /// Each of `files` is a path and its content in the tree.
    fn prepare_tree(&self, files: &[(&str, Option<&str>)]) -> Tree {
        let overrides = Vec::from_iter(files.iter().map(|(path, content)| {
            let content = content.map(|text| OverrideContent::File {
                bytes: text.into(),
                is_executable: text.starts_with("#!"),
            });
            FileOverride { path: RelPath::new(path).unwrap(), content }
        }));
        let tree = self.fixture.shell.prepare_tree(&overrides).unwrap();
        assert_eq!(tree.is_copy(), self.expects_copy);
        tree
    }

    async fn run(&self, tree: Option<&Tree>, command: &str) -> Result<CommandOutput, ShellError> {
        self.fixture.shell.run_command(&CommandRequest::new(command), tree, &mut |_| ()).await
    }

    async fn assert_succeeds(&self, tree: Option<&Tree>, command: &str) -> String {
        let result = self.run(tree, command).await.unwrap();
        assert!(result.is_success(), "{command} (copy: {}): {result}", self.expects_copy);
        result.output
    }

    async fn list_files(&self) -> String {
        self.assert_succeeds(None, &format!("{LIST_FILES_COMMAND} | cksum")).await
    }

    fn count_tree_directories(&self) -> usize {
        self.fixture.tree_directory.read_dir().unwrap().count()
    }
}

#[tokio::test]
async fn tree_has_the_overrides_and_keeps_its_writes() {
    let setup = "mkdir -p new/deep/__pycache__ was_file kept; echo current > changed; \
                 touch new/deep/{a,__pycache__/a.pyc} was_file/a was_directory kept/{a,b}";
    for fixture in create_fixtures("the 庭", setup) {
        let files_before = fixture.list_files().await;
        let tree = fixture.prepare_tree(&[
            ("changed", Some("baseline\n")),
            ("gone/run", Some("#!/bin/sh\necho restored\n")),
            ("kept/a", None),
            ("new/deep/a", None),
            ("was_directory", None),
            ("was_directory/a", Some("")),
            ("was_file", Some("")),
            ("was_file/a", None),
        ]);
        let command = "cat changed; gone/run; find . -mindepth 1 | LC_ALL=C sort | xargs";
        assert_eq!(
            fixture.assert_succeeds(Some(&tree), command).await,
            "baseline\nrestored\n./changed ./gone ./gone/run ./kept ./kept/b ./was_directory \
             ./was_directory/a ./was_file\n"
        );
        fixture.assert_succeeds(Some(&tree), "echo x >> kept/b; rm changed; mkdir output").await;
        fixture.assert_succeeds(Some(&tree), "test -s kept/b -a ! -e changed -a -d output").await;
        assert_eq!(fixture.list_files().await, files_before);
        drop(tree);
        assert_eq!(fixture.count_tree_directories(), 0);
    }
}

#[tokio::test]
async fn absolute_paths_refer_to_the_tree_and_are_shown_unchanged() {
    let setup = "echo current > a; ln -s \"$PWD/a\" link; echo \"cat '$PWD/a'\" > script";
    for fixture in create_fixtures("the 庭", setup) {
        let tree = fixture.prepare_tree(&[("a", Some("baseline\n"))]);
        let root = fixture.fixture.root.display();
        let command = format!("cd '{root}' && pwd -P && cat a link && sh script");
        let expected = format!("{root}\nbaseline\nbaseline\nbaseline\n");
        assert_eq!(fixture.assert_succeeds(Some(&tree), &command).await, expected);
    }
}

#[tokio::test]
async fn copy_reports_a_reference_that_it_cannot_redirect() {
    let setup = "echo current > a; echo \"cat '$PWD/a'; echo x > '$PWD/new'\" > ../script";
    for fixture in create_fixtures("project", setup) {
        let tree = fixture.prepare_tree(&[("a", Some("baseline\n"))]);
        match fixture.run(Some(&tree), "sh ../script").await {
            Err(ShellError::Tree(TreeError::WorkspaceFileRead(path))) => {
                assert!(tree.is_copy() && path == fixture.fixture.root.join("a"));
            }
            result => assert_eq!(result.unwrap().output, "baseline\n"),
        }
        assert!(!fixture.fixture.root.join("new").exists());
    }
}

#[tokio::test]
async fn symlink_override_is_newer_than_the_build_output() {
    let setup = "printf 'out: in\\n\\t@cat in > out\\n' > Makefile; echo old > target; \
                 echo current > in; make";
    for fixture in create_fixtures("project", setup) {
        let content = Some(OverrideContent::Symlink("target".into()));
        let overrides = [FileOverride { path: RelPath::new("in").unwrap(), content }];
        let tree = fixture.fixture.shell.prepare_tree(&overrides).unwrap();
        let output = fixture.assert_succeeds(Some(&tree), "make; readlink in; cat out").await;
        assert_eq!(output, "target\nold\n");
    }
}

#[tokio::test]
async fn make_rebuilds_only_what_differs_even_after_a_later_workspace_build() {
    let setup = "printf '%%.out: %%.in\\n\\tcp $< $@\\n' > Makefile; echo current | tee {a,b}.in; \
                 make b.out";
    for fixture in create_fixtures("project", setup) {
        let tree = fixture.prepare_tree(&[("a.in", Some("baseline\n"))]);
        fixture.assert_succeeds(Some(&tree), "make -q b.out").await;
        fixture.assert_succeeds(None, "make a.out").await;
        let output = fixture.assert_succeeds(Some(&tree), "make -s a.out; cat a.out").await;
        assert_eq!(output, "baseline\n");
        fixture.assert_succeeds(Some(&tree), "make -q a.out b.out").await;
        fixture.assert_succeeds(None, "make -q a.out b.out && grep current a.out").await;
    }
}

/// The workspace is `app`, a member of a Cargo workspace whose target directory is elsewhere.
#[tokio::test]
async fn cargo_recompiles_only_the_changed_crate_and_keeps_its_cache_valid() {
    let setup = r#"cd ..; git init -q; mkdir -p .cargo ../target app/src base/src
        printf 'Signature: 8a477f597d28d172789f06886806bc55' > ../target/CACHEDIR.TAG
        printf '[build]\ntarget-dir = "%s"\n' "$(cd ../target; pwd)" > .cargo/config.toml
        printf '[workspace]\nmembers = ["app", "base"]\nresolver = "3"\n' > Cargo.toml
        for name in app base; do
            printf '[package]\nname = "%s"\nedition = "2024"\n' $name > $name/Cargo.toml
        done
        printf '[dependencies]\nbase.path = "../base"\n' >> app/Cargo.toml
        echo 'pub const UNIT: u8 = 1;' > base/src/lib.rs
        echo 'fn main() { println!("value {}", base::UNIT + 1) }' > app/src/main.rs
        cargo generate-lockfile --offline"#;
    let baseline = r#"fn main() { println!("value {}", base::UNIT + 6) }"#;
    let command = "cargo run --offline 2>&1 | grep -oE 'Compiling [a-z]+|value .*|error.*' | xargs";
    for fixture in create_fixtures("repository/app", setup) {
        fixture.assert_succeeds(None, command).await;
        let tree = fixture.prepare_tree(&[("src/main.rs", Some(baseline))]);
        assert_eq!(fixture.assert_succeeds(Some(&tree), command).await, "Compiling app value 7\n");
        assert_eq!(fixture.assert_succeeds(Some(&tree), command).await, "value 7\n");
        assert_eq!(fixture.assert_succeeds(None, command).await, "value 2\n");
    }
}

/// The modules are installed as setuptools does it: by a path in a `.pth` file, and by a finder.
#[tokio::test]
async fn python_imports_the_tree_through_editable_installs() {
    let setup = r#"mkdir src flat; echo 'VALUE = 1' | tee src/by_path.py flat/by_finder.py src/new.py
        for environment in .venv ../outside; do
            python3 -m venv --without-pip $environment
            packages=$(echo $environment/lib/python*/site-packages)
            mkdir $packages/dependency; echo 'VALUE = 3' > $packages/dependency/__init__.py
            printf '%s/src\nimport finder\n' "$PWD" > $packages/project.pth
            cat > $packages/finder.py <<END
import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        if name == 'by_finder':
            return importlib.util.spec_from_file_location(name, '$PWD/flat/by_finder.py')
sys.meta_path.append(Finder)
END
        done
        env -u PYTHONDONTWRITEBYTECODE .venv/bin/python -c 'import by_path, by_finder, new'"#;
    let script = "import by_path, by_finder, dependency, importlib.util as util; \
                  print(by_path.VALUE, by_finder.VALUE, dependency.VALUE, util.find_spec('new'))";
    for fixture in create_fixtures("project", setup) {
        let tree = fixture.prepare_tree(&[
            ("src/by_path.py", Some("VALUE = 2\n")),
            ("flat/by_finder.py", Some("VALUE = 2\n")),
            ("src/new.py", None),
        ]);
        for python in [".venv/bin/python -I", "PYTHONPATH=. ../outside/bin/python"] {
            let command = format!("{python} -c \"{script}\"");
            assert_eq!(fixture.assert_succeeds(Some(&tree), &command).await, "2 2 3 None\n");
        }
    }
}

#[tokio::test]
async fn bytecode_of_a_file_with_the_same_size_and_second_is_not_reused() {
    for fixture in create_fixtures("project", "") {
        let compile = "echo 'print(1)' > a.py; python3 -m compileall -q a.py";
        fixture.assert_succeeds(None, compile).await;
        let tree = fixture.prepare_tree(&[("a.py", Some("print(2)\n"))]);
        assert_eq!(fixture.assert_succeeds(Some(&tree), "python3 -c 'import a'").await, "2\n");
    }
}

/// The workspace is the package `library`, which its sibling `app` imports.
#[tokio::test]
async fn node_resolves_workspace_packages_in_the_tree() {
    let setup = r#"cd ..; git init -q; mkdir -p app node_modules/{@own,dependency}
        ln -s ../../library node_modules/@own/library; ln -s "$PWD/library" node_modules/absolute
        echo 'module.exports = "current"' > library/index.js
        echo 'module.exports = "installed"' > node_modules/dependency/index.js
        echo 'console.log(...["@own/library", "absolute", "dependency"].map(require))' > app/index.js"#;
    for fixture in create_fixtures("repository/library", setup) {
        let files_before = fixture.list_files().await;
        let tree = fixture.prepare_tree(&[("index.js", Some("module.exports = 'baseline'"))]);
        let output = fixture.assert_succeeds(Some(&tree), "node ../app").await;
        assert_eq!(output, "baseline baseline installed\n");
        let write_files =
            "mkdir ../node_modules/.cache; echo > ../node_modules/dependency/index.js";
        fixture.run(Some(&tree), write_files).await.unwrap();
        assert_eq!(fixture.list_files().await, files_before);
    }
}

#[tokio::test]
async fn git_reads_the_history_and_commits_only_in_the_tree() {
    let commit =
        "git -c user.name=A -c user.email=a@example.invalid -c commit.gpgsign=false commit";
    let setup = format!(
        "git init -q ../main; cd ../main; echo current > a; git add a; {commit} -qm first; \
         git worktree add -qb linked \"$OLDPWD\""
    );
    for fixture in create_fixtures("project", &setup) {
        let files_before = fixture.list_files().await;
        let tree = fixture.prepare_tree(&[("a", Some("baseline\n"))]);
        let command = format!("git status -s; {commit} -qam second; git log --format=%s");
        assert_eq!(fixture.assert_succeeds(Some(&tree), &command).await, " M a\nsecond\nfirst\n");
        assert_eq!(fixture.list_files().await, files_before);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn overlay_keeps_temporary_files_and_masks_secrets() {
    let fixture =
        create_fixtures("project", "echo .env > .gitignore; echo A=sloe > .env").remove(0);
    let tree = fixture.prepare_tree(&[(".env", Some("A=rowan")), ("old.env", Some("A=rowan"))]);
    let result = fixture.run(Some(&tree), "cat .env old.env | rev").await.unwrap();
    assert!(!result.output.contains("nawor"), "{result}");
    assert_eq!(result.opened_secret_files, [RelPath::new(".env").unwrap()]);
    let temporary_file = fixture.assert_succeeds(Some(&tree), "mktemp").await;
    assert!(!std::path::Path::new(temporary_file.trim()).exists());
}

#[tokio::test]
async fn only_secret_files_that_a_command_opens_are_reported() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup("echo '*.env' > .gitignore; echo A=b | tee a.env b.env id_rsa");
    for (command, expected) in [
        ("ls -l; test -f a.env; false", &[][..]),
        ("cat a.env", &["a.env"]),
        ("cat b.env id_rsa", &["b.env", "id_rsa"]),
    ] {
        let opened_files = fixture.run(command).await.opened_secret_files;
        assert_eq!(Vec::from_iter(opened_files.iter().map(RelPath::as_str)), expected, "{command}");
    }
}

/// The workspace is the fixture's whole directory, so it contains the data directory.
#[tokio::test]
async fn tree_is_stored_outside_a_workspace_that_contains_the_data_directory() {
    for fixture in create_fixtures("", "mkdir -p data/trees; echo current > a") {
        let tree = fixture.prepare_tree(&[("a", Some("baseline\n"))]);
        assert_eq!(fixture.assert_succeeds(Some(&tree), "cat a").await, "baseline\n");
        assert_eq!(fixture.count_tree_directories(), 0);
    }
}

#[tokio::test]
async fn interrupted_run_and_abandoned_directory_are_cleaned_up() {
    for fixture in create_fixtures("project", "mkdir -p ../data/trees/surety-tree-killed/root") {
        let tree = fixture.prepare_tree(&[]);
        let other_tree = fixture.prepare_tree(&[]);
        assert_eq!(fixture.count_tree_directories(), 2);
        let run = fixture.run(Some(&tree), "mkdir -p a/b; chmod 0 a; sleep 600");
        assert!(tokio::time::timeout(Duration::from_millis(100), run).await.is_err());
        fixture.assert_succeeds(Some(&tree), "true").await;
        drop((tree, other_tree));
        assert_eq!(fixture.count_tree_directories(), 0);
    }
}
