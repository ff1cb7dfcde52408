//! The rules for IP addresses and CIDRs.
//!
//! Older fields are lenient: they take leading zeros, IPv4 written as IPv6, and host bits in a CIDR, with a warning, unless
//! their [`Strictness`] refuses those. Newer fields take only the canonical spelling.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use roadstead_model::validation::Format;
use roadstead_model::{Cursor, FaultReason, Features, Gate};

const NOT_AN_IP: &str = "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)";
const NOT_A_CIDR: &str = "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)";
const NOT_AN_INTERFACE: &str = "must be a valid address in CIDR form, (e.g. 10.9.8.7/24 or 2001:db8::1/64)";
const LEADING_ZEROS: &str = "must not have leading 0s";
const MAPPED: &str = "must not be an IPv4-mapped IPv6 address";
const FUTURE: &str = "will be considered invalid in a future Kubernetes release";

/// An address in its one canonical spelling.
pub const CANONICAL_IP: Format = Format::in_parts(
    |text, found| {
        let Some(written) = parse_as_written(text) else {
            found.require(false, NOT_AN_IP);
            return;
        };
        if found.require(text.parse::<IpAddr>().is_ok(), LEADING_ZEROS)
            && found.require(written == written.to_canonical(), MAPPED)
        {
            found.require(written.to_string() == text, format_args!("must be in canonical form (\"{written}\")"));
        }
    },
    NOT_AN_IP,
);

/// What StrictIPCIDRValidation adds to the rules of an older field: it refuses the spellings that programs read in
/// different ways. Text that is no address at all is left to the field's other rules.
pub struct Strictness<'a> {
    /// What the stored object has in the field, and may keep. `None` if the gate is off.
    spared: Option<HashSet<&'a str>>,
}

impl<'a> Strictness<'a> {
    /// For a field that has these values in the stored object.
    pub fn sparing(features: Features, stored: impl IntoIterator<Item = &'a str>) -> Self {
        Self { spared: features.is_on(Gate::StrictIPCIDRValidation).then(|| stored.into_iter().collect()) }
    }

    fn applies_to(&self, text: &str) -> bool {
        self.spared.as_ref().is_some_and(|spared| !spared.contains(text))
    }

    /// Refuses an ambiguous address, and returns false if it does.
    pub fn check_ip(&self, at: Cursor<'_>) -> bool {
        let text = at.str();
        let Some(written) = self.applies_to(text).then(|| parse_as_written(text)).flatten() else { return true };
        at.check(text.parse::<IpAddr>().is_ok(), LEADING_ZEROS) && at.check(written == written.to_canonical(), MAPPED)
    }

    /// Refuses `text` at `at` if it is an ambiguous CIDR.
    pub fn check_cidr(&self, at: Cursor<'_>, text: &str) {
        if self.applies_to(text)
            && let Some(why) = parse_cidr(text).and_then(|cidr| ambiguity(text, cidr))
        {
            at.invalid_showing(text, why);
        }
    }
}

/// IPv4 or IPv6.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `IPv4`
    V4,
    /// `IPv6`
    V6,
}

impl Family {
    /// The family of an address.
    pub fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    /// From its name in the API.
    pub fn parse(name: &str) -> Option<Self> {
        [Self::V4, Self::V6].into_iter().find(|family| family.name() == name)
    }

    /// Its name in the API.
    pub fn name(self) -> &'static str {
        if self == Self::V4 { "IPv4" } else { "IPv6" }
    }

    /// The other of the two families.
    pub fn other(self) -> Self {
        if self == Self::V4 { Self::V6 } else { Self::V4 }
    }
}

/// Reads an address leniently. `::ffff:1.2.3.4` and `001.2.3.4` are both 1.2.3.4.
pub fn parse_ip(text: &str) -> Option<IpAddr> {
    parse_as_written(text).map(|ip| ip.to_canonical())
}

/// Reads a CIDR leniently, keeping any host bits.
pub fn parse_cidr(text: &str) -> Option<IpNet> {
    let (ip, length) = text.split_once('/').filter(|(_, length)| !length.starts_with('+'))?;
    let written = IpNet::new(parse_as_written(ip)?, length.parse().ok()?).ok()?;
    match (written.addr().to_canonical(), written.prefix_len().checked_sub(96)) {
        (ip @ IpAddr::V4(_), Some(length)) => IpNet::new(ip, length).ok(),
        _ => Some(written),
    }
}

fn parse_as_written(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| without_leading_zeros(text).parse().ok())
}

fn without_leading_zeros(text: &str) -> String {
    let trim = |part: &str| {
        let digits = part.trim_end_matches(['.', ':']).len();
        part.bytes().take(digits.saturating_sub(1)).take_while(|byte| *byte == b'0').count()
    };
    text.split_inclusive(['.', ':']).map(|part| &part[trim(part)..]).collect()
}

/// Validates an address in an older field, and warns if it is not canonical.
pub fn legacy_ip(at: Cursor<'_>) -> Option<IpAddr> {
    warn_about_ip(at);
    quiet_legacy_ip(at)
}

/// Validates an address in an older field about whose spelling Kubernetes gives no warning.
pub fn quiet_legacy_ip(at: Cursor<'_>) -> Option<IpAddr> {
    let ip = parse_ip(at.str());
    if ip.is_none() {
        at.invalid_showing(at.str(), NOT_AN_IP);
    }
    ip
}

/// Warns if the text is an address, but not a canonical one.
pub fn warn_about_ip(at: Cursor<'_>) {
    let text = at.str();
    match parse_ip(text) {
        Some(ip) if text.parse() != Ok(ip) => {
            at.warn(format_args!("non-standard IP address {text:?} {FUTURE}: use \"{ip}\""));
        }
        Some(ip @ IpAddr::V6(_)) if ip.to_string() != text => {
            at.warn(format_args!("IPv6 address {text:?} should be in RFC 5952 canonical format (\"{ip}\")"));
        }
        _ => {}
    }
}

/// Validates an address that must have its canonical spelling.
pub fn strict_ip(at: Cursor<'_>) -> Option<IpAddr> {
    at.is(CANONICAL_IP).then(|| parse_ip(at.str()))?
}

/// Validates a CIDR in an older field, and warns if it is not canonical.
pub fn legacy_cidr(at: Cursor<'_>) -> Option<IpNet> {
    warn_about_cidr(at);
    quiet_legacy_cidr(at, at.str())
}

/// Warns if the text is a CIDR, but not a canonical one.
pub fn warn_about_cidr(at: Cursor<'_>) {
    let text = at.str();
    let Some(cidr) = parse_cidr(text) else { return };
    let network = cidr.trunc();
    if cidr != network {
        let choice = format!("should be \"{network}\" or \"{}\"?", IpNet::from(cidr.addr()));
        at.warn(format_args!("CIDR value {text:?} is ambiguous in this context ({choice})"));
    }
    if has_leading_zeros(text) || is_mapped(text) {
        at.warn(format_args!("non-standard CIDR value {text:?} {FUTURE}: use \"{network}\""));
    } else if cidr == network && cidr.to_string() != text {
        at.warn(format_args!("IPv6 CIDR value {text:?} should be in RFC 5952 canonical format (\"{cidr}\")"));
    }
}

/// Whether a CIDR has zeros in front of a decimal number, which some programs would read as octal.
fn has_leading_zeros(cidr: &str) -> bool {
    let (ip, length) = cidr.split_once('/').unwrap_or_default();
    ip.parse::<IpAddr>().is_err() || length.len() > 1 && length.starts_with('0')
}

/// Whether a CIDR is IPv4 written as IPv6.
fn is_mapped(cidr: &str) -> bool {
    cidr.split('/').next().and_then(parse_as_written).is_some_and(|ip| ip != ip.to_canonical())
}

/// Validates `text` as a CIDR of an older field, without warnings, and reports a fault at `at`.
pub fn quiet_legacy_cidr(at: Cursor<'_>, text: &str) -> Option<IpNet> {
    let cidr = parse_cidr(text);
    if cidr.is_none() {
        at.fault_showing(FaultReason::Invalid, &text.into(), NOT_A_CIDR);
    }
    cidr
}

/// Validates a CIDR that must have its canonical spelling, without host bits.
pub fn strict_cidr(at: Cursor<'_>) -> Option<IpNet> {
    let cidr = quiet_legacy_cidr(at, at.str())?;
    if let Some(why) = ambiguity(at.str(), cidr) {
        at.invalid(why);
        return None;
    }
    is_spelled(at, cidr).then_some(cidr)
}

/// Why programs may disagree on what `text` means, which we read as `cidr`.
fn ambiguity(text: &str, cidr: IpNet) -> Option<&'static str> {
    if has_leading_zeros(text) {
        Some("must not have leading 0s in IP or prefix length")
    } else if is_mapped(text) {
        Some("must not have an IPv4-mapped IPv6 address")
    } else {
        (cidr != cidr.trunc()).then_some("must not have bits set beyond the prefix length")
    }
}

/// Validates an address with its prefix length, such as `192.0.2.5/24`, which must have its canonical spelling.
pub fn interface_address(at: Cursor<'_>) -> Option<IpNet> {
    let cidr = parse_cidr(at.str());
    at.check(cidr.is_some(), NOT_AN_INTERFACE);
    cidr.filter(|cidr| is_spelled(at, *cidr))
}

fn is_spelled(at: Cursor<'_>, cidr: IpNet) -> bool {
    at.check(cidr.to_string() == at.str(), format_args!("must be in canonical form (\"{cidr}\")"))
}

/// Requires a list of more than one CIDR to have exactly one of each family. `rule` is the message otherwise.
pub fn one_cidr_of_each_family(cidrs: Cursor<'_>, rule: &str) {
    let family = |index: usize| parse_cidr(cidrs[index].str()).map(|cidr| Family::of(cidr.addr()));
    let count = cidrs.items().len();
    if let Some(index) = (0..count).find(|index| count > 1 && family(*index).is_none()) {
        const WHY: &str = "invalid PodCIDRs. failed to check with dual stack with error:invalid CIDR";
        cidrs.fault(FaultReason::Internal, format_args!("{WHY}[{index}]: {}", cidrs[index].str()));
    }
    let dual = count == 2 && family(0).zip(family(1)).is_some_and(|(first, second)| first != second);
    cidrs.check(count < 2 || dual, rule);
}

/// Why traffic cannot be sent to this address from another machine, if it cannot.
pub fn unfit_for_endpoint(ip: IpAddr) -> Option<&'static str> {
    let (link_local, local_multicast) = match ip {
        IpAddr::V4(ip) => (ip.is_link_local(), ip.octets()[..3] == [224, 0, 0]),
        IpAddr::V6(ip) => (ip.is_unicast_link_local(), ip.segments()[0] & 0xff0f == 0xff02),
    };
    [
        (ip.is_unspecified(), "may not be unspecified"),
        (ip.is_loopback(), "may not be in the loopback range (127.0.0.0/8, ::1/128)"),
        (link_local, "may not be in the link-local range (169.254.0.0/16, fe80::/10)"),
        (local_multicast, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)"),
    ]
    .into_iter()
    .find_map(|(applies, why)| applies.then_some(why))
}

/// Validates an address in an older field, which must be one that other machines can send traffic to.
pub fn endpoint_ip(at: Cursor<'_>) -> Option<IpAddr> {
    let ip = legacy_ip(at)?;
    match unfit_for_endpoint(ip) {
        Some(why) if ip.is_unspecified() => at.invalid(format_args!("{why} ({})", at.str())),
        Some(why) => at.invalid(why),
        None => {}
    }
    Some(ip)
}

#[cfg(test)]
mod tests {
    use roadstead_model::{Report, Value};

    use super::*;

    /// The numbers of faults and of warnings.
    fn check<T>(rule: fn(Cursor<'_>) -> T, text: &str) -> (usize, usize) {
        let report = Report::default();
        rule(Cursor::new(&Value::from(text), &report));
        (report.count(), report.take_warnings().len())
    }

    #[test]
    fn odd_spellings_draw_a_warning_in_older_fields_and_a_fault_in_newer_ones() {
        for text in ["010.0.0.1", "::ffff:10.0.0.1", "2001:DB8::1", "2001:db8:0:0::00001"] {
            assert_eq!([check(legacy_ip, text), check(strict_ip, text)], [(0, 1), (1, 0)], "{text}");
        }
        for text in ["010.0.0.0/8", "10.0.0.0/08", "10.0.0.1/8", "::ffff:10.0.0.0/104", "2001:DB8::/64"] {
            assert_eq!([check(legacy_cidr, text), check(strict_cidr, text)], [(0, 1), (1, 0)], "{text}");
        }
        assert_eq!(parse_ip("010.000.0.1"), parse_ip("10.0.0.1"));
        assert_eq!(check(interface_address, "10.0.0.1/8"), (0, 0));
    }

    #[test]
    fn what_is_no_address_is_refused_everywhere() {
        for text in ["", "1.2.3", "1.2.3.256", "fe80::1%eth0", " 1.2.3.4", "0é.1.1.1", "1.2.3.4/33", "1.2.3.4/+8"] {
            assert_eq!([check(legacy_ip, text), check(legacy_cidr, text)], [(1, 0); 2], "{text}");
        }
    }

    #[test]
    fn endpoints_must_be_reachable_from_elsewhere() {
        for text in ["0.0.0.0", "127.0.0.2", "169.254.0.1", "224.0.0.9", "::", "::1", "fe80::1", "ff02::1"] {
            assert_eq!(check(endpoint_ip, text), (1, 0), "{text}");
        }
        assert_eq!(check(endpoint_ip, "224.0.1.1"), (0, 0));
    }
}
