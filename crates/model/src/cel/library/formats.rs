//! The named formats, such as `format.dns1123Label()`.

use super::cost::{Cost, UNIT};
use super::{Function, function, opaque, url};
use crate::cel::error::EvalResult;
use crate::cel::eval::{Opaque, Val};
use crate::structural;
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
    "uuid" => Format::new(is_uuid, "does not match the UUID format"),
    "byte" => Format::new(|text| as_in_schemas("byte", text), "invalid base64"),
    "date" => Format::new(|text| as_in_schemas("date", text), "invalid date"),
    "datetime" => Format::new(|text| as_in_schemas("datetime", text), "invalid datetime"),
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("format.named(string) optional[Format]", UNIT, |args, _| {
        Val::optional(named(args[0].str()?).map(|(name, _)| Opaque::Format(name).into()))
    }),
    function("Format validate(string) optional[list[string]]", Cost::Validate, |args, meter| {
        let flaws = flaws(opaque!(args[0], Format), args[1].str()?, meter.release());
        Val::optional((!flaws.is_empty()).then(|| texts(&flaws)).transpose()?)
    }),
];

fn texts<'a>(texts: &[String]) -> EvalResult<Val<'a>> {
    Val::list(texts.iter().map(|text| Val::text(text)).collect())
}

fn flaws(name: &str, text: &str, release: crate::Release) -> Vec<String> {
    let whole = name.trim_end_matches("Prefix");
    match named(whole) {
        Some(("uri", _)) => url::check(text, release).err().into_iter().collect(),
        Some((_, format)) if whole == name => format.objections(text),
        Some((_, format)) => format.objections_to_prefix(text),
        None => Vec::new(),
    }
}

/// The length of the regular expression that Kubernetes prices a format by.
pub(super) fn pattern_size(format: &Val<'_>) -> Option<u64> {
    let Opaque::Format(name) = format.opaque().ok()? else { return None };
    Some(match name.trim_end_matches("Prefix") {
        "dns1123Label" | "dns1035Label" => 30,
        "labelValue" => 40,
        "dns1123Subdomain" | "qualifiedName" => 60,
        "byte" => 84,
        "uri" => 1103,
        _ => 70,
    })
}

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

fn as_in_schemas(name: &str, text: &str) -> bool {
    structural::formats::test(name).is_some_and(|accepts| accepts(text))
}

/// A prefix may end in a dash, since more is to follow.
fn starts(format: Format, prefix: &str) -> bool {
    format.objections_to_prefix(prefix).is_empty()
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
