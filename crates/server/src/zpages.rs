//! `/statusz` and `/flagz`: what the server says about itself to whoever debugs it.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::header::{CONTENT_TYPE, WARNING};
use http::{HeaderMap, HeaderValue};
use roadstead_api::{Api, Result};
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, Gate, Release, Value, json, value, yaml};

use crate::media::{self, Clause, Encoding};
use crate::reply::{self, Reply};

const COMPONENT: &str = "apiserver";
const GROUP: &str = "config.k8s.io";
const ALPHA: &str = "v1alpha1";
const TEXT: &str = "text/plain; charset=utf-8";
const CAVEAT: &str = "Warning: The format of this page may change. Programs should ask for its JSON.";

/// The paths for debugging that every server has.
const DEBUG_PATHS: [&str; 5] = ["/healthz", "/livez", "/metrics", "/readyz", "/version"];

#[derive(Clone, Copy)]
enum Page {
    Flagz,
    Statusz,
}

impl Page {
    fn served(features: Features) -> impl Iterator<Item = Self> {
        let gates = [(Self::Flagz, Gate::ComponentFlagz), (Self::Statusz, Gate::ComponentStatusz)];
        gates.into_iter().filter(move |(_, gate)| features.is_on(*gate)).map(|(page, _)| page)
    }

    fn path(self) -> &'static str {
        match self {
            Self::Flagz => "/flagz",
            Self::Statusz => "/statusz",
        }
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Flagz => "Flagz",
            Self::Statusz => "Statusz",
        }
    }
}

/// The paths of the pages whose gates are on.
pub(crate) fn paths(features: Features) -> impl Iterator<Item = &'static str> {
    Page::served(features).map(Page::path)
}

/// The form in which a page is sent.
enum Format<'a> {
    Text,
    Object { encoding: Encoding, version: &'a str },
}

impl<'a> Format<'a> {
    /// The form that one alternative of `Accept` asks for, if the release has it. An object must be asked for by its
    /// group, version and kind, so `application/json, */*` gets the text.
    fn of(clause: &Clause<'a>, page: Page, features: Features) -> Option<Self> {
        if matches!(clause.media_type, "text/plain" | "text/*" | "*/*") && clause.parameter("as").is_none() {
            return Some(Self::Text);
        }
        let (encoding, version) = (clause.encoding()?, clause.parameter("v")?);
        let first = match (encoding, version) {
            (Encoding::Json, ALPHA) => Release::V1_35,
            (Encoding::Json | Encoding::Yaml, ALPHA | "v1beta1") => Release::V1_36,
            _ => return None,
        };
        let is_named = clause.parameter("g") == Some(GROUP) && clause.parameter("as") == Some(page.kind());
        (is_named && features.since(first)).then_some(Self::Object { encoding, version })
    }
}

#[derive(Clone)]
pub(crate) struct ZPages {
    api: Api,
    started: Timestamp,
    flags: Arc<BTreeMap<String, String>>,
}

impl ZPages {
    pub fn new(api: &Api, flags: BTreeMap<String, String>) -> Self {
        Self { api: api.clone(), started: api.now(), flags: Arc::new(flags) }
    }

    /// The reply for a path, if it is that of a page whose gate is on.
    pub fn answer(&self, path: &str, request: &HeaderMap) -> Result<Option<Reply>> {
        let features = self.api.features();
        let Some(page) = Page::served(features).find(|page| page.path() == path) else { return Ok(None) };
        let format = media::accepted(request).iter().find_map(|clause| Format::of(clause, page, features));
        Ok(Some(match format {
            Some(Format::Text) => reply::new(200, TEXT, self.text(page).into_bytes()),
            Some(Format::Object { encoding, version }) => self.object(page, encoding, version),
            None if features.since(Release::V1_35) => {
                let object = format!("application/json;g={GROUP};v={};as={}", newest_version(features), page.kind());
                return Err(media::none_of(&["text/plain", &object]));
            }
            None => reply::new(406, TEXT, b"media type not acceptable, must be: text/plain\n".to_vec()),
        }))
    }

    fn text(&self, page: Page) -> String {
        let lines = match page {
            Page::Flagz => self.flags.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            Page::Statusz => {
                let (seconds, release) = (self.uptime_seconds(), self.api.features().release());
                vec![
                    format!("Started: {}", self.started.strftime("%a %b %e %H:%M:%S UTC %Y")),
                    format!("Up: {} hr {:02} min {:02} sec", seconds / 3600, seconds / 60 % 60, seconds % 60),
                    format!("Binary version: {}", binary_version(release)),
                    format!("Emulation version: {release}"),
                    format!("Paths: {}", self.debug_paths().join(" ")),
                ]
            }
        };
        format!("\n{COMPONENT} {}\n{CAVEAT}\n\n{}\n", page.kind().to_lowercase(), lines.join("\n"))
    }

    fn object(&self, page: Page, encoding: Encoding, version: &str) -> Reply {
        let features = self.api.features();
        let mut object = match page {
            Page::Flagz => {
                let mut flags = Value::object();
                for (name, value) in self.flags.iter() {
                    flags.make_object().insert(name.as_str(), value.as_str());
                }
                value!({"flags": flags})
            }
            Page::Statusz => value!({
                "startTime": self.started,
                "uptimeSeconds": self.uptime_seconds(),
                "goVersion": "",
                "binaryVersion": binary_version(features.release()),
                "emulationVersion": features.release().to_string(),
                "paths": Value::from_iter(self.debug_paths()),
            }),
        };
        object.set("apiVersion", format!("{GROUP}/{version}"));
        object.set("kind", page.kind());
        object.set("metadata.name", COMPONENT);

        let body = if encoding == Encoding::Yaml { yaml::to_vec(&object) } else { json::to_vec(&object) };
        let mut reply = reply::new(200, encoding.media_type(), body);
        let content_type = format!("{};g={GROUP};v={version};as={}", encoding.media_type(), page.kind());
        reply.headers_mut().insert(CONTENT_TYPE, content_type.try_into().expect("the version is a known one"));
        if version != newest_version(features) {
            let warning = r#"299 - "This version of the endpoint is deprecated. Please use a newer version.""#;
            reply.headers_mut().insert(WARNING, HeaderValue::from_static(warning));
        }
        reply
    }

    fn uptime_seconds(&self) -> i64 {
        self.api.now().duration_since(self.started).as_secs().max(0)
    }

    fn debug_paths(&self) -> Vec<&'static str> {
        let mut all: Vec<_> = DEBUG_PATHS.into_iter().chain(paths(self.api.features())).collect();
        all.sort_unstable();
        all
    }
}

fn newest_version(features: Features) -> &'static str {
    if features.since(Release::V1_36) { "v1beta1" } else { ALPHA }
}

fn binary_version(release: Release) -> String {
    release.git_version().trim_start_matches('v').to_owned()
}
