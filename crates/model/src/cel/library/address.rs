//! Why a text is no IP address, in the words of Go, which the message of a failed rule quotes.

use super::strings::quoted;

/// Says what is wrong with a text that is known to be no address.
pub(super) fn diagnose(text: &str) -> String {
    let (why, at) = match text.bytes().find(|byte| b".:%".contains(byte)) {
        Some(b'.') => version_4(text).unwrap_or(("unable to parse IP", None)),
        Some(b':') => version_6(text),
        Some(_) => ("missing IPv6 address", None),
        None => ("unable to parse IP", None),
    };
    let at = at.map(|rest| format!(" (at {})", quoted(rest)));
    format!("ParseAddr({}): {why}{}", quoted(text), at.unwrap_or_default())
}

/// A reason, and the rest of the text from where it applies.
type Flaw<'a> = (&'static str, Option<&'a str>);

fn version_4(text: &str) -> Option<Flaw<'_>> {
    let mut rest = text;
    for field in 1..=4 {
        let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let digits = &rest[..rest.len() - after.len()];
        if digits.len() > 1 && digits.starts_with('0') {
            return Some(("IPv4 field has octet with leading zero", None));
        }
        if !digits.is_empty() && digits.parse::<u8>().is_err() {
            return Some(("IPv4 field has value >255", None));
        }
        rest = match after.strip_prefix('.') {
            None if !after.is_empty() => return Some(("unexpected character", Some(after))),
            None => return (field < 4).then_some(("IPv4 address too short", None)),
            Some(next) if digits.is_empty() || next.is_empty() => {
                return Some(("IPv4 field must have at least one digit", Some(after)));
            }
            Some(next) => next,
        };
    }
    Some(("IPv4 address too long", None))
}

fn version_6(text: &str) -> Flaw<'_> {
    let address = match text.split_once('%') {
        Some((_, "")) => return ("zone must be a non-empty string", None),
        Some((address, _)) => address,
        None => text,
    };
    let (mut rest, mut has_gap) = address.strip_prefix("::").map_or((address, false), |rest| (rest, true));
    let mut groups = 0;
    while groups < 8 && !rest.is_empty() {
        let after = rest.trim_start_matches(|letter: char| letter.is_ascii_hexdigit());
        match rest.len() - after.len() {
            0 => return ("each colon-separated field must have at least one digit", Some(rest)),
            5.. => return ("each group must have 4 or less digits", Some(rest)),
            _ => groups += 1,
        }
        rest = match after.as_bytes() {
            [] => after,
            [b'.', ..] if !has_gap && groups != 7 => {
                return ("embedded IPv4 address must replace the final 2 fields of the address", Some(rest));
            }
            [b'.', ..] if groups > 7 => {
                return ("too many hex fields to fit an embedded IPv4 at the end of the address", Some(rest));
            }
            [b'.', ..] => return version_4(rest).unwrap_or((GAP_IS_EMPTY, None)),
            [b':'] => return ("colon must be followed by more characters", Some(after)),
            [b':', b':', ..] if has_gap => return ("multiple :: in address", Some(&after[1..])),
            [b':', b':', ..] => {
                has_gap = true;
                &after[2..]
            }
            [b':', ..] => &after[1..],
            _ => return ("unexpected character, want colon", Some(after)),
        };
    }
    match rest {
        "" if groups < 8 => ("address string too short", None),
        "" => (GAP_IS_EMPTY, None),
        _ => ("trailing garbage after address", Some(rest)),
    }
}

const GAP_IS_EMPTY: &str = "the :: must expand to at least one field of zeros";
