//! The line-based transport to the editor. The protocol crate's `Stdio` is not used, because it
//! passes data through two 8 MiB ring buffers that become fully resident in a long session.

use std::io;

use agent_client_protocol::Lines;
use futures::{Sink, Stream};
use tokio::io::{AsyncWriteExt, Stdout};

/// Opens the transport on stdin and stdout. It ends at the end of stdin or when stdout is closed.
pub(crate) fn open_transport()
-> Lines<impl Sink<String, Error = io::Error>, impl Stream<Item = io::Result<String>>> {
    // A read from stdin cannot be canceled, and tokio's shutdown would wait for it. A detached
    // thread reads instead.
    let (sender, incoming) = futures::channel::mpsc::unbounded();
    let close_sender = sender.clone();
    std::thread::spawn(move || {
        let _ = io::stdin().lines().try_for_each(|line| sender.unbounded_send(line));
        sender.close_channel();
    });
    let initial_state = (tokio::io::stdout(), close_sender);
    let outgoing = futures::sink::unfold(
        initial_state,
        |(mut stdout, close_sender), line: String| async move {
            match write_line(&mut stdout, line).await {
                // A closed stdout means that the editor disconnected, which is a normal exit.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    close_sender.close_channel()
                }
                result => result?,
            }
            Ok((stdout, close_sender))
        },
    );
    Lines::new(outgoing, incoming)
}

async fn write_line(stdout: &mut Stdout, line: String) -> io::Result<()> {
    stdout.write_all((line + "\n").as_bytes()).await?;
    stdout.flush().await
}
