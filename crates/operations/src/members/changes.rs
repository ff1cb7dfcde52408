//! Tells when a member is worth another look.
//!
//! The watches use the hub's credential, since a wait needs only `get`. Nothing that they bring is used or shown.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use http::Request;
use http::header::ACCEPT;
use roadstead_fleet::{Fleet, ObjectInMember};
use roadstead_model::Str;
use roadstead_outbound::{Events, escape};
use tokio::time::{sleep, timeout};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The pause after a watch has ended or was refused. A member that allows no watch is looked at this often.
const RETRY: Duration = Duration::from_secs(1);

/// The longest time between two looks. Rights change, and watches stall, without an event.
const RESYNC: Duration = Duration::from_secs(5);

/// The shortest time between two looks.
const REST: Duration = Duration::from_millis(100);

/// How many events that have piled up lead to one look.
const EVENTS_AT_ONCE: usize = 4096;

/// The changes that concern one object. No watch is opened before the first wait for one.
pub(super) struct Changes(BoxStream<'static, ()>);

impl Changes {
    /// The changes to the object itself.
    pub fn of(fleet: &Fleet, object: &ObjectInMember) -> Self {
        Self::at(fleet, object, Vec::new())
    }

    /// The changes to a node, to its pods, and to the budgets that may hold those back.
    pub fn of_drain(fleet: &Fleet, node: &ObjectInMember) -> Self {
        let pods = format!("/api/v1/pods?watch=true&fieldSelector=spec.nodeName%3D{}", escape(&node.name));
        Self::at(fleet, node, vec![pods, "/apis/policy/v1/poddisruptionbudgets?watch=true".into()])
    }

    fn at(fleet: &Fleet, object: &ObjectInMember, mut paths: Vec<String>) -> Self {
        let name = object.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let collection = object.resource.path(&object.namespace, "");
        paths.push(format!("{collection}?watch=true&fieldSelector=metadata.name%3D{}", escape(&name)));

        let watches = paths.into_iter().map(|path| signals(fleet.clone(), object.member.name().into(), path));
        Self(stream::select_all(watches).ready_chunks(EVENTS_AT_ONCE).map(drop).boxed())
    }

    /// Waits until something may have changed, but no longer than `at_most`.
    pub async fn next(&mut self, at_most: Duration) {
        let change = async {
            sleep(REST).await;
            self.0.next().await;
        };
        timeout(at_most.min(RESYNC), change).await.ok();
    }
}

/// An item for each event of a watch, and for each time that it begins, since a change may have come before that.
fn signals(fleet: Fleet, cluster: Str, path: String) -> BoxStream<'static, ()> {
    let step = move |open: Option<Events>| {
        let (fleet, cluster, path) = (fleet.clone(), cluster.clone(), path.clone());
        async move {
            let open = match open {
                Some(mut events) => matches!(events.next().await, Ok(Some(_))).then_some(events),
                None => watch(&fleet, &cluster, &path).await,
            };
            if open.is_none() {
                sleep(RETRY).await;
            }
            Some(((), open))
        }
    };
    stream::unfold(None, step).boxed()
}

async fn watch(fleet: &Fleet, cluster: &str, path: &str) -> Option<Events> {
    let member = fleet.member(cluster)?;
    let request = Request::get(path).header(ACCEPT, METADATA_ONLY).body(Bytes::new()).ok()?;
    fleet.call(&member, Box::pin(member.client().ok()?.events(request))).await.ok()
}
