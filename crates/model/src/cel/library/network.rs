//! IP addresses and CIDRs, in their strict forms: no leading zeros, no zones, no IPv4 within IPv6.

use std::net::IpAddr;

use ipnet::IpNet;

use super::cost::{Cost, PARSE, UNIT};
use super::{Function, function, opaque};
use crate::cel::error::{Outcome, fail};
use crate::cel::eval::{Opaque, Val};

pub(super) const FUNCTIONS: &[Function] = &[
    function("ip(string) IP", PARSE, |args, _| Ok(Opaque::Ip(parse_ip(args[0].str()?)?).into())),
    function("isIP(string) bool", PARSE, |args, _| Ok(read_ip(args[0].str()?).is_some().into())),
    function("ip.isCanonical(string) bool", Cost::Scan(0, 2), |args, _| {
        Ok((parse_ip(args[0].str()?)?.to_string() == args[0].str()?).into())
    }),
    function("IP family() int", UNIT, |args, _| Ok(Val::Int(if opaque!(args[0], Ip).is_ipv4() { 4 } else { 6 }))),
    function("IP isUnspecified() bool", UNIT, |args, _| Ok(opaque!(args[0], Ip).is_unspecified().into())),
    function("IP isLoopback() bool", UNIT, |args, _| Ok(opaque!(args[0], Ip).is_loopback().into())),
    function("IP isLinkLocalUnicast() bool", UNIT, |args, _| Ok(is_link_local(opaque!(args[0], Ip)).into())),
    function("IP isLinkLocalMulticast() bool", UNIT, |args, _| {
        Ok(Val::Bool(match opaque!(args[0], Ip) {
            IpAddr::V4(address) => address.octets().starts_with(&[224, 0, 0]),
            IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
        }))
    }),
    function("IP isGlobalUnicast() bool", UNIT, |args, _| {
        let address = opaque!(args[0], Ip);
        let is_local = address.is_unspecified() || address.is_loopback() || is_link_local(address);
        Ok((!is_local && !address.is_multicast() && *address != IpAddr::from([255; 4])).into())
    }),
    function("cidr(string) CIDR", PARSE, |args, _| Ok(Opaque::Cidr(parse_cidr(args[0].str()?)?).into())),
    function("isCIDR(string) bool", PARSE, |args, _| Ok(parse_cidr(args[0].str()?).is_ok().into())),
    function("CIDR ip() IP", UNIT, |args, _| Ok(Opaque::Ip(opaque!(args[0], Cidr).addr()).into())),
    function("CIDR masked() CIDR", UNIT, |args, _| Ok(Opaque::Cidr(opaque!(args[0], Cidr).trunc()).into())),
    function("CIDR prefixLength() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Cidr).prefix_len().into()))),
    function("CIDR containsIP(T) bool for IP string", Cost::Operand(4), |args, _| {
        let address = if let Val::String(text) = &args[1] { parse_ip(text)? } else { *opaque!(args[1], Ip) };
        Ok(opaque!(args[0], Cidr).contains(&address).into())
    }),
    function("CIDR containsCIDR(T) bool for CIDR string", Cost::Operand(7), |args, _| {
        let network = if let Val::String(text) = &args[1] { parse_cidr(text)? } else { *opaque!(args[1], Cidr) };
        Ok(opaque!(args[0], Cidr).contains(&network).into())
    }),
];

fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn read_ip(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn parse_ip(text: &str) -> Outcome<IpAddr> {
    read_ip(text).map_or_else(|| fail(format_args!("{text:?} is not an IP address")), Ok)
}

fn parse_cidr(text: &str) -> Outcome<IpNet> {
    let parts = text.split_once('/').filter(|(_, length)| *length == "0" || !length.starts_with(['0', '+']));
    let network = parts.and_then(|(address, length)| IpNet::new(read_ip(address)?, length.parse().ok()?).ok());
    network.map_or_else(|| fail(format_args!("{text:?} is not a CIDR")), Ok)
}
