//! Whether a certificate is for the host that was called.

use std::net::IpAddr;

use rustls_pki_types::ServerName;
use x509_parser::prelude::GeneralName;

use super::{Certificate, Distrust};

/// How many of a certificate's names a refusal shows.
const MAX_SHOWN: usize = 100;

impl Certificate<'_> {
    /// Requires one of the alternative names to fit. The common name does not count.
    pub(crate) fn check_host(&self, host: &ServerName<'_>) -> Result<(), Distrust> {
        let outcome = match host {
            ServerName::IpAddress(address) => self.check_address(IpAddr::from(*address).to_canonical()),
            name => self.check_name(&name.to_str()),
        };
        outcome.map_err(Distrust::OtherHost)
    }

    fn check_address(&self, address: IpAddr) -> Result<(), String> {
        let own = self.names().iter().filter_map(|name| match name {
            GeneralName::IPAddress(bytes) => address_of(bytes),
            _ => None,
        });
        match own.collect::<Vec<_>>().as_slice() {
            own if own.contains(&address) => Ok(()),
            [] => Err(format!("cannot validate certificate for {address} because it doesn't contain any IP SANs")),
            own => Err(only_for(own, address)),
        }
    }

    fn check_name(&self, host: &str) -> Result<(), String> {
        let own = self.names().iter().filter_map(|name| match name {
            GeneralName::DNSName(pattern) => Some(*pattern),
            _ => None,
        });
        match own.collect::<Vec<_>>().as_slice() {
            own if own.iter().any(|pattern| fits(pattern, host)) => Ok(()),
            [] if self.names().is_empty() && fits(&self.common_name(), host) => {
                Err("certificate relies on legacy Common Name field, use SANs instead".into())
            }
            [] => Err(format!("certificate is not valid for any names, but wanted to match {host}")),
            own => Err(only_for(own, host)),
        }
    }
}

fn only_for(own: &[impl ToString], wanted: impl std::fmt::Display) -> String {
    let own: Vec<_> = own.iter().take(MAX_SHOWN).map(ToString::to_string).collect();
    format!("certificate is valid for {}, not {wanted}", own.join(", "))
}

/// A wildcard stands for exactly the first label.
fn fits(pattern: &str, host: &str) -> bool {
    let relative = host.strip_suffix('.').unwrap_or(host);
    match (pattern.strip_prefix("*."), relative.split_once('.')) {
        (Some(parent), Some((_, its_parent))) => parent.eq_ignore_ascii_case(its_parent),
        _ => pattern.eq_ignore_ascii_case(relative) || pattern.eq_ignore_ascii_case(host),
    }
}

pub(super) fn address_of(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(|v6| IpAddr::from(v6).to_canonical())).ok()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_wildcard_stands_for_the_first_label_and_no_other() {
        for (pattern, host, expected) in [
            ("Hook.Shop.svc", "hook.shop.svc.", true),
            ("*.shop.svc", "hook.shop.svc", true),
            ("*.shop.svc", "shop.svc", false),
            ("*.svc", "hook.shop.svc", false),
            ("hook.*.svc", "hook.shop.svc", false),
            ("h*.shop.svc", "hook.shop.svc", false),
            ("*", "localhost", false),
        ] {
            assert_eq!(fits(pattern, host), expected, "{pattern} for {host}");
        }
    }
}
