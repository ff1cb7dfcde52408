//! URLs as Kubernetes reads them: absolute ones or absolute paths, taken apart but never normalized.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::cost::{Cost, UNIT};
use super::{Function, function, opaque};
use crate::cel::budget::Meter;
use crate::cel::error::{Outcome, fail};
use crate::cel::eval::{Key, Opaque, Val};

const ESCAPED_IN_PATH: &AsciiSet = &{
    let (mut set, mut kept) = (NON_ALPHANUMERIC.union(AsciiSet::EMPTY), "-_.~$&+,/:;=@".as_bytes());
    while let [byte, rest @ ..] = kept {
        (set, kept) = (set.remove(*byte), rest);
    }
    set
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("url(string) URL", Cost::Rewrite, |args, _| match args[0].str()? {
        text if is_url(text) => Ok(Opaque::Url(text.into()).into()),
        text => fail(format_args!("{text:?} is neither an absolute URL nor an absolute path")),
    }),
    function("isURL(string) bool", UNIT, |args, meter| {
        meter.step(args[0].size())?;
        Ok(is_url(args[0].str()?).into())
    }),
    function("URL getScheme() string", UNIT, |args, meter| {
        Ok(Val::text(&parts(&args[0], meter)?.scheme.to_ascii_lowercase()))
    }),
    function("URL getHost() string", UNIT, |args, meter| Ok(decoded(parts(&args[0], meter)?.host))),
    function("URL getHostname() string", UNIT, |args, meter| {
        let (name, _) = split_port(parts(&args[0], meter)?.host);
        Ok(decoded(name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)))
    }),
    function("URL getPort() string", UNIT, |args, meter| Ok(Val::text(split_port(parts(&args[0], meter)?.host).1))),
    function("URL getEscapedPath() string", UNIT, |args, meter| {
        let path = parts(&args[0], meter)?.path;
        if consists_of(path, "-_.~$&+,/:;=@!'()*[]%") {
            return Ok(Val::text(path));
        }
        Ok(Val::text(&percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), ESCAPED_IN_PATH).to_string()))
    }),
    function("URL getQuery() map[string, list[string]]", UNIT, |args, meter| {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for pair in parts(&args[0], meter)?.query.split('&') {
            meter.spend(5)?;
            if !pair.is_empty() && !pair.contains(';') && escapes_hold(pair) {
                let pair = pair.replace('+', " ");
                let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
                values.entry(Key(decoded(name))).or_default().push(decoded(value));
            }
        }
        Val::map(values.into_iter().map(|(name, values)| Ok((name, Val::list(values)?))).collect::<Outcome<_>>()?)
    }),
];

#[derive(Default)]
struct Parts<'a> {
    scheme: &'a str,
    user: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

fn parts<'a>(url: &'a Val<'_>, meter: &mut Meter) -> Outcome<Parts<'a>> {
    let text = opaque!(url, Url);
    meter.step(text.len())?;
    Ok(split(text.split('#').next().unwrap_or_default()))
}

fn split(text: &str) -> Parts<'_> {
    let is_scheme =
        |scheme: &str| scheme.starts_with(|first: char| first.is_ascii_alphabetic()) && consists_of(scheme, "+-.");
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            rest.split_at(rest.find('/').unwrap_or(rest.len()))
        }
        // What follows the scheme in `mailto:a@b` is no path.
        _ => ("", if rest.starts_with('/') { rest } else { "" }),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    Parts { scheme, user, host, path, query }
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

/// The test is that of a request's URI, which has no fragment: a `#` straight after the host spoils it.
pub(super) fn is_url(text: &str) -> bool {
    let Parts { scheme, user, host, path, .. } = split(text);
    let (name, port) = split_port(host);
    let is_bracketed = name.starts_with('[');
    let authority_holds = consists_of(user, "-._:~!$&'()*+,;=%@")
        && escapes_hold(user)
        && port.bytes().all(|byte| byte.is_ascii_digit())
        && (!is_bracketed || name.ends_with(']'))
        && name.chars().all(|character| {
            character.is_ascii_alphanumeric() || !character.is_ascii() || "-._~!$&'()*+,;=:[]<>\"%".contains(character)
        })
        && escapes_hold(name)
        && name.split('%').skip(1).all(|escape| escape.starts_with("25") || escape >= "8");
    !text.contains(|character: char| character.is_ascii_control())
        && escapes_hold(path)
        && if scheme.is_empty() { text.starts_with('/') || text == "*" } else { authority_holds }
}

fn consists_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

fn escapes_hold(text: &str) -> bool {
    text.split('%').skip(1).all(|escape| escape.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn decoded(text: &str) -> Val<'static> {
    Val::text(&percent_decode_str(text).decode_utf8_lossy())
}
