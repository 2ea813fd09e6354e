//! A minimal netlink client. Each request applies to the network namespace of the calling thread.

use std::io;
use std::net::{IpAddr, SocketAddr};

use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketType, netlink};

/// The size of `nlmsghdr`.
const HEADER_BYTES: usize = 16;

const NLM_F_REQUEST: u16 = 0x1;
const NLM_F_ACK: u16 = 0x4;
const NLM_F_DUMP: u16 = 0x300;

// The message types that end a response. The payload of each starts with a negated errno, or 0.
const NLMSG_ERROR: u16 = 2;
const NLMSG_DONE: u16 = 3;

pub(crate) struct SocketInfo {
    pub local_address: SocketAddr,
    pub inode: u32,
}

/// The equivalent of `ip link set lo up`. See rtnetlink(7).
pub(crate) fn enable_loopback() -> io::Result<()> {
    const RTM_NEWLINK: u16 = 16;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;
    // An `ifinfomsg`: unspecified family and type, interface index, flags and change mask.
    let payload = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes);
    send_request(None, RTM_NEWLINK, NLM_F_ACK, payload.as_flattened()).map(drop)
}

/// The equivalent of `ss -lt`. See sock_diag(7). `/proc/net/tcp` has the same data, but reading it
/// takes milliseconds.
pub(crate) fn list_tcp_listeners() -> Vec<SocketInfo> {
    const IPPROTO_TCP: u8 = 6;
    const TCPF_LISTEN: u32 = 1 << 10;
    list_sockets(IPPROTO_TCP, TCPF_LISTEN)
}

/// The equivalent of `ss -lu`.
pub(crate) fn list_unconnected_udp_sockets() -> Vec<SocketInfo> {
    const IPPROTO_UDP: u8 = 17;
    const TCPF_CLOSE: u32 = 1 << 7;
    list_sockets(IPPROTO_UDP, TCPF_CLOSE)
}

/// Returns the sockets of `protocol` whose state is in the mask `states`.
fn list_sockets(protocol: u8, states: u32) -> Vec<SocketInfo> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    let list_for_family = |family: AddressFamily| {
        // An `inet_diag_req_v2` with a zeroed socket ID, which matches all sockets.
        let selector = [family.as_raw() as u8, protocol, 0, 0];
        let payload = [&selector[..], &states.to_ne_bytes(), &[0; 48]].concat();
        // Errors are ignored because the kernel may be built without IPv6.
        let sockets =
            send_request(Some(netlink::SOCK_DIAG), SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &payload);
        sockets.unwrap_or_default().into_iter().filter_map(move |socket| {
            let ip = match family {
                AddressFamily::INET => IpAddr::from(read_field::<4>(&socket, 8)?),
                _ => IpAddr::from(read_field::<16>(&socket, 8)?),
            };
            let local_address = SocketAddr::new(ip, u16::from_be_bytes(read_field(&socket, 4)?));
            Some(SocketInfo { local_address, inode: u32::from_ne_bytes(read_field(&socket, 68)?) })
        })
    };
    [AddressFamily::INET, AddressFamily::INET6].into_iter().flat_map(list_for_family).collect()
}

/// Sends one message and returns the payloads of the response. A `protocol` of `None` selects
/// `NETLINK_ROUTE`.
fn send_request(
    protocol: Option<Protocol>,
    message_type: u16,
    flags: u16,
    payload: &[u8],
) -> io::Result<Vec<Vec<u8>>> {
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, protocol)?;
    let length = ((HEADER_BYTES + payload.len()) as u32).to_ne_bytes();
    let flags = (NLM_F_REQUEST | flags).to_ne_bytes();
    let request = [&length[..], &message_type.to_ne_bytes(), &flags, &[0; 8], payload].concat();
    net::send(&socket, &request, SendFlags::empty())?;
    let mut buffer = vec![0; 32 << 10];
    let mut payloads = Vec::new();
    loop {
        let (byte_count, _) = net::recv(&socket, &mut buffer[..], RecvFlags::empty())?;
        let mut remaining = &buffer[..byte_count];
        while !remaining.is_empty() {
            let (message_type, payload) =
                take_message(&mut remaining).ok_or(io::ErrorKind::InvalidData)?;
            match (message_type, read_field(payload, 0).map_or(0, i32::from_ne_bytes)) {
                (NLMSG_ERROR | NLMSG_DONE, 0) => return Ok(payloads),
                (NLMSG_ERROR | NLMSG_DONE, code) => {
                    return Err(io::Error::from_raw_os_error(-code));
                }
                _ => payloads.push(payload.to_vec()),
            }
        }
    }
}

/// Removes the first message from `bytes` and returns its type and payload.
fn take_message<'a>(bytes: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let length = u32::from_ne_bytes(read_field(bytes, 0)?) as usize;
    let message_type = u16::from_ne_bytes(read_field(bytes, 4)?);
    let payload = bytes.get(HEADER_BYTES..length)?;
    *bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some((message_type, payload))
}

fn read_field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
