//! Decides which IP addresses may be contacted, so that a page cannot steer the crawler into the private network that
//! it runs in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::domain::HostSet;

/// The rule for which addresses the crawler may connect to. By default, only public ones are permitted.
#[derive(Clone, Debug, Default)]
pub struct AddressGuard {
    /// Whether every address is permitted.
    pub allow_private: bool,
    /// The hosts that the config names, which are permitted at any address.
    pub configured_hosts: HostSet,
}

impl AddressGuard {
    /// Returns whether the crawler may connect to `address`, which `host` resolves to.
    pub fn permits(&self, host: &str, address: IpAddr) -> bool {
        self.allow_private || is_public(address) || self.configured_hosts.contains(host)
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0, ..] // "this network", which Linux routes to loopback
            | [100, 64..=127, ..] // carrier-grade NAT
            | [192, 0, 0, _] // protocol assignments
            | [198, 18..=19, ..] // benchmarking
            | [224..=255, ..] // multicast, reserved, broadcast
    );
    !(reserved || address.is_loopback() || address.is_private() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses carry an IPv4 address, and are as public as it is.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            let embedded = Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
            is_public_v4(embedded)
        }
        // Global unicast addresses are 2000::/3.
        [first, ..] => first & 0xe000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(guard: &AddressGuard, host: &str, address: &str) -> bool {
        guard.permits(host, address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_are_permitted_by_default() {
        let guard = AddressGuard::default();
        let private = "127.0.0.1 127.255.0.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 \
            100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fd12::1 fec0::1 ff02::1 \
            ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:c0a8:101::";
        for address in private.split_whitespace() {
            assert!(!permits(&guard, "a.example", address), "{address}");
        }
        for address in
            ["203.0.113.7", "172.32.0.1", "100.128.0.1", "2001:db8::1", "::ffff:203.0.113.7", "64:ff9b::cb00:7107"]
        {
            assert!(permits(&guard, "a.example", address), "{address}");
        }
    }

    #[test]
    fn naming_a_host_permits_it_and_not_its_subdomains() {
        let mut guard = AddressGuard::default();
        guard.configured_hosts.insert("intranet.example");
        assert!(permits(&guard, "intranet.example", "10.0.0.1"));
        assert!(permits(&guard, "www.intranet.example", "10.0.0.1"));
        assert!(!permits(&guard, "admin.intranet.example", "10.0.0.1"));
        guard.allow_private = true;
        assert!(permits(&guard, "admin.intranet.example", "10.0.0.1"));
    }
}
