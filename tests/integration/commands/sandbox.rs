//! File system, network and process isolation of sandboxed commands.

use surety::internals::shell::Access;

use super::fixture::ShellFixture;

pub(super) const COMMIT_COMMAND: &str = "git add -A && git -c user.name=A -c user.email=a@example.invalid \
                      -c commit.gpgsign=false commit -q --allow-empty -m next";

#[tokio::test]
async fn writes_are_limited_to_workspace_and_temp_directory() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup("echo kept > ../beside; ln -s .. door");
    fixture
        .assert_succeeds("mkdir a && echo x > a/b && mv a c && rm $(mktemp) && cat ../beside")
        .await;
    for command in ["echo x > ../new", "echo x > door/beside", "rm ../beside", "chmod 777 .."] {
        assert!(fixture.assert_fails(command).await.contains("access \"full\""), "{command}");
    }
    fixture.assert_fails("ln ../beside link && echo x > link").await;
    fixture.assert_fails("mkdir -p .surety && echo x > .surety/config.toml").await;
    fixture.run_setup("test ! -e .surety; test $(cat ../beside) = kept");
    assert!(fixture.run_with_access(Access::Full, "echo x > ../new").await.is_success());
}

#[tokio::test]
async fn command_cannot_hide_files_through_the_exclude_file() {
    for setup in ["git init -q", "git init -q --template="] {
        let fixture = ShellFixture::new(true);
        fixture.run_setup(setup);
        let command = "mv .git/info .git/old; mkdir -p .git/info; echo new >> .git/info/exclude";
        fixture.run(command).await;
        fixture.run_setup("touch new; git status --porcelain | grep new");
    }
}

#[tokio::test]
async fn git_commit_succeeds_but_hooks_and_config_are_read_only() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup("git init -q --template=; echo x > a");
    fixture
        .assert_succeeds(&format!("{COMMIT_COMMAND} && git switch -qc other && git gc -q"))
        .await;
    for command in [
        "mkdir -p .git/hooks; echo x > .git/hooks/pre-commit",
        "mv .git/hooks .git/old",
        "mv .git old",
    ] {
        fixture.assert_fails(command).await;
    }
    assert!(fixture.run("git config core.fsmonitor x").await.output.contains("access \"full\""));
    fixture.run_setup("! grep fsmonitor .git/config");
    fixture.run("echo ../elsewhere > .git/commondir").await;
    fixture.run_setup("test ! -e .git/commondir; git rev-parse HEAD");
}

#[tokio::test]
async fn git_commit_succeeds_in_subdirectory_and_linked_worktree() {
    let subdirectory = ShellFixture::with_workspace_path("top/inner", true);
    subdirectory.run_setup("git init -q ..; echo x > a");
    let worktree = ShellFixture::new(true);
    worktree.run_setup(&format!(
        "git init -q ../top; cd ../top; {COMMIT_COMMAND}; git worktree add -b w \"$OLDPWD\""
    ));
    for fixture in [subdirectory, worktree] {
        fixture.assert_succeeds(COMMIT_COMMAND).await;
        fixture.assert_fails("echo x > \"$(git rev-parse --git-path hooks)/pre-commit\"").await;
        fixture.assert_fails("echo x > \"$(git rev-parse --show-toplevel)/.git\"").await;
    }
}

#[tokio::test]
async fn forged_git_entry_grants_no_write_access() {
    for setup_command in ["echo 'gitdir: ../other/.git' > .git", "ln -s ../other/.git .git"] {
        let fixture = ShellFixture::new(true);
        fixture.run_setup(&format!("git init -q ../other; {setup_command}"));
        fixture.assert_fails("echo x > ../other/.git/new").await;
    }
}

#[tokio::test]
async fn secret_files_and_data_directory_are_unreadable() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup(
        "echo TOKEN=sloe-berry > .env; mkdir diary ../data; echo dear > diary/may; \
         echo diary/ > .suretyignore; echo x > ../data/journal",
    );
    for command in [
        "base64 < .env",
        "mv .env plain",
        "ln .env plain && cat plain",
        "cat diary/may",
        "mv diary open",
        "echo > .suretyignore",
        "cat ../data/journal",
    ] {
        fixture.assert_fails(command).await;
    }
    let unsandboxed = fixture.run_with_access(Access::Full, "cut -d= -f2 .env").await;
    assert_eq!(unsandboxed.output, "[secret]\n");
}

#[tokio::test]
async fn tracked_secret_is_redacted_and_does_not_break_commits() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup(&format!("git init -q; echo TOKEN=sloe-berry > test.env; {COMMIT_COMMAND}"));
    fixture.run_setup("echo .env > .gitignore; echo TOKEN=rowan-berry > .env");
    let output =
        fixture.assert_succeeds(&format!("{COMMIT_COMMAND}; git status -s; cat test.env")).await;
    assert_eq!(output, "[secret]\n");
}

#[tokio::test]
async fn dump_of_a_committed_secret_file_is_redacted_at_every_alignment() {
    let fixture = ShellFixture::new(true);
    let commit_secret = |value| {
        fixture.run_setup(&format!("git init -q; echo DB_PASS={value} > .env; {COMMIT_COMMAND}"));
    };
    // The values differ in every byte, so any part of one that is printed shows as a difference.
    let dump_all = async || {
        let script = "for width in $(seq 20 36); do
              for dump in base64 'base64 -w 20' od 'od -c' 'od -x' 'od -b' 'od -An -tx1' 'od -tu1'; do
                { printf \"%${width}s\\n\"; cat .env; printf '%40s\\n'; } | $dump
              done
            done > dumps; split -l 200 dumps part-";
        fixture.assert_succeeds(script).await;
        let mut output = String::new();
        for part in fixture.assert_succeeds("ls part-*").await.lines() {
            output += &fixture.assert_succeeds(&format!("cat {part}; rm {part}")).await;
        }
        fixture.run_setup("rm dumps");
        output
    };
    commit_secret("quince-4-jam");
    let first_output = dump_all().await;
    commit_secret("WALNUT_7_PIE");
    let second_output = dump_all().await;
    assert!(first_output.contains("[secret]") && first_output.contains("0000000 020040"));
    // The last two bytes of a value can be in an incomplete group, on a line of their own.
    for (first_line, second_line) in first_output.lines().zip(second_output.lines()) {
        let pairs = first_line.bytes().zip(second_line.bytes());
        let difference_count = pairs.filter(|(first, second)| first != second).count();
        assert!(difference_count <= 3, "{first_line}\n{second_line}");
    }
    assert_eq!(fixture.assert_succeeds(". ./.env; echo ${#DB_PASS}; git diff").await, "12\n");
}

#[tokio::test]
async fn secret_file_in_history_or_another_project_is_redacted_if_a_command_names_it() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup(&format!(
        "git init -q; echo DB_PASS=quince > .env; {COMMIT_COMMAND}; rm .env; {COMMIT_COMMAND}
         echo DB_PASS=walnut > ../.env"
    ));
    for command in ["git show HEAD~:.env | base64", "cut -d= -f2 ../.env"] {
        assert_eq!(fixture.assert_succeeds(command).await, "[secret]\n", "{command}");
    }
}

#[tokio::test]
async fn masked_file_blocks_commit_until_ignored() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup("git init -q; mkdir api; echo TOKEN=sloe-berry > api/.env; echo TOKEN > a");
    assert!(fixture.assert_fails(COMMIT_COMMAND).await.contains(".gitignore"));
    fixture.assert_succeeds("echo .env > api/.gitignore").await;
    fixture.assert_succeeds(COMMIT_COMMAND).await;
    assert!(!fixture.run("rev api/.env").await.output.contains("yrreb"));
    fixture.assert_fails("echo A=b >> api/.env").await;
    if cfg!(target_os = "linux") {
        let output = fixture.assert_succeeds(". api/.env && grep -r TOKEN api a").await;
        assert!(output.ends_with("read api/.env as a comment.]\na:TOKEN\n"), "{output}");
    }
}

#[tokio::test]
async fn log_file_of_truncated_output_is_readable() {
    let fixture = ShellFixture::new(true);
    let output = fixture.assert_succeeds("seq 50000").await;
    let log_path = output.split_once("is in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(fixture.assert_succeeds(&format!("grep -x 25000 '{log_path}'")).await, "25000\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn host_network_sockets_and_processes_are_inaccessible() {
    let fixture = ShellFixture::new(true);
    let host_namespace =
        format!("{}\n", std::fs::read_link("/proc/self/ns/net").unwrap().display());
    assert_ne!(fixture.assert_succeeds("readlink /proc/self/ns/net").await, host_namespace);
    assert_eq!(fixture.assert_succeeds("tail -n +2 /proc/net/route").await, "");
    assert_eq!(
        fixture.run_with_access(Access::Network, "readlink /proc/self/ns/net").await.output,
        host_namespace
    );
    assert!(!fixture.run_with_access(Access::Network, "echo x > ../new").await.is_success());

    let _listener = std::os::unix::net::UnixListener::bind(fixture.root.join("../socket")).unwrap();
    fixture.assert_fails("test -S ../socket").await;
    fixture.assert_fails(&format!("test -e /proc/{}", std::process::id())).await;
    assert_eq!(fixture.assert_succeeds("find /dev -maxdepth 1 -type b").await, "");
    fixture.assert_fails("test -w /proc/sys/kernel/core_pattern").await;
}

#[tokio::test]
async fn secrets_in_enclosing_repository_are_masked() {
    let fixture = ShellFixture::with_workspace_path("shop/web", true);
    fixture
        .run_setup("cd ..; git init -q; mkdir api; printf 'A=1\\rTOKEN=sloe-berry\\r' > api/.env");
    fixture.assert_fails("base64 < ../api/.env").await;
    let unsandboxed =
        fixture.run_with_access(Access::Full, "grep -o 'sloe-[a-z]*' ../api/.env").await;
    assert_eq!(unsandboxed.output, "[secret]\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn upstream_is_recorded_and_other_config_changes_are_discarded() {
    for fixture in [ShellFixture::new(true), ShellFixture::new(true).without_user_namespaces()] {
        fixture.run_setup(&format!(
            "git init -qb main; echo remote > .gitignore; {COMMIT_COMMAND}
             git clone -q --bare . remote; git -C remote branch topic; git remote add origin remote"
        ));
        let command = "git push -qu origin main && git fetch -q && git switch -q topic";
        assert!(!fixture.assert_succeeds(command).await.contains("sandbox"));
        fixture.assert_succeeds("cp -a .git backup && test ! -L backup/config").await;
        let command = "git config branch.main.rebase true && git config core.pager x";
        assert!(fixture.assert_succeeds(command).await.contains("the change to core.pager"));
        fixture.run_setup(
            "git rev-parse main@{u} topic@{u}; git config branch.main.rebase
             test ! -L .git/config; ! grep pager .git/config",
        );
    }
}

#[tokio::test]
async fn denial_is_reported_although_the_command_succeeds() {
    let fixture = ShellFixture::new(true);
    assert!(fixture.assert_succeeds("touch ../new || true").await.contains("access \"full\""));
    let source_code = "echo 'raise OSError(\"Permission denied\")'";
    assert!(!fixture.assert_succeeds(source_code).await.contains("sandbox"));
}
