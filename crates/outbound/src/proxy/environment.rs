//! `HTTPS_PROXY` and `NO_PROXY`, read as Go reads them, so that they mean what they mean to kubectl.

use std::io;
use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;

use super::ProxyUrl;

pub(super) static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let read = |names: [&str; 2]| names.iter().flat_map(std::env::var).find(|value| !value.is_empty());
    let proxy = read(["HTTPS_PROXY", "https_proxy"]).unwrap_or_default();
    Environment::new(&proxy, &read(["NO_PROXY", "no_proxy"]).unwrap_or_default())
});

pub(super) struct Environment {
    proxy: Option<Result<ProxyUrl, &'static str>>,
    exemptions: Vec<Exemption>,
}

/// An entry of `NO_PROXY`.
struct Exemption {
    hosts: Hosts,
    port: Option<u16>,
}

enum Hosts {
    /// `*`
    All,
    /// `10.0.0.0/8`, or one address. Names are not looked up to be compared with it.
    Network(IpNet),
    /// `example.com`: that name, and those below it.
    Domain(String),
    /// `.example.com` or `*.example.com`: only the names below it.
    Below(String),
}

impl Environment {
    pub fn new(proxy: &str, no_proxy: &str) -> Self {
        let proxy = match proxy.trim() {
            "" => None,
            url if url.contains("://") => Some(url.parse()),
            address => Some(format!("http://{address}").parse()),
        };
        let no_proxy = no_proxy.to_lowercase();
        let entries = no_proxy.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        Self { proxy, exemptions: entries.map(Exemption::parse).collect() }
    }

    /// The proxy for a host. A proxy URL that cannot be parsed is an error, since going round the proxy may not be
    /// allowed.
    pub fn choose(&self, host: &str, port: u16) -> io::Result<Option<&ProxyUrl>> {
        match &self.proxy {
            None => Ok(None),
            Some(_) if self.exempts(host, port) => Ok(None),
            Some(Ok(proxy)) => Ok(Some(proxy)),
            Some(Err(fault)) => Err(io::Error::other(format!("HTTPS_PROXY {fault}"))),
        }
    }

    pub fn exempts(&self, host: &str, port: u16) -> bool {
        let name = host.to_lowercase();
        let address = parse_address(host);
        if name == "localhost" || address.is_some_and(|address| address.is_loopback()) {
            return true;
        }
        let is_below = |domain: &str| name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'));
        let mut for_this_port = self.exemptions.iter().filter(|entry| entry.port.is_none_or(|only| only == port));
        for_this_port.any(|entry| match (&entry.hosts, address) {
            (Hosts::All, _) => true,
            (Hosts::Network(network), Some(address)) => network.contains(&address),
            (Hosts::Domain(domain), None) => name == *domain || is_below(domain),
            (Hosts::Below(domain), None) => is_below(domain),
            _ => false,
        })
    }
}

impl Exemption {
    fn parse(entry: &str) -> Self {
        if entry == "*" {
            return Self { hosts: Hosts::All, port: None };
        }
        if let Ok(network) = entry.parse() {
            return Self { hosts: Hosts::Network(network), port: None };
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if parse_address(entry).is_none() => (host, port.parse().ok()),
            _ => (entry, None),
        };
        let hosts = match (parse_address(host), host.strip_prefix("*.").or(host.strip_prefix('.'))) {
            (Some(address), _) => Hosts::Network(address.into()),
            (None, Some(domain)) => Hosts::Below(domain.into()),
            (None, None) => Hosts::Domain(host.into()),
        };
        Self { hosts, port }
    }
}

fn parse_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}
