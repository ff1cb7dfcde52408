//! An API that runs within another, as that of a virtual cluster does.

use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, SettingsError, Str};
use roadstead_store::Revision;

use super::Api;
use crate::catalog::Catalog;
use crate::pace::WorkClass;
use crate::webhook::OutboundPolicy;

/// The annotation by which an audit event names the virtual cluster that it is from.
pub const VIRTUAL_CLUSTER_ANNOTATION: &str = "roadstead.dev/virtual-cluster";

/// What a guest's API is told about its host, and about its own past. It may be shut down and built again at any time,
/// which its clients must not notice.
#[derive(Clone)]
pub struct Hosting {
    /// The host. If it is the handle of a leader, the guest shuts down at the end of that term.
    pub host: Api,
    /// Whether the guest does the work of a [leader](Api::when_leading). It holds no election of its own.
    pub leads: bool,
    /// `namespace/name`, for the log and the host's audit log. A guest without one is not audited.
    pub name: Str,
    /// What tells it from every other guest, those of the same name too.
    pub uid: Str,
    /// Which servers it may call.
    pub outbound: OutboundPolicy,
    /// Whether its store is known to have the objects that a start would add.
    pub is_established: bool,
    /// If a leader is known to have nothing to do: until when.
    pub rest: Option<Rest>,
}

/// A state in which a cluster's controllers have nothing to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rest {
    /// It ends with any write after this revision.
    pub revision: Revision,
    /// It also ends at this time, if any.
    pub until: Option<Timestamp>,
}

/// The compiled-in resources of a host's guests, which all guests with the same features share.
#[derive(Default)]
pub(super) struct GuestCatalogs(Mutex<Vec<(Features, Arc<Catalog>)>>);

impl GuestCatalogs {
    pub fn get_or_compile(
        &self,
        features: Features,
        compile: impl FnOnce() -> Result<Catalog, SettingsError>,
    ) -> Result<Arc<Catalog>, SettingsError> {
        let mut known = self.0.lock();
        if let Some((_, catalog)) = known.iter().find(|(known, _)| *known == features) {
            return Ok(catalog.clone());
        }
        let catalog = Arc::new(compile()?);
        known.push((features, catalog.clone()));
        Ok(catalog)
    }
}

impl Api {
    /// What this API has of its host, if it is a guest.
    pub fn hosting(&self) -> Option<&Hosting> {
        self.shared.hosting.as_ref()
    }

    /// Which servers it may call.
    pub fn outbound(&self) -> &OutboundPolicy {
        self.hosting().map_or(&OutboundPolicy::Allowed, |hosting| &hosting.outbound)
    }

    /// The class of work that has these traits. All reads of a guest are one class and all its writes another, so that it
    /// gains nothing by making up users and resources.
    pub fn work_class(&self, is_write: bool, traits: impl std::hash::Hash) -> WorkClass {
        match self.hosting() {
            Some(hosting) => WorkClass::of((hosting.uid.as_str(), is_write)),
            None => WorkClass::of(traits),
        }
    }

    /// Starts a guest's leader, once it has something to do.
    pub(crate) fn lead_as_guest(&self, hosting: &Hosting, start: impl Fn(&Api) + Send + 'static) {
        if !hosting.leads {
            return;
        }
        let leader = Self { term: hosting.host.term.clone(), ..self.clone() };
        let Some(Rest { revision, until }) = hosting.rest else { return start(&leader) };
        self.spawn(async move {
            let written = leader.store().wait_for(Revision(revision.0 + 1));
            match until.map(|until| leader.now().duration_until(until).try_into().unwrap_or_default()) {
                Some(left) => drop(tokio::time::timeout(left, written).await),
                None => written.await,
            }
            start(&leader);
        });
    }
}
