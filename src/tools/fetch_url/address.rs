//! Decides which addresses `fetch_url` may connect to. No I/O.

use std::net::{IpAddr, Ipv4Addr};

use reqwest::Url;

/// Whether `address` is a unicast address of the public internet.
pub(super) fn is_public_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            // "This network", multicast, reserved, shared, protocol assignment and benchmarking.
            let is_special = matches!(
                address.octets(),
                [0 | 224..=255, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_special
                || address.is_private()
                || address.is_loopback()
                || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 embed an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public_address(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// Whether `word`, a URL with or without a scheme, spells out the host and port of `url`.
pub(super) fn names_server(word: &str, url: &Url) -> bool {
    let parsed = if word.contains("://") {
        Url::parse(word)
    } else {
        Url::parse(&format!("{}://{word}", url.scheme()))
    };
    word.contains([':', '.'])
        && url.host_str().is_some_and(|host| word.to_lowercase().contains(host))
        && parsed.is_ok_and(|named| {
            named.host() == url.host()
                && named.port_or_known_default() == url.port_or_known_default()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_unicast_addresses_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.0.1 \
            224.0.0.1 :: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: fd00::1 fe80::1";
        for address in private.split_whitespace() {
            assert!(!is_public_address(address.parse().unwrap()), "{address}");
        }
        for address in ["100.128.0.1", "172.32.0.1", "2600::1", "64:ff9b::ac20:1"] {
            assert!(is_public_address(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn word_names_a_server_by_exact_host_and_port() {
        let url = Url::parse("http://127.0.0.1:8080/a").unwrap();
        assert!(names_server("http://127.0.0.1:8080/b", &url));
        assert!(names_server("127.0.0.1:8080", &url));
        for word in ["127.0.0.1", "127.0.0.1:80", "127.0.0.10:8080", "127.1:8080"] {
            assert!(!names_server(word, &url), "{word}");
        }
    }
}
