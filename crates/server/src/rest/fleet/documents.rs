//! The paths under `/fleet` that are no resource.

use std::sync::Arc;

use http::Method;
use http::request::Parts;
use roadstead_api::Result;
use roadstead_fleet::FleetRequest;
use roadstead_model::{GroupVersion, Status, json};

use crate::documents::{Documents, OPENAPI_V2_PROTOBUF};
use crate::finish::finish;
use crate::reply::{self, Reply};
use crate::rest::wrong_method;
use crate::route::Route;
use crate::{media, server_info};

const JSON: &str = "application/json";

pub(super) async fn answer(
    documents: &Documents,
    request: &FleetRequest,
    head: &Parts,
    route: &Route<'_>,
) -> Result<Reply> {
    if !matches!(head.method, Method::GET | Method::HEAD) {
        return Err(wrong_method());
    }
    let segments: Vec<_> = route.path.trim_matches('/').splitn(6, '/').collect();
    let v3 = async |group, version| {
        Ok::<_, Status>(json::to_vec(&request.openapi(Some(&GroupVersion::new(group, version))).await?))
    };
    let (media_type, bytes) = match *segments {
        ["version"] => (JSON, server_info::version(request.api().features().release())),
        ["openapi", "v3"] => (JSON, json::to_vec(&request.openapi_index())),
        ["openapi", "v3", "api", version] => (JSON, v3("", version).await?),
        ["openapi", "v3", "apis", group, version] => (JSON, v3(group, version).await?),
        ["openapi", "v2"] => {
            let is_protobuf =
                media::accepted(&head.headers).first().is_some_and(|it| it.media_type.ends_with("+protobuf"));
            let document = request.openapi(None).await?;
            let encode = move || match is_protobuf {
                true => (OPENAPI_V2_PROTOBUF, roadstead_openapi::v2_protobuf(&document)),
                false => (JSON, json::to_vec(&document)),
            };
            tokio::task::spawn_blocking(encode).await.map_err(Status::internal)?
        }
        ["" | "api" | "apis", ..] => return documents.describe(Arc::new(request.catalog().await), head, route).await,
        _ => return Err(Status::no_route()),
    };
    Ok(finish(&head.headers, &route.query, reply::new(200, media_type, bytes)))
}
