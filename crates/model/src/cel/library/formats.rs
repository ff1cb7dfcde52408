//! The named formats, such as `format.dns1123Label()`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::cost::{Cost, UNIT};
use super::{Function, function, opaque, url};
use crate::cel::eval::{Opaque, Val};
use crate::time;
use crate::validation::Format;
use crate::validation::format::{DNS_1035_LABEL, DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, QUALIFIED_NAME};

macro_rules! formats {
    ($($name:literal => $format:expr,)*) => {
        const FORMATS: &[(&str, Format)] = &[$(($name, $format)),*];

        pub(super) const CONSTRUCTORS: &[Function] = &[$(
            function(concat!("format.", $name, "() Format"), UNIT, |_, _| Ok(Opaque::Format($name).into()))
        ),*];
    };
}

formats! {
    "dns1123Label" => DNS_LABEL,
    "dns1123Subdomain" => DNS_SUBDOMAIN,
    "dns1035Label" => DNS_1035_LABEL,
    "dns1123LabelPrefix" => Format::new(|text| starts(DNS_LABEL, text), "must be the start of an RFC 1123 label"),
    "dns1123SubdomainPrefix" => Format::new(|text| starts(DNS_SUBDOMAIN, text), "must be the start of a host name"),
    "dns1035LabelPrefix" => Format::new(|text| starts(DNS_1035_LABEL, text), "must be the start of an RFC 1035 label"),
    "qualifiedName" => QUALIFIED_NAME,
    "labelValue" => LABEL_VALUE,
    "uri" => Format::new(url::is_url, "must be an absolute URL or an absolute path"),
    "uuid" => Format::new(is_uuid, "must be a UUID"),
    "byte" => Format::new(|text| STANDARD.decode(text).is_ok(), "must be base64"),
    "date" => Format::new(|text| time::parse(&format!("{text}T00:00:00Z")).is_some(), "must be a date as in RFC 3339"),
    "datetime" => Format::new(|text| time::parse(&text.to_ascii_uppercase()).is_some(), "must be a time as in RFC 3339"),
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("format.named(string) optional[Format]", UNIT, |args, _| {
        Val::optional(named(args[0].str()?).map(|(name, _)| Opaque::Format(name).into()))
    }),
    function("Format validate(string) optional[list[string]]", Cost::Validate, |args, _| {
        let text = args[1].str()?;
        let broken = named(opaque!(args[0], Format)).filter(|(_, format)| !format.accepts(text));
        Val::optional(broken.map(|(_, format)| Val::list(vec![format.rule().into()])).transpose()?)
    }),
];

fn named(name: &str) -> Option<&'static (&'static str, Format)> {
    FORMATS.iter().find(|(known, _)| *known == name)
}

pub(crate) fn named_format(name: &str) -> Option<Format> {
    named(name).map(|(_, format)| *format)
}

/// Whether a rule could read this as a field of format `duration`.
pub(crate) fn is_duration(text: &str) -> bool {
    super::time::duration_from_field(text).is_ok()
}

/// A prefix may end in a dash, since more is to follow.
fn starts(format: Format, prefix: &str) -> bool {
    format.accepts(prefix)
        || prefix.len() > 1 && prefix.strip_suffix('-').is_some_and(|start| format.accepts(&format!("{start}a")))
}

/// The dashes are optional.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
        let (digits, rest) = rest.split_at_checked(length)?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}
