//! The formats of names, keys and addresses.
//!
//! Tests match on what Kubernetes says of a bad name, often to the last character, so the sentences here are its own.

/// A rule for a piece of text.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    test: Test,
    rule: &'static str,
}

#[derive(Clone, Copy, Debug)]
enum Test {
    Whole(fn(&str) -> bool),
    Parts(fn(&str, &mut Objections)),
}

/// What a [`Format`] finds wrong with a text. It allocates nothing while all is well.
#[derive(Debug, Default)]
pub struct Objections(Vec<String>);

impl Objections {
    /// Adds the message `sentence`, unless the rule `holds`. Returns whether it does.
    pub fn require(&mut self, holds: bool, sentence: impl std::fmt::Display) -> bool {
        if !holds {
            self.0.push(sentence.to_string());
        }
        holds
    }

    /// Adds a message if the text has more than `most` bytes.
    pub fn at_most(&mut self, text: &str, most: usize) -> bool {
        self.require(text.len() <= most, format_args!("must be no more than {most} characters"))
    }

    /// Adds what another format finds wrong with `text`, each after `lead`. Returns whether it finds nothing.
    pub fn include(&mut self, lead: &str, text: &str, format: Format) -> bool {
        let before = self.0.len();
        self.0.extend(format.objections(text).into_iter().map(|sentence| format!("{lead}{sentence}")));
        self.0.len() == before
    }
}

impl Format {
    /// A format from its test, and the sentence shown when the test fails.
    pub const fn new(accepts: fn(&str) -> bool, rule: &'static str) -> Self {
        Self { test: Test::Whole(accepts), rule }
    }

    /// A format with a sentence for each way of breaking it. `rule` is the chief one.
    pub const fn in_parts(examine: fn(&str, &mut Objections), rule: &'static str) -> Self {
        Self { test: Test::Parts(examine), rule }
    }

    /// Whether `text` has this format.
    pub fn accepts(&self, text: &str) -> bool {
        match self.test {
            Test::Whole(accepts) => accepts(text),
            Test::Parts(_) => self.objections(text).is_empty(),
        }
    }

    /// A sentence for each thing that is wrong with `text`.
    pub fn objections(&self, text: &str) -> Vec<String> {
        let mut found = Objections::default();
        match self.test {
            Test::Whole(accepts) => _ = found.require(accepts(text), self.rule),
            Test::Parts(examine) => examine(text, &mut found),
        }
        found.0
    }

    /// A sentence for each thing that is wrong with the start of a name, such as a `generateName`. It may end in a
    /// dash, since more is to follow.
    pub fn objections_to_prefix(&self, prefix: &str) -> Vec<String> {
        // Kubernetes puts one letter in place of the dash and of the byte before it.
        match prefix.strip_suffix('-').filter(|stem| !stem.is_empty()) {
            Some(stem) => self.objections(&format!("{}a", &stem[..stem.ceil_char_boundary(stem.len() - 1)])),
            None => self.objections(prefix),
        }
    }

    /// What the format asks for.
    pub const fn rule(&self) -> &'static str {
        self.rule
    }
}

/// One part of a host name, as in RFC 1123: namespaces and containers are named so.
pub const DNS_LABEL: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 63);
        if !is_dns_part(text) {
            found.require(!is_host_name(text), "must not contain dots");
            found.require(is_host_name(text), DNS_LABEL_RULE);
        }
    },
    DNS_LABEL_RULE,
);

const DNS_LABEL_RULE: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
    and must start and end with an alphanumeric character \
    (e.g. 'my-name',  or '123-abc', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";

/// A [`DNS_LABEL`] that starts with a letter, as in RFC 1035: Services are named so.
pub const DNS_1035_LABEL: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 63);
        let starts_with_letter = text.starts_with(|first: char| first.is_ascii_lowercase());
        found.require(starts_with_letter && is_dns_part(text), DNS_1035_RULE);
    },
    DNS_1035_RULE,
);

const DNS_1035_RULE: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
    start with an alphabetic character, and end with an alphanumeric character \
    (e.g. 'my-name',  or 'abc-123', regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";

/// A host name, as in RFC 1123: most objects are named so.
pub const DNS_SUBDOMAIN: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 253);
        found.require(is_host_name(text), SUBDOMAIN_RULE);
    },
    SUBDOMAIN_RULE,
);

const SUBDOMAIN_RULE: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
    '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', \
    regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";

/// A [`DNS_SUBDOMAIN`] whose first part is `*`.
pub const WILDCARD_SUBDOMAIN: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 253);
        found.require(text.strip_prefix("*.").is_some_and(is_host_name), WILDCARD_RULE);
    },
    WILDCARD_RULE,
);

const WILDCARD_RULE: &str = "a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, \
    which must consist of lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character \
    (e.g. '*.example.com', \
    regex used for validation is '\\*\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";

/// What Kubernetes says of the last part of a qualified name, between other words.
macro_rules! word_rule {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric ",
            "character (e.g. 'MyName',  or 'my.name',  or '123-abc', ",
            "regex used for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')",
            $after,
        )
    };
}

/// The key of a label or annotation: `name` or `example.com/name`.
pub const QUALIFIED_NAME: Format = Format::in_parts(
    |text, found| {
        let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
        if !found.require(!name.contains('/'), QUALIFIED_NAME_RULE) {
            return;
        }
        if let Some(prefix) = prefix
            && found.require(!prefix.is_empty(), "prefix part must be non-empty")
        {
            found.include("prefix part ", prefix, DNS_SUBDOMAIN);
        }
        found.require(!name.is_empty(), "name part must be non-empty");
        found.require(name.len() <= 63, "name part must be no more than 63 characters");
        found.require(is_word(name), word_rule!("name part", ""));
    },
    QUALIFIED_NAME_RULE,
);

const QUALIFIED_NAME_RULE: &str =
    word_rule!("a qualified name", " with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')");

/// The value of a label.
pub const LABEL_VALUE: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 63);
        found.require(text.is_empty() || is_word(text), LABEL_VALUE_RULE);
    },
    LABEL_VALUE_RULE,
);

const LABEL_VALUE_RULE: &str = "a valid label must be an empty string or consist of alphanumeric characters, \
    '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  \
    or '12345', regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";

/// Anything that can be one segment of a URL's path: RBAC objects are named so.
pub const PATH_SEGMENT: Format = Format::in_parts(
    |text, found| {
        found.require(text != "." && text != "..", format_args!("may not be '{text}'"));
        found.require(!text.contains('/'), "may not contain '/'");
        found.require(!text.contains('%'), "may not contain '%'");
    },
    "may not be '.' or '..', and may not contain '/' or '%'",
);

/// A port's name, as IANA has them.
pub const PORT_NAME: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 15);
        found.require(!text.is_empty() && text.bytes().all(is_dns_byte), PORT_NAME_RULE);
        found.require(text.bytes().any(|byte| byte.is_ascii_lowercase()), "must contain at least one letter (a-z)");
        found.require(!text.contains("--"), "must not contain consecutive hyphens");
        found.require(text.trim_matches('-') == text, "must not begin or end with a hyphen");
    },
    PORT_NAME_RULE,
);

const PORT_NAME_RULE: &str = "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)";

/// A key of a ConfigMap or Secret, which may become a file's name.
pub const CONFIG_KEY: Format = Format::in_parts(
    |text, found| {
        found.at_most(text, 253);
        found.require(!text.is_empty() && text.bytes().all(is_word_byte), CONFIG_KEY_RULE);
        if found.require(text != "." && text != "..", format_args!("must not be '{text}'")) {
            found.require(!text.starts_with(".."), "must not start with '..'");
        }
    },
    CONFIG_KEY_RULE,
);

const CONFIG_KEY_RULE: &str = "a valid config key must consist of alphanumeric characters, '-', '_' or '.' \
    (e.g. 'key.name',  or 'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')";

fn is_host_name(text: &str) -> bool {
    text.split('.').all(is_dns_part)
}

fn is_dns_part(text: &str) -> bool {
    text.bytes().all(is_dns_byte) && has_alphanumeric_ends(text)
}

fn is_dns_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')
}

fn is_word(text: &str) -> bool {
    text.bytes().all(is_word_byte) && has_alphanumeric_ends(text)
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
        let longest = "a".repeat(63);
        let too_long = "a".repeat(64);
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
