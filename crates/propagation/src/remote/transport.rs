//! The boundary between the engine and the network.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use http::{Request, Response};
use roadstead_model::Value;
use roadstead_outbound::{ApiClient, ApiError, Event, escape};

use crate::kind::RemoteKind;

pub(crate) type PendingCall<'a, T> = BoxFuture<'a, Result<T, ApiError>>;

/// The objects of one resource on one member, in all namespaces, that match a label selector.
pub(crate) struct WatchedObjects {
    pub client: ApiClient,
    pub kind: Arc<RemoteKind>,
    pub selector: String,
}

/// Carries calls to the member named `cluster`. The engine's tests put members in memory behind it, so that they can
/// pause the clock.
pub(crate) trait Transport: Send + Sync {
    /// Reads one object.
    fn get<'a>(&'a self, cluster: &'a str, client: &'a ApiClient, path: &'a str) -> PendingCall<'a, Value>;

    /// Sends a write, and returns the reply whatever its status.
    fn send<'a>(
        &'a self,
        cluster: &'a str,
        client: &'a ApiClient,
        request: Request<Bytes>,
    ) -> PendingCall<'a, Response<Bytes>>;

    /// Hands each of the objects to `take`, and returns the list's `resourceVersion`.
    fn list<'a>(
        &'a self,
        cluster: &'a str,
        objects: &'a WatchedObjects,
        take: &'a mut (dyn FnMut(Value) + Send),
    ) -> PendingCall<'a, String>;

    /// Opens a watch from a `resourceVersion`. The stream ends when the watch does, for whatever reason.
    fn watch<'a>(
        &'a self,
        cluster: &'a str,
        objects: &'a WatchedObjects,
        version: &'a str,
    ) -> PendingCall<'a, BoxStream<'static, Event>>;
}

/// Makes each call with the client that it is given.
pub(crate) struct Network;

impl Transport for Network {
    fn get<'a>(&'a self, _: &'a str, client: &'a ApiClient, path: &'a str) -> PendingCall<'a, Value> {
        client.get(path).boxed()
    }

    fn send<'a>(
        &'a self,
        _: &'a str,
        client: &'a ApiClient,
        request: Request<Bytes>,
    ) -> PendingCall<'a, Response<Bytes>> {
        client.send(request).boxed()
    }

    fn list<'a>(
        &'a self,
        _: &'a str,
        objects: &'a WatchedObjects,
        take: &'a mut (dyn FnMut(Value) + Send),
    ) -> PendingCall<'a, String> {
        Box::pin(async move {
            let mut pages = objects.kind.pages(&objects.client, "", &objects.selector);
            while let Some(page) = pages.next().await? {
                page.into_iter().for_each(&mut *take);
            }
            Ok(pages.version().to_string())
        })
    }

    fn watch<'a>(
        &'a self,
        _: &'a str,
        objects: &'a WatchedObjects,
        version: &'a str,
    ) -> PendingCall<'a, BoxStream<'static, Event>> {
        let path = format!(
            "{}?labelSelector={}&watch=true&allowWatchBookmarks=true&resourceVersion={}",
            objects.kind.api_resource.path("", ""),
            escape(&objects.selector),
            escape(version),
        );
        Box::pin(async move {
            let events = stream::unfold(objects.client.watch(&path).await?, |mut events| async move {
                match events.next().await {
                    Ok(Some(event)) => Some((event, events)),
                    Ok(None) | Err(_) => None,
                }
            });
            Ok(events.boxed())
        })
    }
}
