//! The sandbox on a system that forbids user namespaces.

use std::net::TcpListener;

use surety::internals::shell::{Access, CommandRequest};

use super::fixture::ShellFixture;
use super::sandbox::COMMIT_COMMAND;

fn create_fixture() -> ShellFixture {
    ShellFixture::new(true).without_user_namespaces()
}

#[tokio::test]
async fn writes_are_limited_and_private_paths_are_unreadable() {
    let fixture = create_fixture();
    fixture
        .run_setup("git init -q; echo kept > ../beside; mkdir ../data; echo x > ../data/journal");
    fixture.assert_succeeds(&format!("echo x > a; rm $(mktemp) && {COMMIT_COMMAND}")).await;
    for command in ["echo x > ../new", "echo x > ../beside", "rm ../beside", "cat ../data/journal"]
    {
        assert!(fixture.assert_fails(command).await.contains("access \"full\""), "{command}");
    }
    assert_eq!(fixture.assert_succeeds("cat ../beside").await, "kept\n");
}

#[tokio::test]
async fn metadata_outside_the_workspace_cannot_be_changed() {
    let fixture = create_fixture();
    fixture.run_setup("echo kept > ../beside; ln -s ../beside link");
    let read_metadata = "stat -c '%a %u %y %z' ../beside ..";
    let expected = fixture.assert_succeeds(read_metadata).await;
    for command in [
        "chmod 600 ../beside",
        "chmod 600 link",
        "chmod 777 ..",
        "chown $(id -u) ../beside",
        "touch -c -d 2001-01-01 ../beside",
        "chmod 600 /dev/fd/3 3< ../beside",
        "python3 -c \"import os; os.fchmod(os.open('../beside', os.O_RDONLY), 0o600)\"",
        "python3 -c \"import os; os.setxattr('../beside', 'user.a', b'1')\"",
        "python3 -c \"import os; os.removexattr('../beside', 'user.a')\"",
    ] {
        assert!(fixture.assert_fails(command).await.contains("access \"full\""), "{command}");
    }
    assert_eq!(fixture.assert_succeeds(read_metadata).await, expected);
}

#[tokio::test]
async fn metadata_in_the_workspace_can_be_changed() {
    let fixture = create_fixture();
    fixture.run_setup("echo kept > ../beside");
    let script = "set -e; mkdir a b; echo x > a/file; ln -s ../../beside a/link
        chmod 751 a/file; chown -h $(id -u) a/link; touch -h -d @1000000000 a/file a/link
        tar cf - a | tar xpf - -C b; cp -a b/a c; (cd c; chmod g+w file)
        stat -c '%a %Y' c/file c/link
        python3 -c \"import os
os.utime('c/file', ns=(1, 2000000003)); print(os.stat('c/file').st_mtime_ns)
os.setxattr('c/file', 'user.a', b'1'); print(os.getxattr('c/file', 'user.a'))
os.removexattr('c/file', 'user.a'); print(os.listxattr('c/file'))\"
        chmod 600 missing 2>&1 | grep -o 'No such file' || true";
    let expected = "771 1000000000\n777 1000000000\n2000000003\nb'1'\n[]\nNo such file\n";
    assert_eq!(fixture.assert_succeeds(script).await, expected);
}

#[tokio::test]
async fn network_requires_access() {
    let fixture = create_fixture();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!(": </dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    assert!(fixture.assert_fails(&command).await.contains("not even loopback"));
    assert!(fixture.run_with_access(Access::Network, &command).await.is_success());
}

#[tokio::test]
async fn changes_to_protected_paths_are_reverted_and_reported() {
    let fixture = create_fixture();
    fixture.run_setup("git init -q --template=; mkdir .surety; echo kept > .surety/config.toml");
    let command = "echo x > .git/hooks/pre-commit; rm -r .surety; echo x > .suretyignore";
    let output = fixture.assert_succeeds(command).await;
    assert!(output.contains("reverted the changes"), "{output}");
    fixture.run_setup(
        "test ! -e .git/hooks/pre-commit; test ! -e .suretyignore; grep kept .surety/config.toml",
    );
}

#[test]
fn secret_file_and_background_job_are_gaps() {
    let fixture = create_fixture();
    let request = CommandRequest::new("true");
    assert_eq!(fixture.shell.find_sandbox_gap(&request), None);
    let job_request = CommandRequest { background: true, ..request.clone() };
    assert!(fixture.shell.find_sandbox_gap(&job_request).unwrap().contains("background job"));
    fixture.run_setup("echo TOKEN=sloe-berry > .env");
    assert_eq!(fixture.shell.find_sandbox_gap(&request).unwrap(), "Landlock cannot hide .env");
}
