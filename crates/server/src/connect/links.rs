//! Keeps the redirects and links of a proxied server within the proxy.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use flate2::read::{DeflateDecoder, MultiGzDecoder};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::{HeaderValue, Response, StatusCode};
use roadstead_model::effort;
use roadstead_outbound::{CallError, Relayed};

use crate::media::{self, Clause};

/// The largest HTML page whose links are rewritten. A longer one is passed on as it is.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// The attributes that hold a URL, and the elements on which they do.
const LINKS: [(&str, &[&str]); 14] = [
    ("action", &["form"]),
    ("background", &["body"]),
    ("cite", &["blockquote", "del", "ins", "q"]),
    ("classid", &["object"]),
    ("codebase", &["applet", "object"]),
    ("data", &["object"]),
    ("formaction", &["button", "input"]),
    ("href", &["a", "area", "base", "link"]),
    ("longdesc", &["frame", "iframe", "img"]),
    ("manifest", &["html"]),
    ("poster", &["video"]),
    ("profile", &["head"]),
    ("src", &["audio", "embed", "frame", "iframe", "img", "input", "script", "source", "video"]),
    ("usemap", &["img", "input", "object"]),
];

/// The elements whose content is not markup.
const RAW_TEXT: [&str; 9] =
    ["iframe", "noembed", "noframes", "noscript", "script", "style", "textarea", "title", "xmp"];

/// The two names of a proxied server's root.
pub(super) struct Relocation<'a> {
    /// The proxied server's own URL, such as `http://10.0.0.7:80`.
    pub origin: &'a str,
    /// The path by which the caller reaches it, which ends in `/proxy`.
    pub prefix: &'a str,
}

impl Relocation<'_> {
    /// Rewrites a reply's `Location`, or else the links in its HTML.
    pub async fn apply(&self, mut reply: Response<Relayed>) -> Result<Response<Relayed>, CallError> {
        if let Some(location) = reply.headers_mut().get_mut(LOCATION) {
            if let Some(moved) = self.url(location.as_bytes()).and_then(|url| HeaderValue::try_from(url).ok()) {
                *location = moved;
            }
            return Ok(reply);
        }
        let is_html = Clause::parse(media::text(reply.headers().get(CONTENT_TYPE))).media_type == "text/html";
        if !is_html || matches!(reply.status(), StatusCode::SWITCHING_PROTOCOLS | StatusCode::PARTIAL_CONTENT) {
            return Ok(reply);
        }

        let (mut head, mut rest) = reply.into_parts();
        let mut start = Vec::new();
        while let Some(piece) = rest.try_next().await? {
            start.extend_from_slice(&piece);
            if start.len() > MAX_PAGE_BYTES {
                return Ok(Response::from_parts(head, whole(start).chain(rest).boxed()));
            }
        }
        let page = expand(&start, media::text(head.headers.get(CONTENT_ENCODING)));
        let Some(page) = page.and_then(|page| self.page(&page)) else {
            return Ok(Response::from_parts(head, whole(start)));
        };
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
        Ok(Response::from_parts(head, whole(page)))
    }

    /// A URL within the server behind the proxy, as the caller has to follow it.
    fn url(&self, url: &[u8]) -> Option<Vec<u8>> {
        let path = url.strip_prefix(self.origin.as_bytes()).unwrap_or(url);
        let is_within = path.starts_with(b"/") && !path.starts_with(b"//") && !path.starts_with(self.prefix.as_bytes());
        is_within.then(|| [self.prefix.as_bytes(), path].concat())
    }

    /// The page with its links rewritten. `None` if no link has to change, or the page would grow too large.
    fn page(&self, html: &[u8]) -> Option<Vec<u8>> {
        effort::spend(html.len());
        let (mut out, mut copied) = (Vec::new(), 0);
        for link in (HtmlScanner { html, at: 0 }).links() {
            let Some(moved) = self.url(&html[link.clone()]) else { continue };
            out.extend_from_slice(&html[copied..link.start]);
            out.extend(moved);
            copied = link.end;
            if out.len() > 2 * MAX_PAGE_BYTES {
                return None;
            }
        }
        (copied > 0).then(|| [&out, &html[copied..]].concat())
    }
}

fn whole(body: Vec<u8>) -> Relayed {
    stream::iter([Ok(Bytes::from(body))]).boxed()
}

/// Decompresses a page. `None` for an unknown coding, and for a page that is broken or too long.
fn expand(body: &[u8], coding: &str) -> Option<Vec<u8>> {
    let reader: Box<dyn Read> = match coding {
        "" => Box::new(body),
        "gzip" => Box::new(MultiGzDecoder::new(body)),
        "deflate" => Box::new(DeflateDecoder::new(body)),
        _ => return None,
    };
    let mut page = Vec::new();
    reader.take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut page).ok()?;
    (page.len() <= MAX_PAGE_BYTES).then_some(page)
}

/// Goes through HTML once, from tag to tag.
struct HtmlScanner<'a> {
    html: &'a [u8],
    at: usize,
}

impl HtmlScanner<'_> {
    /// Where the values of attributes lie that hold a URL.
    fn links(mut self) -> Vec<Range<usize>> {
        let mut links = Vec::new();
        while self.at < self.html.len() {
            self.skip_to(b"<");
            if self.accept(b"<!--") {
                self.skip_to(b"-->");
            } else if self.accept(b"<") && self.html.get(self.at).is_some_and(u8::is_ascii_alphabetic) {
                self.tag(&mut links);
            }
        }
        links
    }

    fn tag(&mut self, links: &mut Vec<Range<usize>>) {
        let html = self.html;
        let is = |range: &Range<usize>, name: &str| html[range.clone()].eq_ignore_ascii_case(name.as_bytes());
        let element = self.word(b"/>");
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace() || byte == b'/');
            if self.at == html.len() || self.accept(b">") {
                break;
            }
            let attribute = self.word(b"/>=");
            let Some(value) = self.value() else { continue };
            let elements = LINKS.iter().find(|(name, _)| is(&attribute, name)).map_or(&[][..], |(_, on)| on);
            if elements.iter().any(|name| is(&element, name)) {
                links.push(value);
            }
        }
        if let Some(name) = RAW_TEXT.iter().find(|name| is(&element, name)) {
            self.skip_to(format!("</{name}").as_bytes());
        }
    }

    /// What follows an attribute's name, without quotes.
    fn value(&mut self) -> Option<Range<usize>> {
        self.take_while(|byte| byte.is_ascii_whitespace());
        if !self.accept(b"=") {
            return None;
        }
        self.take_while(|byte| byte.is_ascii_whitespace());
        let Some(quote) = [b'"', b'\''].into_iter().find(|quote| self.accept(&[*quote])) else {
            return Some(self.word(b">"));
        };
        let value = self.take_while(|byte| byte != quote);
        self.accept(&[quote]);
        Some(value)
    }

    fn word(&mut self, ends: &[u8]) -> Range<usize> {
        self.take_while(|byte| !byte.is_ascii_whitespace() && !ends.contains(&byte))
    }

    fn take_while(&mut self, holds: impl Fn(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.html[start..].iter().take_while(|byte| holds(**byte)).count();
        start..self.at
    }

    fn accept(&mut self, text: &[u8]) -> bool {
        let is_next = self.html[self.at..].starts_with(text);
        if is_next {
            self.at += text.len();
        }
        is_next
    }

    /// Stops in front of the text, or at the end.
    fn skip_to(&mut self, text: &[u8]) {
        let rest = &self.html[self.at..];
        self.at += rest.windows(text.len()).position(|it| it.eq_ignore_ascii_case(text)).unwrap_or(rest.len());
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use futures_util::FutureExt;

    use super::*;

    const RELOCATION: Relocation<'_> = Relocation { origin: "http://pod:80", prefix: "/p/proxy" };

    #[test]
    fn a_url_within_the_server_stays_within_the_proxy() {
        for (location, expected) in [
            ("/login?next=a", Some("/p/proxy/login?next=a")),
            ("http://pod:80/login", Some("/p/proxy/login")),
            ("http://pod:8080/login", None),
            ("//example.com/", None),
            ("login", None),
        ] {
            assert_eq!(RELOCATION.url(location.as_bytes()), expected.map(Vec::from), "{location}");
        }
    }

    #[test]
    fn only_the_links_of_a_page_are_moved() {
        // Each @ stands where the prefix belongs.
        let page = r#"1 < 2 <A title='href="/a" >' HREF = "@/b">/c</a><img hidden src=@/d usemap='@/e'/><p href="/f" = =>
            <!-- <a href="/g"> --><script src="@/h">'<a href="/i">'</SCRIPT><form action="@/j"><a href="k">"#;
        let html = page.replace('@', "");
        let moved = RELOCATION.page(html.as_bytes()).unwrap();
        assert_eq!(String::from_utf8(moved).unwrap(), page.replace('@', "/p/proxy"));
        for end in 0..html.len() {
            let moved = RELOCATION.page(&html.as_bytes()[..end]);
            assert!(moved.is_none_or(|moved| moved.len() > end));
        }
    }

    #[test]
    fn a_compressed_page_is_sent_plain_and_a_long_one_as_it_is() {
        let apply = |coding: &str, body: Vec<u8>| {
            let reply = Response::builder().header(CONTENT_TYPE, "text/html; charset=utf-8");
            let reply = reply.header(CONTENT_ENCODING, coding).body(whole(body)).unwrap();
            let (head, body) = RELOCATION.apply(reply).now_or_never().unwrap().unwrap().into_parts();
            let body: Vec<_> = body.try_collect().now_or_never().unwrap().unwrap();
            (head.headers.contains_key(CONTENT_ENCODING), body.concat())
        };
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(b"<a href=/a>").unwrap();
        assert_eq!(apply("gzip", gzip.finish().unwrap()), (false, b"<a href=/p/proxy/a>".into()));

        let long = [&b"<a href=/a>"[..], &vec![b' '; MAX_PAGE_BYTES]].concat();
        assert!(apply("", long.clone()).1 == long);
    }
}
