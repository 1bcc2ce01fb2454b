//! Looks names up without a thread for each, so that a silent name server delays only those who need it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::lookup::Lookup;
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::system_conf::read_system_conf;
use hickory_resolver::{Hosts, TokioResolver};
use tokio::time::sleep;

use super::failure::Failure;

const ANSWERS_KEPT: u64 = 4096;
const KEEP_AT_MOST: Duration = Duration::from_mins(5);
/// Short, because whoever sees that a name is missing adds it and tries again.
const KEEP_MISSING_AT_MOST: Duration = Duration::from_secs(5);
/// Some name servers never answer a question for IPv6 addresses.
const WAIT_FOR_IPV6: Duration = Duration::from_secs(1);

pub struct Resolver {
    hosts: Hosts,
    dns: TokioResolver,
}

impl Resolver {
    /// With no `name_servers`, it asks the system's.
    pub fn new(name_servers: &[SocketAddr]) -> anyhow::Result<Self> {
        // Where the system names no server, the C library asks this machine.
        let (mut config, mut options) = read_system_conf().unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot use the name servers and search domains of the system");
            let this_machine = NameServerConfig::udp_and_tcp(Ipv4Addr::LOCALHOST.into());
            (ResolverConfig::from_name_servers(vec![this_machine]), Default::default())
        });
        if !name_servers.is_empty() {
            config.name_servers = name_servers.iter().map(name_server).collect();
        }
        // The C library's way to give one process other search domains.
        if let Ok(domains) = std::env::var("LOCALDOMAIN") {
            config.domain = None;
            config.search = domains.split_whitespace().filter_map(|name| Name::from_str_relaxed(name).ok()).collect();
        }
        options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
        options.use_hosts_file = ResolveHosts::Never;
        options.cache_size = ANSWERS_KEPT;
        options.positive_max_ttl = Some(KEEP_AT_MOST);
        options.negative_max_ttl = Some(KEEP_MISSING_AT_MOST);
        options.preserve_intermediates = false;
        let dns = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default()).with_options(options);
        Ok(Self { hosts: Hosts::from_system().unwrap_or_default(), dns: dns.build()? })
    }

    pub async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>, Failure> {
        let name = Name::from_ascii(host).map_err(|_| Failure::unresolved(format!("{host} is not a valid name")))?;
        // Left to hickory, a name with one family of address in the hosts file would get the other from DNS.
        let listed = [RecordType::A, RecordType::AAAA]
            .map(|family| self.hosts.lookup_static_host(&Query::query(name.clone(), family)));
        if listed.iter().any(Option::is_some) {
            return Ok(listed.iter().flatten().flat_map(addresses).collect());
        }
        let only_ipv4 = async {
            sleep(WAIT_FOR_IPV6).await;
            self.dns.ipv4_lookup(name.clone()).await
        };
        tokio::select! {
            both = self.dns.lookup_ip(name.clone()) => Ok(both.map_err(|error| explain(host, &error))?.iter().collect()),
            Ok(found) = only_ipv4 => Ok(addresses(&found).collect()),
        }
    }
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    server.connections.iter_mut().for_each(|connection| connection.port = address.port());
    server
}

fn addresses(lookup: &Lookup) -> impl Iterator<Item = IpAddr> {
    lookup.answers().iter().filter_map(|record| record.data.ip_addr())
}

fn explain(host: &str, error: &NetError) -> Failure {
    Failure::unresolved(if error.is_no_records_found() {
        format!("{host} has no address. Check its spelling, and that it has an A or AAAA record")
    } else {
        format!("{host} cannot be looked up ({error}). Check the name servers of its domain")
    })
}
