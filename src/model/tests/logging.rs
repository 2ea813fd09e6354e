//! The `tracing` events of a request.

use std::io::Seek;

use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::*;

#[tokio::test]
async fn requests_retries_and_errors_are_logged_without_the_api_key() {
    let mut log_file = tempfile::tempfile().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log_file.try_clone().unwrap()).finish();
    // With a single dispatcher, tracing lets a test on another thread disable a shared callsite.
    let _second_dispatcher = Dispatch::new(NoSubscriber::new());
    let responses = [build_error_response(503, "Loading"), build_error_response(401, "k-secret?")];
    let fixture = Fixture::with_profile("key_command = 'echo k-secret'", responses);
    let failing_command = Fixture::with_profile("key_command = 'echo k-secret >&2; exit 1'", []);
    let requests = async {
        fixture.request_default_reply().await.unwrap_err();
        failing_command.request_default_reply().await.unwrap_err();
    };
    requests.with_subscriber(subscriber).await;

    log_file.rewind().unwrap();
    let log = std::io::read_to_string(log_file).unwrap();
    assert_eq!(log.matches("sending model request").count(), 2, "{log}");
    for expected in ["Unavailable", "retrying model request", "Unauthorized", "[key]?", "ApiKey"] {
        assert!(log.contains(expected), "{expected}: {log}");
    }
    assert!(!log.contains("k-secret"), "{log}");
}
