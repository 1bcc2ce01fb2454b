//! The operator's outbound proxy, and the hosts that go round it.

use std::net::IpAddr;

use hookhaul_shared::credentials::take_basic_authorization;
use ipnet::IpNet;
use tokio::net::{TcpStream, lookup_host};
use url::{Host, Url};

use super::exchange::Exchange;
use super::failure::{Deadline, Failure};
use super::{head, race};

/// The proxy is the operator's own, so neither the guard nor `NAME_SERVERS` applies to it.
pub async fn connect(proxy: &Url, deadline: Deadline) -> Result<TcpStream, Failure> {
    let port = proxy.port_or_known_default().unwrap_or(80);
    let connecting = async {
        let found = lookup_host(format!("{}:{port}", proxy.host_str().unwrap_or_default())).await;
        race::connect(found.map_err(Failure::unresolved)?.map(|address| address.ip()).collect(), port).await
    };
    deadline.limit("", connecting).await.map_err(Failure::through_proxy)
}

pub async fn tunnel(proxy: &Url, host: &Host, port: u16, deadline: Deadline) -> Result<TcpStream, Failure> {
    let mut stream = connect(proxy, deadline).await?;
    let request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{}\r\n", login_line(proxy));
    let answer = head::read(&mut Exchange::new(&mut stream, request.as_bytes(), &[]), deadline).await;
    match answer.map_err(Failure::through_proxy)?.status {
        200..300 => Ok(stream),
        status => Err(refusal(status)),
    }
}

/// Empty if the proxy's URL has no user.
pub fn login_line(proxy: &Url) -> String {
    let login = take_basic_authorization(&mut proxy.clone());
    login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default()
}

pub fn refusal(status: u16) -> Failure {
    let cure = match status {
        407 => "It wants another login: the operator should check the user and password in HOOKHAUL_PROXY_URL",
        500.. => "It could not reach the receiver: check the URL's host and port",
        _ => "The operator should allow this host and port there, or list the host in HOOKHAUL_NO_PROXY",
    };
    Failure::connection(format!("the outbound proxy answered {status}. {cure}"))
}

/// As in curl, a name covers its subdomains, and a range covers only addresses that are written in the URL.
pub fn is_bypassed(host: &Host, no_proxy: &[String]) -> bool {
    no_proxy.iter().any(|entry| match host {
        _ if entry == "*" => true,
        Host::Domain(name) => covers_name(entry, name),
        Host::Ipv4(address) => covers_address(entry, (*address).into()),
        Host::Ipv6(address) => covers_address(entry, (*address).into()),
    })
}

fn covers_name(entry: &str, name: &str) -> bool {
    // Parsing puts it in lower case and punycode, as the URL's host is.
    let Ok(Host::Domain(domain)) = Host::parse(entry.trim_start_matches("*.").trim_matches('.')) else { return false };
    name.trim_end_matches('.').strip_suffix(&domain).is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

fn covers_address(entry: &str, address: IpAddr) -> bool {
    entry.trim_matches(['[', ']']).parse() == Ok(address)
        || entry.parse().is_ok_and(|network: IpNet| network.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cover_their_subdomains_and_ranges_their_addresses() {
        let list = ["Corp.test", ".a.test", "*.b.test", "10.0.0.0/8", "::1", "192.0.2.1", "."].map(String::from);
        let bypassed = |host| is_bypassed(&Host::parse(host).unwrap(), &list);
        for host in ["corp.test", "x.y.CORP.test.", "a.test", "x.b.test", "10.1.2.3", "[::1]", "192.0.2.1"] {
            assert!(bypassed(host), "{host}");
        }
        for host in ["notcorp.test", "corp.test.example", "11.0.0.1", "[::2]", "192.0.2.10"] {
            assert!(!bypassed(host), "{host}");
        }
        assert!(is_bypassed(&Host::parse("any.test").unwrap(), &["*".to_owned()]));
    }
}
