//! IP addresses and CIDRs, in their strict forms: no leading zeros, no zones, no IPv4 within IPv6.

use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;

use super::address::diagnose;
use super::cost::{Cost, UNIT};
use super::strings::quoted;
use super::{Function, function, opaque};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::{Opaque, Val};

const NO_NETWORK: &str = "network address parse error during conversion from string";

pub(super) const FUNCTIONS: &[Function] = &[
    function("ip(string) IP", Cost::Parse, |args, _| Ok(Opaque::Ip(parse_ip(args[0].str()?)?).into())),
    function("isIP(string) bool", Cost::Parse, |args, _| Ok(read_ip(args[0].str()?).is_some().into())),
    function("ip.isCanonical(string) bool", Cost::ParseAndPrint, |args, _| {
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
    function("cidr(string) CIDR", Cost::Parse, |args, _| Ok(Opaque::Cidr(parse_cidr(args[0].str()?)?).into())),
    function("isCIDR(string) bool", Cost::Parse, |args, _| Ok(read_cidr(args[0].str()?).is_some().into())),
    function("CIDR ip() IP", UNIT, |args, _| Ok(Opaque::Ip(opaque!(args[0], Cidr).addr()).into())),
    function("CIDR masked() CIDR", UNIT, |args, _| Ok(Opaque::Cidr(opaque!(args[0], Cidr).trunc()).into())),
    function("CIDR prefixLength() int", UNIT, |args, _| Ok(Val::Int(opaque!(args[0], Cidr).prefix_len().into()))),
    function("CIDR containsIP(IP) bool", Cost::Covers { is_network: false, is_text: false }, contains_ip),
    function("CIDR containsIP(string) bool", Cost::Covers { is_network: false, is_text: true }, contains_ip),
    function("CIDR containsCIDR(CIDR) bool", Cost::Covers { is_network: true, is_text: false }, contains_cidr),
    function("CIDR containsCIDR(string) bool", Cost::Covers { is_network: true, is_text: true }, contains_cidr),
];

fn contains_ip<'a>(args: &[Val<'a>], _: &mut Meter) -> EvalResult<Val<'a>> {
    let address = match &args[1] {
        Val::String(text) => read_ip(text).ok_or(EvalError::NoSuchOverload)?,
        address => *opaque!(address, Ip),
    };
    Ok(opaque!(args[0], Cidr).contains(&address).into())
}

fn contains_cidr<'a>(args: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    meter.step(args[1].size())?;
    let network = if let Val::String(text) = &args[1] { parse_cidr(text)? } else { *opaque!(args[1], Cidr) };
    Ok(opaque!(args[0], Cidr).contains(&network).into())
}

fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn read_ip(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn has_zone(text: &str) -> bool {
    text.split_once('%').is_some_and(|(address, zone)| !zone.is_empty() && address.parse::<Ipv6Addr>().is_ok())
}

fn parse_ip(text: &str) -> EvalResult<IpAddr> {
    if let Some(address) = read_ip(text) {
        return Ok(address);
    }
    let shown = quoted(text);
    match text.parse::<IpAddr>() {
        Ok(_) => fail(format_args!("IPv4-mapped IPv6 address {shown} is not allowed")),
        Err(_) if has_zone(text) => fail(format_args!("IP address {shown} with zone value is not allowed")),
        Err(_) => {
            fail(format_args!("IP Address {shown} parse error during conversion from string: {}", diagnose(text)))
        }
    }
}

fn read_length(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| text == "0" || !text.starts_with(['0', '+']))
}

fn read_cidr(text: &str) -> Option<IpNet> {
    let (address, length) = text.split_once('/')?;
    IpNet::new(read_ip(address)?, read_length(length)?.try_into().ok()?).ok()
}

fn parse_cidr(text: &str) -> EvalResult<IpNet> {
    if let Some(network) = read_cidr(text) {
        return Ok(network);
    }
    let shown = quoted(text);
    let why = match text.rsplit_once('/') {
        None => "no '/'".to_owned(),
        Some((address, _)) if has_zone(address) => "IPv6 zones cannot be present in a prefix".to_owned(),
        Some((address, length)) => match (address.parse(), read_length(length)) {
            (Err(_), _) => diagnose(address),
            (_, None) => format!("bad bits after slash: {}", quoted(length)),
            (Ok(IpAddr::V6(_)), Some(..=128)) => {
                return fail(format_args!("{NO_NETWORK}: IPv4-mapped IPv6 address {shown} is not allowed"));
            }
            _ => "prefix length out of range".to_owned(),
        },
    };
    fail(format_args!("{NO_NETWORK}: {NO_NETWORK}: netip.ParsePrefix({shown}): {why}"))
}
