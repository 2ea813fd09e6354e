//! The proxy between the loopback interfaces of the sandbox and the host.

use std::io::{Write, read_to_string};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::Command;

use surety::internals::shell::{Access, CommandRequest};

use super::fixture::ShellFixture;
use crate::harness::wait_until;

/// Executes its arguments in a new network namespace, where 192.0.2.1 simulates a remote host.
const NETWORK_NAMESPACE_LAUNCHER: &str = "
import ctypes, fcntl, os, socket, struct, sys
maps = {'setgroups': 'deny', 'uid_map': f'{os.getuid()} {os.getuid()} 1', 'gid_map': f'{os.getgid()} {os.getgid()} 1'}
NEWNET, NEWUSER, SET_FLAGS, SET_ADDRESS = 0x40000000, 0x10000000, 0x8914, 0x8916
if ctypes.CDLL(None).unshare(NEWNET) != 0:
    assert ctypes.CDLL(None).unshare(NEWUSER | NEWNET) == 0
    for name, text in maps.items():
        with open('/proc/self/' + name, 'w') as file: file.write(text)
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack('16sH22x', b'lo', 1))
fcntl.ioctl(socket.socket(), SET_ADDRESS, struct.pack('16sHH4s16x', b'lo:1', socket.AF_INET, 0, socket.inet_aton('192.0.2.1')))
os.execv(sys.argv[1], sys.argv[1:])";

const PROXY_ADDRESS: &str = "127.0.0.1:4003";

fn spawn_tcp_server(address: &str) {
    let listener = TcpListener::bind(address).unwrap();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut client| client.write_all(b"outer\n").unwrap());
    });
}

fn build_fetch_command(address: &str) -> String {
    format!("cat </dev/tcp/{}", address.replace(':', "/"))
}

#[tokio::test]
async fn loopback_is_shared_by_access_and_external_network_is_blocked() {
    if std::env::var_os("IN_NETWORK_NAMESPACE").is_none() {
        let mut command = Command::new("python3");
        command.args(["-c", NETWORK_NAMESPACE_LAUNCHER]).arg(std::env::current_exe().unwrap());
        command.arg("loopback_is_shared").env("IN_NETWORK_NAMESPACE", "1");
        let output =
            command.env("HTTPS_PROXY", format!("http://{PROXY_ADDRESS}/")).output().unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains(" 1 passed"),
            "{output:?}"
        );
    }
    let fixture = ShellFixture::new(true);
    fixture.assert_succeeds("true").await;
    ["127.0.0.1:4001", "0.0.0.0:4002", PROXY_ADDRESS].into_iter().for_each(spawn_tcp_server);
    for address in ["127.0.0.1:4001", "127.0.0.1:4002"] {
        let command = build_fetch_command(address);
        assert_eq!(fixture.run_with_access(Access::Loopback, &command).await.output, "outer\n");
        assert!(!fixture.assert_fails(&command).await.contains("outer"));
    }
    let silent_result = fixture.run("echo drop 2>&- >/dev/tcp/127.0.0.1/4001; true").await;
    assert_eq!(silent_result.refused_ports, [4001].into());
    assert!(silent_result.output.contains("port 4001") && silent_result.is_success());
    assert!(fixture.run("true").await.refused_ports.is_empty());
    let proxy_command = build_fetch_command(PROXY_ADDRESS);
    assert!(!fixture.run_with_access(Access::Loopback, &proxy_command).await.is_success());

    let job_command = format!("{}; sleep 600", build_fetch_command("127.0.0.1:4001"));
    let request = CommandRequest { background: true, ..CommandRequest::new(job_command) };
    let job = fixture.shell.start_job(&request).await.unwrap();
    wait_until("the job's refused port is reported", || {
        fixture.shell.take_job_output(job).unwrap().contains("port 4001")
    });
    fixture.shell.stop_job(job).await.unwrap();
    assert!(
        fixture
            .assert_fails(&build_fetch_command("192.0.2.1:4002"))
            .await
            .contains("access \"network\"")
    );
    let network_result =
        fixture.run_with_access(Access::Network, &build_fetch_command("192.0.2.1:4002")).await;
    assert_eq!(network_result.output, "outer\n");

    let udp_socket = UdpSocket::bind("127.0.0.1:40000").unwrap();
    udp_socket.set_nonblocking(true).unwrap();
    fixture.assert_succeeds("echo ping >/dev/udp/127.0.0.1/40000").await;
    wait_until("the datagram arrives", || udp_socket.recv(&mut [0; 8]).is_ok());

    let server_command = "python3 -c \"import socket
server = socket.create_server(('0.0.0.0', 4004))
while True: server.accept()[0].send(b'inner')\"";
    let read_greeting = |address| TcpStream::connect(address).and_then(read_to_string).ok();
    for access in [Access::Sandbox, Access::Loopback, Access::Network, Access::Sandbox] {
        let request =
            CommandRequest { background: true, access, ..CommandRequest::new(server_command) };
        let job = fixture.shell.start_job(&request).await.unwrap();
        wait_until("the job accepts connections", || {
            read_greeting("127.0.0.1:4004").as_deref() == Some("inner")
        });
        assert_eq!(read_greeting("192.0.2.1:4004").is_some(), access == Access::Network);
        for client_access in [Access::Sandbox, Access::Loopback] {
            let command = build_fetch_command("127.0.0.1:4004");
            assert_eq!(fixture.run_with_access(client_access, &command).await.output, "inner");
        }
        assert_eq!(
            fixture.run(&build_fetch_command("127.0.0.1:4001")).await.refused_ports.len(),
            1
        );
        fixture.shell.stop_job(job).await.unwrap();
        wait_until("the job's port is closed", || read_greeting("127.0.0.1:4004").is_none());
    }
}
