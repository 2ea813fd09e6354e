//! Read-only commands: confinement, not the command's name, keeps them from having an effect.

use std::net::TcpListener;

use surety::internals::shell::{Access, CommandOutput, CommandRequest, Tree};

use super::fixture::ShellFixture;

async fn run_read_only(
    fixture: &ShellFixture,
    tree: Option<&Tree>,
    command: &str,
) -> CommandOutput {
    let request = CommandRequest { access: Access::Full, ..CommandRequest::new(command) };
    fixture.shell.run_read_only(&request, tree, &mut |_| ()).await.unwrap()
}

#[tokio::test]
async fn only_private_temporary_directory_and_tree_are_writable() {
    let fixture = ShellFixture::new(true);
    fixture.run_setup("echo kept > a.txt");
    let shared_directory = tempfile::tempdir().unwrap();
    let shared_file = shared_directory.path().join("shared");
    let shared_write = format!("echo x > {}", shared_file.display());
    for command in ["echo x > a.txt", "chmod +x a.txt", "rm a.txt", "mkdir b", &shared_write] {
        let output = run_read_only(&fixture, None, command).await;
        assert!(!output.is_success() && output.output.contains("ran read-only"), "{output:?}");
    }
    assert!(run_read_only(&fixture, None, "cp a.txt $TMPDIR").await.is_success());

    let tree = fixture.shell.prepare_tree(&[]).unwrap();
    let command = format!("{shared_write}; echo changed > a.txt && cat a.txt");
    assert!(run_read_only(&fixture, Some(&tree), &command).await.output.ends_with("changed\n"));
    fixture.run_setup("grep kept a.txt; test $(ls -A) = a.txt");
    assert!(!shared_file.exists());
}

#[tokio::test]
async fn server_on_host_loopback_is_unreachable() {
    let fixture = ShellFixture::new(true);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!(": </dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    fixture.assert_succeeds(&command).await;
    assert!(!run_read_only(&fixture, None, &command).await.is_success());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn command_has_private_loopback_and_shared_memory() {
    let command = "touch /dev/shm/surety-read-only && python3 -c \"import socket; \
        server = socket.create_server(('127.0.0.1', 0)); \
        socket.create_connection(server.getsockname())\"";
    let output = run_read_only(&ShellFixture::new(true), None, command).await;
    assert!(output.is_success(), "{output:?}");
    assert!(!std::path::Path::new("/dev/shm/surety-read-only").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn landlock_and_disabled_sandbox_run_nothing_as_read_only() {
    for fixture in [ShellFixture::new(true).without_user_namespaces(), ShellFixture::new(false)] {
        assert!(!fixture.shell.can_run_read_only());
        let request = CommandRequest::new("touch a");
        assert!(fixture.shell.run_read_only(&request, None, &mut |_| ()).await.is_err());
        assert!(!fixture.root.join("a").exists());
    }
}
