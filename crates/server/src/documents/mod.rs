//! The documents that describe the API: discovery and OpenAPI. Each is derived from the catalog and the aggregated API servers, and the
//! large ones are built on first request and kept until either changes.

mod aggregated_api;
mod discovery;
mod openapi;

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ETAG, HOST, IF_NONE_MATCH, VARY};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use roadstead_api::catalog::Form;
use roadstead_api::{Api, Catalog, Result};
use roadstead_builtin::aggregation;
use roadstead_builtin::aggregation::AggregatedApi;
use roadstead_model::{Features, Release, Status, Value, json, value};
use tokio::sync::OnceCell;

use self::discovery::VersionSource;
use crate::finish::finish;
use crate::media::{self, Clause, Encoding};
use crate::reply::{self, Reply};
use crate::route::Route;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
pub(crate) const OPENAPI_V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

/// What `/` lists besides the APIs.
const OTHER_PATHS: [&str; 13] = [
    "/.well-known/openid-configuration",
    "/api",
    "/apis",
    "/apis/",
    "/healthz",
    "/livez",
    "/metrics",
    "/metrics/slis",
    "/openapi/v2",
    "/openapi/v3",
    "/openid/v1/jwks",
    "/readyz",
    "/version",
];

pub(crate) struct Documents {
    api: Api,
    cache: Mutex<DocumentCache>,
    shared: Option<Arc<SharedDocuments>>,
}

/// The documents of the virtual clusters that serve only what is compiled in. Those of one release all have the same.
#[derive(Default)]
pub(crate) struct SharedDocuments(Mutex<HashMap<(Release, LargeDocument), LazyDocument>>);

/// A document that the first request for it builds.
type LazyDocument = Arc<OnceCell<BuiltDocument>>;

struct DocumentCache {
    catalog: Arc<Catalog>,
    aggregated_apis: Arc<Vec<AggregatedApi>>,
    built: HashMap<LargeDocument, LazyDocument>,
}

/// A document that is cached, because it is costly to build.
#[derive(Clone, PartialEq, Eq, Hash)]
enum LargeDocument {
    Aggregated { core: bool },
    OpenApiIndex,
    OpenApiV2 { protobuf: bool },
    OpenApiV3 { api_version: String },
}

struct BuiltDocument {
    bytes: Bytes,
    tag: HeaderValue,
}

impl Documents {
    pub fn new(api: Api) -> Self {
        Self {
            cache: Mutex::new(DocumentCache {
                catalog: api.catalog(),
                aggregated_apis: aggregation::all(&api),
                built: HashMap::new(),
            }),
            shared: None,
            api,
        }
    }

    /// The documents of a virtual cluster.
    pub fn sharing(api: Api, shared: Arc<SharedDocuments>) -> Self {
        Self { shared: Some(shared), ..Self::new(api) }
    }

    pub async fn answer(&self, head: &Parts, route: &Route<'_>) -> Result<Reply> {
        self.describe(self.api.catalog(), head, route).await
    }

    pub async fn describe(&self, catalog: Arc<Catalog>, head: &Parts, route: &Route<'_>) -> Result<Reply> {
        let segments: Vec<_> = route.path.trim_matches('/').splitn(6, '/').collect();
        let reply = match large_document(head, &catalog, &segments) {
            Some(large) => self.large(head, catalog, large).await?,
            None => {
                let document =
                    small_document(head, &catalog, &aggregation::all(&self.api), &segments, self.api.features())
                        .ok_or_else(Status::no_route)?;
                let encoding =
                    if document.has("kind") { media::plain_encoding(&head.headers)? } else { Encoding::Json };
                reply::new(
                    200,
                    encoding.media_type(),
                    encoding.encode(&Form::meta("v1", document["kind"].str()), &document),
                )
            }
        };
        Ok(finish(&head.headers, &route.query, reply))
    }

    async fn large(&self, head: &Parts, catalog: Arc<Catalog>, which: LargeDocument) -> Result<Reply> {
        let media_type = match which {
            LargeDocument::Aggregated { .. } => AGGREGATED,
            LargeDocument::OpenApiV2 { protobuf: true } => OPENAPI_V2_PROTOBUF,
            _ => "application/json",
        };
        if matches!(which, LargeDocument::OpenApiV2 { protobuf: false } | LargeDocument::OpenApiV3 { .. }) {
            media::require(&head.headers, media_type)?;
        }
        let aggregated_apis = aggregation::all(&self.api);
        let release = self.api.features().release();
        let is_plain = std::ptr::eq(&*catalog, self.api.compiled_catalog()) && aggregated_apis.is_empty();
        let cell = if let Some(SharedDocuments(shared)) = self.shared.as_deref().filter(|_| is_plain) {
            shared.lock().entry((release, which.clone())).or_default().clone()
        } else {
            let mut cache = self.cache.lock();
            if !Arc::ptr_eq(&cache.catalog, &catalog) || !Arc::ptr_eq(&cache.aggregated_apis, &aggregated_apis) {
                *cache = DocumentCache {
                    catalog: catalog.clone(),
                    aggregated_apis: aggregated_apis.clone(),
                    built: HashMap::new(),
                };
            }
            cache.built.entry(which.clone()).or_default().clone()
        };
        let built = cell
            .get_or_try_init(|| tokio::task::spawn_blocking(move || build(release, &catalog, &aggregated_apis, &which)))
            .await;
        let built = built.map_err(Status::internal)?;

        let mut reply = reply::new(200, media_type, built.bytes.clone());
        if head.headers.get(IF_NONE_MATCH) == Some(&built.tag) {
            reply = reply::new(StatusCode::NOT_MODIFIED.as_u16(), media_type, Bytes::new());
        }
        reply.headers_mut().insert(ETAG, built.tag.clone());
        reply.headers_mut().insert(VARY, HeaderValue::from_static("Accept"));
        Ok(reply)
    }
}

fn large_document(head: &Parts, catalog: &Catalog, segments: &[&str]) -> Option<LargeDocument> {
    let accepted = media::accepted(&head.headers);
    let v3 = |api_version: String| {
        catalog
            .served()
            .any(|it| it.form.api_version == api_version)
            .then_some(LargeDocument::OpenApiV3 { api_version })
    };
    match *segments {
        [root @ ("api" | "apis")] => {
            let is_aggregated = |clause: &Clause<'_>| {
                ["g", "v", "as"].map(|name| clause.parameter(name))
                    == ["apidiscovery.k8s.io", "v2", "APIGroupDiscoveryList"].map(Some)
            };
            let mut usable = accepted.iter().filter(|clause| clause.encoding() == Some(Encoding::Json));
            let best = usable.find(|clause| is_aggregated(clause) || clause.parameter("as").is_none())?;
            is_aggregated(best).then_some(LargeDocument::Aggregated { core: root == "api" })
        }
        ["openapi", "v2"] => {
            Some(LargeDocument::OpenApiV2 { protobuf: accepted.first()?.media_type.ends_with("+protobuf") })
        }
        ["openapi", "v3"] => Some(LargeDocument::OpenApiIndex),
        ["openapi", "v3", "api", version] => v3(version.to_owned()),
        ["openapi", "v3", "apis", group, version] => v3(format!("{group}/{version}")),
        _ => None,
    }
}

fn small_document(
    head: &Parts,
    catalog: &Catalog,
    aggregated_apis: &[AggregatedApi],
    segments: &[&str],
    features: Features,
) -> Option<Value> {
    let narrowed = match *segments {
        ["api", ..] => Some(catalog.only("")),
        ["apis", group, ..] => Some(catalog.only(group)),
        _ => None,
    };
    let groups = discovery::groups(narrowed.as_ref().unwrap_or(catalog), aggregated_apis);
    let group = |name: &str| groups.iter().find(|group| group.name == name);
    let resources =
        |name: &str, wanted: &str| match group(name)?.versions.iter().find(|(version, _)| version.version == wanted)? {
            (version, VersionSource::Catalog(resources)) => Some(discovery::resource_list(version, resources)),
            (_, VersionSource::AggregatedApi(_)) => None,
        };
    match *segments {
        [""] => {
            let versions = groups.iter().flat_map(|group| &group.versions);
            let apis = versions.map(|(version, _)| format!("/{}", openapi::path(version)));
            let named = groups.iter().filter(|group| !group.name.is_empty());
            let named = named.map(|group| format!("/apis/{}", group.name));
            let others = OTHER_PATHS.into_iter().chain(crate::zpages::paths(features));
            let paths = others.map(str::to_owned).chain(named).chain(apis);
            Some(value!({"paths": Value::from_iter(paths.collect::<std::collections::BTreeSet<_>>())}))
        }
        ["api"] => {
            let host = head.uri.authority().map_or_else(|| media::text(head.headers.get(HOST)), |it| it.as_str());
            Some(discovery::core_versions(&groups, host))
        }
        ["api", version] => resources("", version),
        ["apis"] => Some(discovery::group_list(&groups)),
        ["apis", name] if !name.is_empty() => group(name).map(discovery::group),
        ["apis", name, version] if !name.is_empty() => resources(name, version),
        _ => None,
    }
}

fn build(
    release: Release,
    catalog: &Catalog,
    aggregated_apis: &[AggregatedApi],
    which: &LargeDocument,
) -> BuiltDocument {
    let bytes = match which {
        LargeDocument::Aggregated { core } => {
            json::to_vec(&discovery::aggregated(&discovery::groups(catalog, aggregated_apis), *core))
        }
        LargeDocument::OpenApiIndex => json::to_vec(&openapi::index(release, catalog, aggregated_apis)),
        LargeDocument::OpenApiV2 { protobuf } => openapi::v2(release, catalog, aggregated_apis, *protobuf),
        LargeDocument::OpenApiV3 { api_version } => openapi::v3(release, catalog, api_version),
    };
    let tag = HeaderValue::try_from(format!("\"{}\"", digest(&bytes))).expect("hex digits make a valid header");
    BuiltDocument { bytes: bytes.into(), tag }
}

fn digest(bytes: &[u8]) -> String {
    aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02X}"))
        .collect()
}
