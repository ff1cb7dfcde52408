//! The values of `format` that Kubernetes checks. It lets any text pass for the others.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use regex::Regex;

use super::email::is_email;
use crate::cel::{is_duration, named_format};
use crate::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use crate::{Release, time};

/// Whether the whole of a text matches a regular expression.
macro_rules! is {
    ($pattern:literal, $text:expr) => {{
        static REGEX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("^(?:", $pattern, ")$")).expect("the pattern is ours"));
        REGEX.is_match($text)
    }};
}

pub(crate) type FormatTest = fn(&str) -> bool;

/// Whether a release checks a format in objects, at a place whose `type` is `kind`.
pub fn is_checked(name: &str, kind: &str, release: Release) -> bool {
    // Kubernetes 1.34 checks the two whose names start with `k8s-` only in defaults.
    let is_of_text = || test(name).is_some() && (release >= Release::V1_35 || !name.starts_with("k8s"));
    if release < Release::V1_36 {
        return is_of_text();
    }
    match kind {
        "integer" => matches!(name, "int32" | "int64"),
        "number" => matches!(name, "float" | "double"),
        "array" | "boolean" | "object" => false,
        _ => is_of_text(),
    }
}

/// Dashes in a name do not count: `datetime` is `date-time`.
pub(crate) fn test(name: &str) -> Option<FormatTest> {
    Some(match name.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_card_number,
        "date" => |text| time::parse_date(text).is_some(),
        "datetime" => is_date_time,
        "duration" => is_duration,
        "email" => is_email,
        "hexcolor" => |text| is!("#?(?:[[:xdigit:]]{3}){1,2}", text),
        "hostname" => is_host_name,
        "ipv4" => |text| text.contains('.') && address_bits(text).is_some(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10,
        "isbn13" => is_isbn13,
        "k8slongname" => |text| DNS_SUBDOMAIN.accepts(text),
        "k8sshortname" => |text| DNS_LABEL.accepts(text),
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb,
        "ssn" => |text| is!("[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}", text),
        "uri" => |text| as_in_rules("uri", text),
        "uuid" => |text| as_in_rules("uuid", text),
        "uuid3" => |text| is_uuid_version(text, b'3'),
        "uuid4" => |text| is_uuid_version(text, b'4'),
        "uuid5" => |text| is_uuid_version(text, b'5'),
        _ => return None,
    })
}

fn as_in_rules(name: &str, text: &str) -> bool {
    named_format(name).is_some_and(|format| format.accepts(text))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

/// The zone is not held to the range of real ones, and whatever follows a second `T` is not looked at.
fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['T', 't']);
    parts.next().and_then(time::parse_date).is_some()
        && parts.next().is_some_and(|time| {
            is!("(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:.[0-9]+)?(?:[zZ]|[+-][0-9]{2}:[0-9]{2})", time)
        })
}

/// The size of an address, whose parts may have any number of leading zeros.
fn address_bits(text: &str) -> Option<u8> {
    let is_octet = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()) && part.parse::<u8>().is_ok();
    if text.split('.').count() == 4 && text.split('.').all(is_octet) {
        return Some(32);
    }
    let trim = |part: &str| {
        let zeros = part.bytes().zip(part.bytes().skip(1)).take_while(|(a, b)| *a == b'0' && b.is_ascii_hexdigit());
        part[zeros.count()..].to_owned()
    };
    text.split_inclusive([':', '.']).map(trim).collect::<String>().parse::<Ipv6Addr>().ok().map(|_| 128)
}

fn is_cidr(text: &str) -> bool {
    let (address, length) = text.split_once('/').unwrap_or_default();
    !length.starts_with('+')
        && address_bits(address).zip(length.parse::<u8>().ok()).is_some_and(|(bits, it)| it <= bits)
}

/// Of 6, 8 or 20 bytes: in pairs of digits between colons or dashes, or in fours between dots.
fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        text.split(separator).all(|group| group.len() == width && is_hex(group))
            && [12, 16, 40].contains(&(text.split(separator).count() * width))
    })
}

/// Letters and symbols of any script will do. With several labels, the last is two or more letters.
fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| label.len() <= 63 && is!(r"[0-9\pL\pS][-0-9\pL\pS]*", label);
    text.len() <= 255
        && match text.rsplit_once('.') {
            Some((host, top)) => {
                host.split('.').all(|label| is_label(label) && !label.ends_with('-'))
                    && top.len() <= 63
                    && is!(r"\pL\pL+", top)
            }
            // Kubernetes takes a dash in a lone label only as its second character.
            None => is_label(text) && !text.chars().skip(2).any(|letter| letter == '-'),
        }
}

fn is_rgb(text: &str) -> bool {
    let parts = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
    let is_level = |part: &str| part.parse::<u8>().is_ok_and(|level| level.to_string() == part);
    parts.split(',').count() == 3 && parts.split(',').map(str::trim_ascii).all(is_level)
}

fn is_uuid_version(text: &str, version: u8) -> bool {
    let digit = |at| text.bytes().filter(|byte| *byte != b'-').nth(at).unwrap_or_default();
    as_in_rules("uuid", text) && digit(12) == version && (version == b'3' || b"89abAB".contains(&digit(16)))
}

fn isbn_digits(text: &str) -> Option<Vec<u32>> {
    let letters = text.chars().filter(|letter| *letter != '-' && !letter.is_ascii_whitespace());
    letters.map(|letter| if letter == 'X' { Some(10) } else { letter.to_digit(10) }).collect()
}

fn is_isbn10(text: &str) -> bool {
    isbn_digits(text).filter(|digits| digits.len() == 10 && !digits[..9].contains(&10)).is_some_and(|digits| {
        digits.iter().zip(1..).map(|(digit, weight)| digit * weight).sum::<u32>().is_multiple_of(11)
    })
}

fn is_isbn13(text: &str) -> bool {
    isbn_digits(text).filter(|digits| digits.len() == 13 && !digits.contains(&10)).is_some_and(|digits| {
        digits.iter().zip([1, 3].iter().cycle()).map(|(digit, weight)| digit * weight).sum::<u32>().is_multiple_of(10)
    })
}

/// The number of a known issuer, with Luhn's check digit.
fn is_card_number(text: &str) -> bool {
    const ISSUERS: [(usize, &[&str]); 4] = [
        (13, &["4"]),
        (14, &["300", "301", "302", "303", "304", "305", "36", "38"]),
        (15, &["34", "37", "1800", "2131"]),
        (16, &["4", "35", "51", "52", "53", "54", "55", "6011", "65"]),
    ];
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let weighed = digits.bytes().rev().zip([1, 2].iter().cycle()).map(|(digit, by)| u32::from(digit - b'0') * by);
    ISSUERS.iter().any(|(length, starts)| digits.len() == *length && starts.iter().any(|it| digits.starts_with(it)))
        && weighed.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}
