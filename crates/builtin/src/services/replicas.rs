//! The endpoints of the `kubernetes` Service where several servers share a store.
//!
//! Each keeps rewriting a record named after its address, removes those that it has not seen change for a while, and lists
//! the rest. They all list the same, so none undoes another's write.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use roadstead_api::{Api, Result};
use roadstead_kinds::address;
use roadstead_store::{Envelope, Expect, Key, Revision, Scope, Txn};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::kubernetes::{endpoint_objects, follow};
use crate::bootstrap;
use crate::settings::{host, settings};

const REPLICAS: &str = "roadstead:replicas";
const ROUND: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(15);

/// Whether the `kubernetes` Service is no longer to lead to this server.
#[derive(Default)]
pub(super) struct Withdrawal {
    token: CancellationToken,
}

fn withdrawal(api: &Api) -> &CancellationToken {
    &api.extension::<Withdrawal>().expect("`install` provides it").token
}

/// This server's address, if other machines can reach it and the Service is to lead there.
fn own_address(api: &Api) -> Option<SocketAddr> {
    let advertised = host(api).advertise_address;
    let ip = advertised.ip().to_canonical();
    let is_listed = settings(api).reconcile_endpoints && address::unfit_for_endpoint(ip).is_none();
    is_listed.then(|| (ip, advertised.port()).into())
}

/// The key of this server's record, if it keeps one.
fn own_key(api: &Api) -> Option<Key> {
    own_address(api).filter(|_| api.store().is_shared()).map(|address| Key::new(REPLICAS, "", &address.to_string()))
}

/// Where the Service leads. A slice has one family and one port, so the first address decides those.
pub(super) fn addresses(api: &Api) -> Vec<SocketAddr> {
    if !api.store().is_shared() {
        return own_address(api).into_iter().collect();
    }
    let records = api.store().snapshot().scan(&Scope::resource(REPLICAS), None);
    let mut addresses: Vec<SocketAddr> = records.filter_map(|record| record.key().name.parse().ok()).collect();
    let first = addresses.first().map(|first| (first.is_ipv4(), first.port()));
    addresses.retain(|address| first == Some((address.is_ipv4(), address.port())));
    addresses
}

/// Keeps this server among the endpoints, and dead ones out.
pub(crate) async fn attend(api: Api) {
    let Some(own) = own_key(&api) else { return };
    let mut first_seen = HashMap::new();
    while !withdrawal(&api).is_cancelled() {
        // What was seen before an outage says nothing about who is alive after it.
        if round(&api, &own, &mut first_seen).await.is_err() {
            first_seen.clear();
        }
        sleep(ROUND).await;
    }
}

async fn round(api: &Api, own: &Key, first_seen: &mut HashMap<Revision, Instant>) -> Result<()> {
    let mut txn = Txn::new();
    txn.put(own.clone(), Envelope::default().encode());
    api.commit(txn).await?;
    let earlier = std::mem::take(first_seen);
    for record in api.store().snapshot().scan(&Scope::resource(REPLICAS), None) {
        let since = earlier.get(&record.revision()).copied().unwrap_or_else(Instant::now);
        first_seen.insert(record.revision(), since);
        if since.elapsed() >= SILENCE {
            let mut txn = Txn::new();
            txn.require(record.key().clone(), Expect::At(record.revision())).delete(record.key().clone());
            api.commit(txn).await?;
        }
    }
    bootstrap::ensure(api, &endpoint_objects(api)).await?;
    follow(api, endpoint_objects).await
}

/// Takes this replica out of the endpoints of the `kubernetes` Service, unless it is the last. It goes on serving.
pub async fn withdraw(api: &Api) -> Result<()> {
    withdrawal(api).cancel();
    let Some(own) = own_key(api) else { return Ok(()) };
    let mut txn = Txn::new();
    txn.delete(own);
    api.commit(txn).await?;
    follow(api, endpoint_objects).await
}
