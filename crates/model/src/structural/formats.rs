//! The values of `format` that Kubernetes checks. It lets any text pass for the others.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use regex::Regex;

use crate::cel::{is_duration, named_format};
use crate::validation::Format;
use crate::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};

/// Whether the whole of a text matches a regular expression.
macro_rules! is {
    ($pattern:literal, $text:expr) => {{
        static REGEX: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("^(?:", $pattern, ")$")).expect("the pattern is ours"));
        REGEX.is_match($text)
    }};
}

/// Each has its name for its rule.
const FORMATS: &[Format] = &[
    Format::new(|text| text.len() == 24 && is_hex(text), "bsonobjectid"),
    Format::new(is_base64, "byte"),
    Format::new(is_cidr, "cidr"),
    Format::new(is_card_number, "creditcard"),
    Format::new(|text| as_in_rules("date", text), "date"),
    Format::new(is_date_time, "date-time"),
    Format::new(is_duration, "duration"),
    Format::new(is_email, "email"),
    Format::new(|text| is!("#?(?:[[:xdigit:]]{3}){1,2}", text), "hexcolor"),
    Format::new(is_host_name, "hostname"),
    Format::new(|text| text.contains('.') && address_bits(text).is_some(), "ipv4"),
    Format::new(|text| text.parse::<Ipv6Addr>().is_ok(), "ipv6"),
    Format::new(|text| is_isbn10(text) || is_isbn13(text), "isbn"),
    Format::new(is_isbn10, "isbn10"),
    Format::new(is_isbn13, "isbn13"),
    Format::new(|text| DNS_SUBDOMAIN.accepts(text), "k8s-long-name"),
    Format::new(|text| DNS_LABEL.accepts(text), "k8s-short-name"),
    Format::new(is_mac, "mac"),
    Format::new(is_rgb, "rgbcolor"),
    Format::new(|text| is!("[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}", text), "ssn"),
    Format::new(|text| as_in_rules("uri", text), "uri"),
    Format::new(|text| as_in_rules("uuid", text), "uuid"),
    Format::new(|text| is_uuid_version(text, b'3'), "uuid3"),
    Format::new(|text| is_uuid_version(text, b'4'), "uuid4"),
    Format::new(|text| is_uuid_version(text, b'5'), "uuid5"),
];

/// Dashes in a name do not count: `datetime` is `date-time`.
pub(super) fn named(name: &str) -> Option<Format> {
    let letters = |name| str::bytes(name).filter(|byte| *byte != b'-');
    FORMATS.iter().find(|format| letters(format.rule()).eq(letters(name))).copied()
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

/// The zone is not held to the range of real ones.
fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't']).is_some_and(|(date, time)| {
        as_in_rules("date", date)
            && is!("(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:.[0-9]+)?(?:[zZ]|[+-][0-9]{2}:[0-9]{2})", time)
    })
}

/// The size of an address, whose decimal parts may have leading zeros.
fn address_bits(text: &str) -> Option<u8> {
    let is_octet = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()) && part.parse::<u8>().is_ok();
    if text.split('.').count() == 4 && text.split('.').all(is_octet) {
        return Some(32);
    }
    text.parse::<Ipv6Addr>().ok().map(|_| 128)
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
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "$+<=>^`|~".contains(letter) || !letter.is_ascii();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.chars().all(|letter| letter == '-' || (is_plain(letter) && !letter.is_whitespace()))
            && !label.starts_with('-')
    };
    text.len() <= 255
        && match text.rsplit_once('.') {
            Some((host, top)) => {
                host.split('.').all(|label| is_label(label) && !label.ends_with('-'))
                    && top.len() <= 63
                    && top.chars().count() >= 2
                    && top.chars().all(char::is_alphabetic)
            }
            // Kubernetes takes a dash in a lone label only as its second character.
            None => is_label(text) && !text.chars().skip(2).any(|letter| letter == '-'),
        }
}

/// `local@domain`, alone or in angle brackets after a name.
fn is_email(text: &str) -> bool {
    let text = text.trim_matches([' ', '\t']);
    let address = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).map_or(text, |(_, inner)| inner);
    let is_atom = |atom: &str| {
        !atom.is_empty() && !atom.contains(|it: char| it.is_ascii_control() || " ()<>[]:;@\\,\"".contains(it))
    };
    let is_dotted = |text: &str| text.split('.').all(is_atom);
    let inside = |text, open, close| str::strip_prefix(text, open).and_then(|rest: &str| rest.strip_suffix(close));
    address.rsplit_once('@').is_some_and(|(local, domain)| {
        (is_dotted(local) || inside(local, '"', '"').is_some_and(|quoted| !quoted.is_empty()))
            && (is_dotted(domain) || inside(domain, '[', ']').and_then(address_bits).is_some())
    })
}

fn is_rgb(text: &str) -> bool {
    let parts = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
    let is_level = |part: &str| part.parse::<u8>().is_ok_and(|level| level.to_string() == part);
    parts.split(',').count() == 3 && parts.split(',').map(str::trim).all(is_level)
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
