//! ComponentStatus: the health of the control plane, which `kubectl get cs` and some dashboards still ask for.

use roadstead_api::{Api, Filter, Object, Page, Result, Target};
use roadstead_control::ControllerSelection;
use roadstead_model::time::Timestamp;
use roadstead_model::{GroupResource, Status, value};
use roadstead_store::{Envelope, Key, Record, Snapshot, stored};

use super::present::Presenter;
use super::{list, query, selection};
use crate::reply::Reply;
use crate::route::Verb;
use crate::router::RequestContext;

const RESOURCE: &str = "componentstatuses";

/// The parts of the control plane that this server is itself.
#[derive(Clone, Copy)]
pub(crate) struct OwnComponents {
    pub controller_manager: bool,
    pub scheduler: bool,
}

pub(super) fn is_asked_for(target: &Target) -> bool {
    target.resource.name.is("", RESOURCE)
}

impl OwnComponents {
    pub fn of(controllers: &ControllerSelection, simulated_nodes: u16) -> Self {
        Self { controller_manager: !controllers.is_empty(), scheduler: simulated_nodes > 0 }
    }

    /// Answers a get or a list.
    pub(super) async fn answer(
        self,
        api: &Api,
        context: &mut RequestContext<'_>,
        presenter: Presenter,
    ) -> Result<Reply> {
        let (route, mut all) = (context.route, self.all(api).into_iter());
        if route.verb == Verb::Get {
            let missing = || Status::not_found(&GroupResource::new("", "componentstatus"), &route.name);
            let record = all.find(|record| record.key().name == route.name).ok_or_else(missing)?;
            return presenter.object(200, Object::Stored(record)).await;
        }
        let selection = selection(&presenter, route)?;
        let filter = Filter::new(&presenter.target, &selection.labels, &selection.fields)?;
        let mut records = all.filter(|record| filter.matches(record)).collect();
        if let Some(query) = &selection.query {
            records = query.answer(records).await?;
        }
        query::acknowledge(context, &presenter, selection.query.as_deref());
        let page = Page { revision: api.store().revision(), records, token: None, remaining: None };
        list::reply(presenter, page, context.bulk_queue()).await
    }

    fn all(self, api: &Api) -> [Record; 3] {
        let snapshot = api.store().snapshot();
        let program = |is_own: bool, lease: &str| match is_own || is_held(&snapshot, lease, api.now()) {
            true => Ok(()),
            false => Err(format!("nobody holds the Lease kube-system/{lease}")),
        };
        let components = [
            ("controller-manager", program(self.controller_manager, "kube-controller-manager")),
            ("etcd-0", api.store().health().map_err(|_| "the store is failing: see the server's log".to_owned())),
            ("scheduler", program(self.scheduler, "kube-scheduler")),
        ];
        components.map(|(name, health)| {
            let (status, message) = match &health {
                Ok(()) => ("True", "ok"),
                Err(why) => ("False", why.as_str()),
            };
            let condition = value!({"type": "Healthy", "status": status, "message": message});
            // A record's text begins with its metadata.
            let body = format!(r#"{{"metadata":{{"name":"{name}"}},"conditions":[{condition}]}}"#);
            let payload = Envelope { version: "v1", body: body.as_bytes(), ..Envelope::default() }.encode();
            Record::new(Key::new(RESOURCE, "", name), snapshot.revision(), payload)
        })
    }
}

/// Whether the program that leads by this Lease has renewed it in time.
fn is_held(snapshot: &Snapshot, name: &str, now: Timestamp) -> bool {
    let lease = snapshot.find("leases.coordination.k8s.io", "kube-system", name).map(stored::decode);
    let Some(Ok(lease)) = lease else { return false };
    let spec = &lease["spec"];
    let age = spec["renewTime"].time().map(|renewed| now.duration_since(renewed).as_secs());
    !spec["holderIdentity"].is_zero() && age.is_some_and(|age| age < spec["leaseDurationSeconds"].int())
}
