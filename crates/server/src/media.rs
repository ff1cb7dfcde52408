//! Media types: what a request accepts, and how a single object is written in each encoding.

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue};
use roadstead_api::catalog::Form;
use roadstead_model::{Status, Value, json, protobuf, yaml};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Json,
    Yaml,
    Protobuf,
}

impl Encoding {
    pub const ALL: [Self; 3] = [Self::Json, Self::Yaml, Self::Protobuf];

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Yaml => "application/yaml",
            Self::Protobuf => "application/vnd.kubernetes.protobuf",
        }
    }

    pub fn named(media_type: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|encoding| encoding.media_type().eq_ignore_ascii_case(media_type))
    }

    pub fn for_errors(request: &HeaderMap) -> Self {
        accepted(request).iter().find_map(Clause::encoding).unwrap_or(Self::Json)
    }

    /// A whole document for an object of this form.
    pub fn encode(self, form: &Form, object: &Value) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Json => {
                write_json(form, object, &mut out);
                out.push(b'\n');
            }
            Self::Yaml => out = yaml::to_vec(object),
            Self::Protobuf => protobuf::encode(&form.shape, &form.api_version, &form.kind, object, &mut out),
        }
        out
    }
}

/// Appends an object of this form as JSON.
pub(crate) fn write_json(form: &Form, object: &Value, out: &mut Vec<u8>) {
    if form.kind == "Status" && form.api_version == "v1" {
        Status::write_json(object, out);
    } else {
        json::write(object, out);
    }
}

/// One alternative of an `Accept` header, or a `Content-Type`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clause<'a> {
    pub media_type: &'a str,
    parameters: &'a str,
}

impl<'a> Clause<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (media_type, parameters) = text.split_once(';').unwrap_or((text, ""));
        Self { media_type: media_type.trim(), parameters }
    }

    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    }

    pub fn encoding(&self) -> Option<Encoding> {
        if self.is_wildcard() { Some(Encoding::Json) } else { Encoding::named(self.media_type) }
    }

    fn is_wildcard(&self) -> bool {
        matches!(self.media_type, "*/*" | "application/*" | "*")
    }

    fn quality(&self) -> f32 {
        self.parameter("q").map_or(1.0, |quality| quality.parse().unwrap_or(0.0))
    }
}

/// What the request accepts, best first. Saying nothing accepts anything.
pub(crate) fn accepted(request: &HeaderMap) -> SmallVec<[Clause<'_>; 4]> {
    let header = text(request.get(ACCEPT));
    let mut clauses: SmallVec<_> =
        if header.is_empty() { "*/*" } else { header }.split(',').map(Clause::parse).collect();
    clauses
        .sort_by(|a: &Clause<'_>, b| b.quality().total_cmp(&a.quality()).then(a.is_wildcard().cmp(&b.is_wildcard())));
    clauses
}

/// The best encoding that the request accepts for something that has no table or other view.
pub(crate) fn plain_encoding(request: &HeaderMap) -> Result<Encoding, Status> {
    let clauses = accepted(request);
    let mut plain = clauses.iter().filter(|clause| clause.parameter("as").is_none());
    plain.find_map(Clause::encoding).ok_or_else(|| none_of(&Encoding::ALL.map(Encoding::media_type)))
}

/// Refuses a request that does not accept the one type that a document has.
pub(crate) fn require(request: &HeaderMap, media_type: &str) -> Result<(), Status> {
    let is_accepted = accepted(request).iter().any(|clause| clause.is_wildcard() || clause.media_type == media_type);
    if is_accepted { Ok(()) } else { Err(none_of(&[media_type])) }
}

/// The refusal of a request that accepts none of these.
pub(crate) fn none_of(offered: &[&str]) -> Status {
    Status::not_acceptable(format_args!("only the following media types are accepted: {}", offered.join(", ")))
}

/// A header's value, or `""`.
pub(crate) fn text(header: Option<&HeaderValue>) -> &str {
    header.and_then(|value| value.to_str().ok()).unwrap_or_default()
}
