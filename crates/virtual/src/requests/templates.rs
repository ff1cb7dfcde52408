//! What empty clusters start from. They are forks of a cluster that nobody has used, so its objects are made once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_api::webhook::OutboundPolicy;
use roadstead_api::{Api, Hosting, Result};
use roadstead_control::{Outlook, outlook};
use roadstead_model::{SettingsError, Status};
use roadstead_store::guest::{Guest, Image};
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use crate::kind::Setup;
use crate::lifecycle::RunningApi;
use crate::{ApiOrder, ClusterKeys, VirtualClusters};

/// How many templates are kept. There is one for each setup that was asked for lately.
const MAX_TEMPLATES: usize = 16;

/// How long a template's controllers have to make its objects. Each cluster does what they leave.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Templates {
    /// The most recently used comes first.
    all: Mutex<VecDeque<(Setup, LazyTemplate)>>,
}

/// A template that the first create which needs it makes.
type LazyTemplate = Arc<OnceCell<Arc<Template>>>;

pub(super) struct Template {
    pub guest: Arc<Guest>,
    pub image: Arc<Image>,
    /// Whether its controllers had nothing left to do.
    pub is_idle: bool,
}

impl VirtualClusters {
    pub(super) async fn template(&self, setup: &Setup) -> Result<Arc<Template>> {
        let cell = {
            let mut all = self.0.templates.all.lock();
            let known = all.iter().position(|(known, _)| known == setup).and_then(|position| all.remove(position));
            let entry = known.unwrap_or_else(|| (setup.clone(), Arc::default()));
            all.truncate(MAX_TEMPLATES - 1);
            all.push_front(entry.clone());
            entry.1
        };
        cell.get_or_try_init(|| self.make_template(setup)).await.cloned()
    }

    async fn make_template(&self, setup: &Setup) -> Result<Arc<Template>> {
        let guest = self.scratch_guest(Image::empty())?;
        let api = RunningApi(self.scratch_api(&guest, setup, &ClusterKeys::generate()?).map_err(Status::internal)?);
        api.0.start().await?;
        let is_idle = timeout(PATIENCE, until_idle(&api.0)).await.is_ok();
        drop(api);
        guest.discard();
        Ok(Arc::new(Template { image: guest.capture(), guest: Arc::new(guest), is_idle }))
    }

    /// Whether a cluster with these contents could start with this setup. A lower release may lack what they use.
    pub(super) async fn try_release(
        &self,
        contents: Arc<Image>,
        setup: &Setup,
        keys: &ClusterKeys,
    ) -> Result<Result<(), SettingsError>> {
        let (clusters, setup, keys) = (self.clone(), setup.clone(), keys.clone());
        let attempt = move || Ok(clusters.scratch_api(&clusters.scratch_guest(contents)?, &setup, &keys).map(drop));
        tokio::task::spawn_blocking(attempt).await.map_err(Status::internal)?
    }

    fn scratch_guest(&self, contents: Arc<Image>) -> Result<Guest> {
        self.0.guests.in_memory("", contents, None).map_err(Status::insufficient_storage)
    }

    /// An API that no client reaches.
    fn scratch_api(&self, guest: &Guest, setup: &Setup, keys: &ClusterKeys) -> Result<Api, SettingsError> {
        let hosting = Hosting {
            host: self.host().clone(),
            leads: true,
            name: "".into(),
            uid: "".into(),
            outbound: OutboundPolicy::Conditional(Arc::new(|| false)),
            is_established: false,
            rest: None,
        };
        self.0.assembler.assemble(ApiOrder { store: guest.store().clone(), hosting, setup, keys })
    }
}

/// Waits until a cluster's controllers have nothing to do.
async fn until_idle(api: &Api) {
    loop {
        let revision = api.store().revision();
        sleep(Duration::from_millis(2)).await;
        if outlook(api).await == Outlook::Idle(None) && api.store().revision() == revision {
            return;
        }
    }
}
