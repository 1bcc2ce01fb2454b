//! The outbound guard: which addresses a request may go to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

/// From IANA's registries of special-purpose addresses, with multicast. IPv6 outside `2000::/3` is
/// refused without being listed.
static NOT_GLOBAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    [
        "0.0.0.0/8",       // this network
        "10.0.0.0/8",      // private
        "100.64.0.0/10",   // carrier-grade NAT
        "127.0.0.0/8",     // loopback
        "169.254.0.0/16",  // link-local, and cloud metadata
        "172.16.0.0/12",   // private
        "192.0.0.0/24",    // protocol assignments
        "192.0.2.0/24",    // documentation
        "192.88.99.0/24",  // 6to4 relays
        "192.168.0.0/16",  // private
        "198.18.0.0/15",   // benchmarking
        "198.51.100.0/24", // documentation
        "203.0.113.0/24",  // documentation
        "224.0.0.0/3",     // multicast, reserved and broadcast
        "2001::/23",       // protocol assignments, and Teredo
        "2001:db8::/32",   // documentation
        "2002::/16",       // 6to4
        "3fff::/20",       // documentation
    ]
    .map(|network| network.parse().expect("a literal network"))
    .into()
});

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0} is not a globally routable address, and HOOKHAUL_ALLOW_NETWORKS does not cover it")]
pub struct Blocked(pub IpAddr);

#[derive(Debug, Clone, Default)]
pub struct AddressPolicy {
    allowed: Vec<IpNet>,
}

impl AddressPolicy {
    pub fn allowing(allowed: Vec<IpNet>) -> Self {
        Self { allowed }
    }

    pub fn check(&self, address: IpAddr) -> Result<(), Blocked> {
        let reached = destination(address);
        let allowed = self.allowed.iter().any(|network| network.contains(&reached) || network.contains(&address));
        if allowed || is_global(reached) { Ok(()) } else { Err(Blocked(reached)) }
    }

    /// Parsing has already turned spellings such as `0x7f.1` into an address. A name passes here,
    /// and is checked when it is resolved.
    pub fn check_literal(&self, url: &Url) -> Result<(), Blocked> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            Some(Host::Domain(_)) | None => Ok(()),
        }
    }
}

/// IPv4-mapped and NAT64 addresses lead to the IPv4 address inside them.
fn destination(address: IpAddr) -> IpAddr {
    const NAT64: Ipv6Addr = Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0);
    match address {
        IpAddr::V6(v6) if v6.to_bits() >> 32 == NAT64.to_bits() >> 32 => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    }
}

fn is_global(address: IpAddr) -> bool {
    let unicast = match address {
        IpAddr::V4(_) => true,
        IpAddr::V6(v6) => v6.segments()[0] & 0xe000 == 0x2000,
    };
    unicast && !NOT_GLOBAL.iter().any(|network| network.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(policy: &AddressPolicy, host: &str) -> bool {
        policy.check_literal(&format!("http://{host}/").parse().unwrap()).is_ok()
    }

    #[test]
    fn addresses_that_are_not_global_are_blocked_in_any_spelling() {
        let hosts = "127.0.0.1 2130706433 0x7f.1 0177.0.0.1 0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.169.254 \
            100.100.100.200 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::ffff:127.0.0.1] [::127.0.0.1] \
            [64:ff9b::a00:1] [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [fd00:ec2::254] [fe80::1] [ff02::1]";
        for host in hosts.split_whitespace() {
            assert!(!passes(&AddressPolicy::default(), host), "{host}");
        }
    }

    #[test]
    fn global_addresses_pass() {
        for host in ["1.1.1.1", "172.32.0.1", "100.128.0.1", "[2606:4700::1]", "[::ffff:1.1.1.1]", "[64:ff9b::101:101]"]
        {
            assert!(passes(&AddressPolicy::default(), host), "{host}");
        }
    }

    #[test]
    fn an_allowed_network_lets_in_itself_alone() {
        let policy = AddressPolicy::allowing(vec!["10.1.0.0/16".parse().unwrap()]);
        assert!(passes(&policy, "10.1.2.3") && passes(&policy, "[::ffff:10.1.2.3]"));
        assert!(!passes(&policy, "10.2.0.1") && !passes(&policy, "127.0.0.1"));
    }
}
