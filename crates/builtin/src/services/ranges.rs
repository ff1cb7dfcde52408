//! The ranges that Services draw on.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::IpNet;
use roadstead_kinds::address::{self, Family};
use roadstead_store::{Snapshot, stored};

use super::pool::NumberPool;
use super::{KUBERNETES, SERVICE_CIDRS};

/// `--service-cluster-ip-range`: one network, or one of each family with the primary one first.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceRanges(Vec<IpNet>);

impl ServiceRanges {
    /// The address of the `kubernetes` Service.
    pub fn first_address(&self) -> IpAddr {
        ip(Family::of(self.0[0].addr()), *addresses(self.0[0]).numbers.start())
    }

    /// The ranges that a cluster has stored as its default ServiceCIDR, if it has.
    pub fn stored_in(snapshot: &Snapshot) -> Option<Self> {
        let range = stored::cached(snapshot.find(SERVICE_CIDRS, "", KUBERNETES)?).ok()?;
        range.at("spec.cidrs").strs().collect::<Vec<_>>().join(",").parse().ok()
    }

    pub(super) fn networks(&self) -> &[IpNet] {
        &self.0
    }

    pub(super) fn families(&self) -> Vec<Family> {
        self.0.iter().map(|network| Family::of(network.addr())).collect()
    }
}

impl Default for ServiceRanges {
    fn default() -> Self {
        Self(vec![IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(10, 96, 0, 0)), 16)])
    }
}

impl FromStr for ServiceRanges {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let network = |text: &str| match address::parse_cidr(text.trim()) {
            None => Err(format!("{text:?} is no CIDR, such as 10.96.0.0/16 or fd00:96::/112")),
            Some(network) if addresses(network).numbers.is_empty() => Err(format!("{network} has no usable address")),
            Some(network) => Ok(network.trunc()),
        };
        let ranges = Self(text.split(',').map(network).collect::<Result<_, _>>()?);
        match ranges.families()[..] {
            [_] | [Family::V4, Family::V6] | [Family::V6, Family::V4] => Ok(ranges),
            _ => Err("give one range, or one of IPv4 and one of IPv6".into()),
        }
    }
}

/// The addresses of a network that a Service may have: all but its own, and IPv4's broadcast address.
pub(super) fn addresses(network: IpNet) -> NumberPool {
    let (first, last) = (number(network.network()), number(network.broadcast()));
    let usable = if network.addr().is_ipv4() { last.saturating_sub(1) } else { last };
    // Written so that the network of the very last address comes out empty too.
    let numbers = first.saturating_add(1)..=usable.min(u128::MAX - 1);
    NumberPool::new(numbers, (last - first).saturating_add(1) / 16, 256)
}

pub(super) fn number(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

pub(super) fn ip(family: Family, number: u128) -> IpAddr {
    match family {
        Family::V4 => IpAddr::V4((number as u32).into()),
        Family::V6 => IpAddr::V6(number.into()),
    }
}

/// `--service-node-port-range`: `FIRST-LAST`, `FIRST+MORE` or a single port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    pub(super) fn contains(self, port: i64) -> bool {
        (self.first.into()..=self.last.into()).contains(&port)
    }

    pub(super) fn pool(self) -> NumberPool {
        let (first, last) = (u128::from(self.first), u128::from(self.last));
        NumberPool::new(first..=last, (last - first + 1) / 32, 128)
    }
}

impl Default for PortRange {
    fn default() -> Self {
        Self { first: 30_000, last: 32_767 }
    }
}

impl FromStr for PortRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (first, second) = text.split_once(['-', '+']).unwrap_or((text, text));
            let (first, second): (u16, u16) = (first.trim().parse().ok()?, second.trim().parse().ok()?);
            let last = if text.contains('+') { first.checked_add(second)? } else { second };
            (1..=last).contains(&first).then_some(Self { first, last })
        };
        read().ok_or("give ports between 1 and 65535, the lower one first, such as 30000-32767")
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.first, self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_ranges_are_one_of_each_family_and_not_empty() {
        for (text, first) in [("10.0.0.9/24", "10.0.0.1"), ("fd00::/64, 10.0.0.0/30", "fd00::1"), ("::/0", "::1")] {
            assert_eq!(text.parse::<ServiceRanges>().unwrap().first_address().to_string(), first);
        }
        let last = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/128";
        for text in ["", "10.0.0.0", "10.0.0.0/31", "0.0.0.0/32", last, "10.0.0.0/24,10.1.0.0/24"] {
            assert!(text.parse::<ServiceRanges>().is_err(), "{text}");
        }
    }

    #[test]
    fn port_ranges_have_three_spellings() {
        for (text, read) in [("5-9", "5-9"), ("5+4", "5-9"), ("5", "5-5")] {
            assert_eq!(text.parse::<PortRange>().unwrap().to_string(), read);
        }
        for text in ["", "9-5", "0-5", "5-70000", "65535+1", "a-b", "1-2-3"] {
            assert!(text.parse::<PortRange>().is_err(), "{text}");
        }
    }
}
