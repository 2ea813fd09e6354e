//! Spawning, output capture and termination of commands, with and without the sandbox.

use surety::internals::id::JobId;
use surety::internals::shell::{CommandRequest, ShellError, Termination};

use super::fixture::{HOLD_LOCK_COMMAND, ShellFixture, is_lock_held};

fn create_fixtures() -> [ShellFixture; 2] {
    [true, false].map(ShellFixture::new)
}

#[tokio::test]
async fn exit_status_matches_shell_exit_status() {
    for fixture in create_fixtures() {
        for (command, expected_status) in [
            ("cat", 0),
            ("exit 7", 7),
            ("false | cat", 1),
            ("yes | head -1", 0),
            ("no-such-program", 127),
            ("--version", 127),
            ("echo 'open", 2),
            ("kill -KILL $$", 137),
            ("kill 0", 143),
            ("read line </dev/tty", 1),
        ] {
            assert_eq!(
                fixture.run(command).await.termination,
                Termination::Exited(expected_status),
                "{command}"
            );
        }
        assert_eq!(
            fixture.assert_succeeds("echo a; echo b >/dev/stderr; printf 'c\\351'").await,
            "a\nb\nc\u{FFFD}"
        );
    }
}

#[tokio::test]
async fn descendant_processes_terminate_with_shell() {
    for fixture in create_fixtures() {
        assert_eq!(fixture.assert_succeeds(HOLD_LOCK_COMMAND).await, "holding\n");
        assert!(!is_lock_held(&fixture.root));
    }
}

#[tokio::test]
async fn cancellation_terminates_every_process() {
    for fixture in create_fixtures() {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let request = CommandRequest::new(format!("{HOLD_LOCK_COMMAND}; sleep 600"));
        let mut on_output =
            |text: &str| sender.send((text.to_owned(), is_lock_held(&fixture.root))).unwrap();
        tokio::select! {
            result = fixture.shell.run_command(&request, None, &mut on_output) => panic!("{result:?}"),
            first_chunk = receiver.recv() => assert_eq!(first_chunk.unwrap(), ("holding\n".to_owned(), true)),
        }
        assert!(!is_lock_held(&fixture.root));
    }
}

#[tokio::test]
async fn timeout_terminates_command_with_unbounded_output() {
    for fixture in create_fixtures() {
        let request = CommandRequest { timeout_seconds: Some(1), ..CommandRequest::new("yes") };
        let result = fixture
            .shell
            .run_command(&request, None, &mut |text| assert!(text.len() < 21 << 10))
            .await;
        let result = result.unwrap();
        assert_eq!(result.termination, Termination::TimedOut);
        assert!(result.output.len() < 21 << 10);
    }
}

#[tokio::test]
async fn command_connects_to_background_job_server() {
    let fixture = ShellFixture::new(true);
    let server_command = "python3 -c \"import socket
server = socket.create_server(('127.0.0.1', 0)); print('listening')
open('port', 'w').write(str(server.getsockname()[1]))
while True: server.accept()[0].send(b'hello\\n')\"";
    let job = fixture
        .shell
        .start_job(&CommandRequest { background: true, ..CommandRequest::new(server_command) })
        .await;
    let client_command =
        "until [ -s port ]; do sleep 0.01; done; head -1 </dev/tcp/127.0.0.1/$(cat port)";
    assert_eq!(fixture.assert_succeeds(client_command).await, "hello\n");
    assert!(fixture.shell.has_jobs());

    let job_report = fixture.shell.stop_job(job.unwrap()).await.unwrap();
    assert_eq!(job_report, "J1 has ended: stopped. It printed:\nlistening\n");
    assert!(!fixture.shell.has_jobs());
    assert!(fixture.shell.take_job_output(JobId(1)).unwrap().ends_with("nothing new."));
    assert!(matches!(fixture.shell.take_job_output(JobId(2)), Err(ShellError::NoSuchJob(_))));
}

#[tokio::test]
async fn spawn_failure_is_an_error_not_an_exit_status() {
    for fixture in create_fixtures() {
        let get_error = async |command: &str| {
            fixture
                .shell
                .run_command(&CommandRequest::new(command), None, &mut |_| ())
                .await
                .unwrap_err()
                .to_string()
        };
        assert!(get_error(" \n").await.contains("empty"));
        assert!(get_error("echo \0").await.contains("NUL"));
        assert!(get_error(&"x".repeat(1 << 20)).await.contains("100 KiB"));
        std::fs::remove_dir(&fixture.root).unwrap();
        assert!(get_error("true").await.contains("No such file"));
    }
}
