//! One replica's connection to the holder, the replica that serves `/fleet`.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, FuturesOrdered};
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderName, Request, Uri};
use roadstead_fleet::{Fleet, HolderClaim};
use roadstead_model::{Status, Value, value};
use roadstead_outbound::{CallError, Client, Limits, Options, Proxy, Relay, Relayed, Upload};
use tokio_util::sync::CancellationToken;

use super::{ForwardedRequest, trust};
use crate::audit::AUDIT_ID;
use crate::reply::{Body, Reply};
use crate::tls::{REPLICA_NAME, ReplicaCertificate};

/// The header on the holder's reply to each request that it has taken on. Any other reply means that nothing was done.
pub(crate) const HANDLED: HeaderName = HeaderName::from_static("roadstead-handled");

/// The path that tells whether the server is the holder, and in touch with etcd.
pub(super) const READY_PATH: &str = "/replica/ready";
/// The path that tells whether the server is the holder. It does not ask etcd, whose outage must not end open watches.
pub(super) const ALIVE_PATH: &str = "/replica/alive";

/// How often the holder is probed. One that hangs is noticed within this interval plus a probe's timeout.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBE_LIMITS: Limits = Limits { timeout: Duration::from_secs(3), reply_bytes: 64 << 10 };
/// How many of a holder's addresses are tried.
pub(super) const MAX_ADDRESSES: usize = 4;

pub(crate) struct HolderLink {
    pub(super) claim: HolderClaim,
    address: SocketAddr,
    client: Client,
    /// Cancelled once the holder is silent, or is the holder no more.
    lost: CancellationToken,
    is_suspect: AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unanswered {
    #[error("it has declined")]
    NotHandled,
    #[error("it has gone")]
    Lost,
    #[error(transparent)]
    Failed(#[from] CallError),
}

impl Unanswered {
    pub fn into_status_of_write(self) -> Status {
        match self {
            Self::NotHandled => Status::unavailable("/fleet is moving to another replica").retry_after(1),
            why => Status::timeout(format_args!("the replica that serves /fleet may have made the write: {why}")),
        }
    }
}

/// What a holder stores, for [`HolderLink::connect`].
pub(super) fn contact(own: &ReplicaCertificate, addresses: &[SocketAddr]) -> Value {
    value!({
        "addresses": addresses.iter().map(SocketAddr::to_string).collect::<Value>(),
        "certificate": &*String::from_utf8_lossy(&own.identity.certificate),
    })
}

/// A client that trusts only the replica of this contact, and shows it this replica's certificate.
pub(super) fn client_for(contact: &Value, own: &ReplicaCertificate) -> Result<Client, String> {
    let options = Options {
        ca_bundle: Some(contact["certificate"].str().into()),
        server_name: Some(REPLICA_NAME.into()),
        identity: Some(own.identity.clone()),
        // `HTTPS_PROXY` is the way out to members, and `NO_PROXY` cannot foresee the addresses of replicas.
        proxy: Proxy::Direct,
        ..Options::default()
    };
    Client::new(&options).map_err(|error| error.to_string())
}

impl HolderLink {
    /// Finds the first address at which the holder answers, or says what is wrong with each.
    pub(super) async fn connect(claim: &HolderClaim, own: &ReplicaCertificate) -> Result<Self, String> {
        let client = client_for(&claim.contact, own)?;
        let try_at = async |address: SocketAddr| {
            let (lost, is_suspect) = Default::default();
            let link = Self { claim: claim.clone(), address, client: client.clone(), lost, is_suspect };
            link.probe(READY_PATH).await.map(|()| link).map_err(|why| format!("{address}: {why}"))
        };
        let addresses = claim.contact["addresses"].strs().filter_map(|text| text.parse().ok()).take(MAX_ADDRESSES);
        let mut tries: FuturesOrdered<_> = addresses.map(&try_at).collect();
        let mut failures = Vec::new();
        while let Some(outcome) = tries.next().await {
            match outcome {
                Ok(link) => return Ok(link),
                Err(why) => failures.push(why),
            }
        }
        Err(failures.join("; "))
    }

    /// Probes the holder for as long as the link is in use.
    pub(super) async fn supervise(link: Weak<Self>, fleet: Fleet) {
        let Some((claim, lost)) = link.upgrade().map(|link| (link.claim.clone(), link.lost.clone())) else { return };
        let _lost = lost.drop_guard();
        let probes = async {
            loop {
                tokio::time::sleep(PROBE_INTERVAL).await;
                link.upgrade()?.probe(ALIVE_PATH).await.ok()?;
            }
        };
        tokio::select! {
            () = fleet.lapse_of(&claim) => {}
            None::<()> = probes => {}
        }
    }

    /// Has the next request look for the holder afresh. Open watches go on.
    pub(super) fn suspect(&self) {
        self.is_suspect.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_sound(&self) -> bool {
        !self.is_suspect.load(Ordering::Relaxed) && !self.lost.is_cancelled()
    }

    pub(super) async fn probe(&self, path: &str) -> Result<(), Unanswered> {
        let request = Request::get(self.url(path)?).body(Bytes::new()).expect("the URL has been parsed");
        let reply = self.client.send(request, PROBE_LIMITS).await?;
        if reply.headers().contains_key(HANDLED) { Ok(()) } else { Err(Unanswered::NotHandled) }
    }

    pub(super) async fn send(
        self: &Arc<Self>,
        request: &ForwardedRequest<'_>,
        body: impl Into<Upload>,
    ) -> Result<Reply, Unanswered> {
        let ForwardedRequest { head, caller, peer, audit_id, is_sent } = *request;
        let mut relay = Relay::new(head, self.url(head.uri.path_and_query().map_or("/", |it| it.as_str()))?, body);
        let impersonation = head.headers.iter().filter(|(name, _)| name.as_str().starts_with("impersonate-"));
        for (name, value) in impersonation {
            relay.headers_mut().append(name, value.clone());
        }
        relay.headers_mut().insert(AUDIT_ID, audit_id.clone());
        trust::name_caller(relay.headers_mut(), caller, peer.address.ip());

        is_sent.store(true, Ordering::Relaxed);
        let outcome = self.lost.run_until_cancelled(self.client.relay(relay)).await;
        is_sent.store(false, Ordering::Relaxed);
        let mut reply = outcome.ok_or(Unanswered::Lost)??;
        reply.headers_mut().remove(HANDLED).ok_or(Unanswered::NotHandled)?;

        // A stream that loses its holder ends in an error, or the client would take a part for the whole.
        let step = async |state: Option<(Relayed, Arc<Self>)>| {
            let (mut body, link) = state?;
            match link.lost.run_until_cancelled(body.next()).await {
                Some(chunk) => Some((chunk?.map_err(Unanswered::from), Some((body, link)))),
                None => Some((Err(Unanswered::Lost), None)),
            }
        };
        let chunks = |body| stream::unfold(Some((body, self.clone())), step).map_err(Status::unavailable).boxed();
        Ok(reply.map(|body| Body::Stream(chunks(body))))
    }

    fn url(&self, path: &str) -> Result<Uri, CallError> {
        format!("https://{}{path}", self.address).parse().map_err(|error| CallError::Transport(format!("{error}")))
    }
}
