//! URLs as Kubernetes reads them: absolute ones or absolute paths, taken apart but never normalized.

use std::collections::BTreeMap;
use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::address::diagnose;
use super::cost::{Cost, UNIT};
use super::strings::quoted;
use super::{Function, function, opaque};
use crate::Release;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalResult, fail};
use crate::cel::eval::{Key, Opaque, Val};

const ESCAPED_IN_PATH: &AsciiSet = &{
    let mut set = NON_ALPHANUMERIC.union(AsciiSet::EMPTY);
    let mut kept = "-_.~$&+,/:;=@".as_bytes();
    while let [byte, rest @ ..] = kept {
        (set, kept) = (set.remove(*byte), rest);
    }
    set
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("url(string) URL", Cost::Rewrite, |args, meter| {
        let text = args[0].str()?;
        match check(text, meter.release()) {
            Ok(()) => Ok(Opaque::Url(text.into()).into()),
            Err(why) => fail(format_args!("URL parse error during conversion from string: {why}")),
        }
    }),
    function("isURL(string) bool", UNIT, |args, meter| {
        meter.step(args[0].size())?;
        Ok(is_url_in(args[0].str()?, meter.release()).into())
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
        Val::map(values.into_iter().map(|(name, values)| Ok((name, Val::list(values)?))).collect::<EvalResult<_>>()?)
    }),
];

#[derive(Default)]
struct UrlParts<'a> {
    scheme: &'a str,
    user: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

fn parts<'a>(url: &'a Val<'_>, meter: &mut Meter) -> EvalResult<UrlParts<'a>> {
    let text = opaque!(url, Url);
    meter.step(text.len())?;
    Ok(split(text.split('#').next().unwrap_or_default()))
}

fn split(text: &str) -> UrlParts<'_> {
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
    UrlParts { scheme, user, host, path, query }
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

pub(super) fn is_url(text: &str) -> bool {
    is_url_in(text, Release::OLDEST)
}

/// Whether a release takes the text for a URL. Each refuses at least what the ones before it refuse.
pub(crate) fn is_url_in(text: &str, release: Release) -> bool {
    find_flaw(text, release).is_ok()
}

/// Says what is wrong in Go's words.
pub(super) fn check(text: &str, release: Release) -> Result<(), String> {
    find_flaw(text, release).map_err(|why| format!("parse {}: {why}", quoted(text)))
}

/// Checks the text as a request's URI, which has no fragment: a `#` straight after the host makes it invalid.
fn find_flaw(text: &str, release: Release) -> Result<(), String> {
    let UrlParts { scheme, user, host, path, .. } = split(text);
    match text {
        _ if text.contains(|letter: char| letter.is_ascii_control()) => {
            Err("net/url: invalid control character in URL".into())
        }
        "" => Err("empty url".into()),
        "*" => Ok(()),
        _ if text.starts_with(':') => Err("missing protocol scheme".into()),
        _ if scheme.is_empty() && text.starts_with('/') => check_escapes(text.split('?').next().unwrap_or_default()),
        _ if scheme.is_empty() => Err("invalid URI for request".into()),
        _ => {
            if release >= Release::V1_36 {
                check_host_strictly(scheme, host)?;
            }
            check_host(host)?;
            if !consists_of(user, "-._:~!$&'()*+,;=%@") {
                return Err("net/url: invalid userinfo".into());
            }
            check_escapes(user).and(check_escapes(path))
        }
    }
}

/// What Go 1.26 refuses besides, with which Kubernetes is built from 1.36 on.
fn check_host_strictly(scheme: &str, host: &str) -> Result<(), String> {
    let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    match (host.rfind('['), host.find(':')) {
        (Some(1..), _) => Err("invalid IP-literal".into()),
        (None, Some(colon)) if is_web && host.rfind(':') != Some(colon) => {
            Err(format!("invalid port {} after host", quoted(&host[colon..])))
        }
        _ => Ok(()),
    }
}

fn check_host(host: &str) -> Result<(), String> {
    let (name, port) = match (host.rfind('['), host.rfind(']')) {
        (Some(open), Some(close)) if open < close => (&host[open + 1..close], &host[close + 1..]),
        (Some(_), Some(close)) => ("", &host[close + 1..]),
        (Some(_), None) => return Err("missing ']' in host".into()),
        (None, _) => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    if !port.is_empty() && !port.strip_prefix(':').is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_digit())) {
        return Err(format!("invalid port {} after host", quoted(port)));
    }
    for (at, letter) in name.char_indices().filter(|(_, letter)| letter.is_ascii() && !letter.is_ascii_alphanumeric()) {
        let escape = &name[at..name.floor_char_boundary(at + 3)];
        if letter == '%' && (!escapes_hold(escape) || escape < "%8" && escape != "%25") {
            return Err(format!("invalid URL escape {}", quoted(escape)));
        }
        if !"-._~!$&'()*+,;=:[]<>\"%".contains(letter) {
            return Err(format!("invalid character {} in host name", quoted(&name[at..=at])));
        }
    }
    if !host.contains('[') {
        return Ok(());
    }
    let address = name.split_once("%25").filter(|(_, zone)| !zone.is_empty()).map_or(name, |(address, _)| address);
    match address.parse() {
        Ok(IpAddr::V6(_)) => Ok(()),
        Ok(IpAddr::V4(_)) => Err("invalid IP-literal".into()),
        Err(_) => Err(format!("invalid host: {}", diagnose(&percent_decode_str(name).decode_utf8_lossy()))),
    }
}

fn check_escapes(text: &str) -> Result<(), String> {
    let mut escapes = text.match_indices('%').map(|(at, _)| &text[at..text.floor_char_boundary(at + 3)]);
    match escapes.find(|escape| !escapes_hold(escape)) {
        Some(bad) => Err(format!("invalid URL escape {}", quoted(bad))),
        None => Ok(()),
    }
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
