//! The formats of names, keys and addresses.

/// A rule for a piece of text.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    accepts: fn(&str) -> bool,
    rule: &'static str,
}

impl Format {
    /// A format from its test, and the sentence shown when the test fails.
    pub const fn new(accepts: fn(&str) -> bool, rule: &'static str) -> Self {
        Self { accepts, rule }
    }

    /// Whether `text` has this format.
    pub fn accepts(&self, text: &str) -> bool {
        (self.accepts)(text)
    }

    /// What the format asks for.
    pub fn rule(&self) -> &'static str {
        self.rule
    }
}

/// One part of a host name, as in RFC 1123: namespaces and containers are named so.
pub const DNS_LABEL: Format = Format::new(
    |text| text.len() <= 63 && is_dns_part(text),
    "must be a lowercase RFC 1123 label: at most 63 of a-z, 0-9 and '-', with a letter or digit at each end",
);

/// A [`DNS_LABEL`] that starts with a letter, as in RFC 1035: Services are named so.
pub const DNS_1035_LABEL: Format = Format::new(
    |text| DNS_LABEL.accepts(text) && text.starts_with(|first: char| first.is_ascii_lowercase()),
    "must be a DNS-1035 label: at most 63 of a-z, 0-9 and '-', starting with a letter and ending with a letter or digit",
);

/// A host name, as in RFC 1123: most objects are named so.
pub const DNS_SUBDOMAIN: Format = Format::new(
    |text| text.len() <= 253 && text.split('.').all(is_dns_part),
    "must be a lowercase RFC 1123 subdomain: at most 253 of a-z, 0-9, '-' and '.', with a letter or digit at each end of every part",
);

/// A [`DNS_SUBDOMAIN`] whose first part is `*`.
pub const WILDCARD_SUBDOMAIN: Format = Format::new(
    |text| text.len() <= 253 && text.strip_prefix("*.").is_some_and(|rest| DNS_SUBDOMAIN.accepts(rest)),
    "must be '*.' followed by a lowercase RFC 1123 subdomain, in at most 253 characters",
);

/// A fully qualified domain name, with or without its closing dot.
pub const FULL_DOMAIN: Format = Format::new(
    |text| {
        let name = text.strip_suffix('.').unwrap_or(text);
        DNS_SUBDOMAIN.accepts(name) && name.contains('.') && name.split('.').all(|part| DNS_LABEL.accepts(part))
    },
    "must be a lowercase domain name of at least two parts",
);

/// A domain and a path, such as `example.com/controller`.
pub const DOMAIN_PREFIXED_PATH: Format = Format::new(
    |text| {
        let is_path_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte);
        text.split_once('/').is_some_and(|(domain, path)| {
            DNS_SUBDOMAIN.accepts(domain) && !path.is_empty() && path.bytes().all(is_path_byte)
        })
    },
    "must be a domain-prefixed path, such as \"example.com/name\"",
);

/// The key of a label or annotation: `name` or `example.com/name`.
pub const QUALIFIED_NAME: Format = Format::new(
    |text| match text.split_once('/') {
        Some((prefix, name)) => DNS_SUBDOMAIN.accepts(prefix) && is_label_word(name),
        None => is_label_word(text),
    },
    "must be a qualified name: at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, \
     optionally after a DNS subdomain and '/'",
);

/// The value of a label.
pub const LABEL_VALUE: Format = Format::new(
    |text| text.is_empty() || is_label_word(text),
    "must be a valid label value: at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
);

/// Anything that can be one segment of a URL's path: RBAC objects are named so.
pub const PATH_SEGMENT: Format = Format::new(
    |text| text != "." && text != ".." && !text.contains(['/', '%']),
    "may not be '.' or '..', and may not contain '/' or '%'",
);

/// A port's name, as IANA has them.
pub const PORT_NAME: Format = Format::new(
    |text| {
        text.len() <= 15 && is_dns_part(text) && !text.contains("--") && text.bytes().any(|b| b.is_ascii_lowercase())
    },
    "must be a port name: at most 15 of a-z, 0-9 and single '-' between them, with at least one letter",
);

/// A key of a ConfigMap or Secret, which may become a file's name.
pub const CONFIG_KEY: Format = Format::new(
    |text| (1..=253).contains(&text.len()) && text.bytes().all(is_word_byte) && text != "." && !text.starts_with(".."),
    "must be a valid config key: at most 253 letters, digits, '-', '_' and '.', not '.' and not starting with '..'",
);

fn is_dns_part(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) && has_alphanumeric_ends(text)
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && text.bytes().all(is_word_byte) && has_alphanumeric_ends(text)
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    [text.bytes().next(), text.bytes().next_back()]
        .iter()
        .all(|end| end.is_some_and(|byte| byte.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(format: Format, good: &[&str], bad: &[&str]) {
        good.iter().for_each(|text| assert!(format.accepts(text), "{text:?} is refused"));
        bad.iter().for_each(|text| assert!(!format.accepts(text), "{text:?} is accepted"));
    }

    #[test]
    fn formats_accept_exactly_their_own() {
        let (longest, too_long) = ("a".repeat(63), "a".repeat(64));
        check(DNS_LABEL, &["a", "1-b", &longest], &["", "-a", "a-", "A", "a.b", "é", &too_long]);
        check(DNS_1035_LABEL, &["a1"], &["1a", ""]);
        check(DNS_SUBDOMAIN, &["a.b-c", &too_long], &["", "a..b", ".a", "a_b", &"a".repeat(254)]);
        check(WILDCARD_SUBDOMAIN, &["*.a.b"], &["*", "a.*.b", "*."]);
        check(QUALIFIED_NAME, &["A_b.c", "example.com/Name"], &["", "/a", "a/", "a/b/c", "Up.com/a", &too_long]);
        check(LABEL_VALUE, &["", "A-1"], &["a b", "_a", &too_long]);
        check(PATH_SEGMENT, &["system:Any thing"], &[".", "..", "a/b", "50%"]);
        check(PORT_NAME, &["http-2"], &["80", "a--b", "sixteen-letters-", "HTTP"]);
        check(CONFIG_KEY, &[".env", "A_b"], &["", ".", "..data", "a/b"]);
    }
}
