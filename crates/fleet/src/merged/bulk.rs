//! Delete-collection across clusters.

use futures_util::future::join_all;
use http::Method;
use roadstead_api::Result;
use roadstead_model::{Status, Value, value};

use super::coverage::require_all;
use super::{CollectionRequest, FleetKind, FleetRequest, MemberRequest};
use crate::Member;
use crate::mirror::entry;
use crate::selection::MemberSelectors;

impl FleetRequest {
    /// Deletes in every chosen member, unless one is known to be unreachable. The `Status`, of success or not, has a
    /// cause for each member.
    pub async fn delete_collection(
        &self,
        kind: &FleetKind,
        mut collection: CollectionRequest,
        query: &str,
        options: &Value,
    ) -> Result<Value> {
        collection.require_choice()?;
        if options.has("preconditions.resourceVersion") || options.has("preconditions.uid") {
            return Err(Status::bad_request("a precondition cannot hold in several clusters"));
        }
        let chosen = self.chosen(&collection);
        let mut outages = Vec::new();
        for (member, _) in &chosen {
            if let Err(outage) = member.client() {
                self.note_unreachable(member, &outage);
                outages.push(outage);
            }
        }
        require_all(&outages)?;
        chosen.iter().try_for_each(|(member, _)| self.fleet.check_version(member, &kind.api_resource))?;
        let count = self.notes.lock().refused.len();
        if count > 0 {
            self.warn(format!(
                "{count} of the chosen clusters are left out, for want of deletecollection on clusters/proxy"
            ));
        }

        let deletions = chosen
            .iter()
            .map(|(member, selectors)| self.delete_in(member, selectors, kind, &collection, query, options));
        let mut causes = Vec::new();
        let mut first_failure = None;
        for ((member, _), outcome) in chosen.iter().zip(join_all(deletions).await) {
            let (reason, message) = match self.noting(member, outcome) {
                Ok(done) => ("Success".to_owned(), format!("cluster {:?}: {done}", member.name())),
                Err(failure) => {
                    let reason = if failure.reason.is_empty() { "Failure".into() } else { failure.reason.clone() };
                    let message = failure.message.clone();
                    first_failure.get_or_insert(failure);
                    (reason, message)
                }
            };
            causes.push(value!({"reason": reason, "field": member.name(), "message": message}));
        }
        let message = causes.iter().map(|cause| cause["message"].str()).collect::<Vec<_>>().join("; ");
        let details =
            value!({"group": &kind.api_resource.version.group, "kind": &kind.api_resource.plural, "causes": causes});
        match first_failure {
            Some(mut failure) => {
                failure.message = message;
                failure.details = details;
                Err(failure)
            }
            None => Ok(value!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 200,
                "message": message, "details": details,
            })),
        }
    }

    async fn delete_in(
        &self,
        member: &Member,
        selectors: &MemberSelectors,
        kind: &FleetKind,
        collection: &CollectionRequest,
        query: &str,
        options: &Value,
    ) -> Result<String> {
        let client = self.fleet.client(member, &self.user, &collection.attributes("deletecollection"))?;
        let plural = &kind.api_resource.plural;
        let version = &kind.api_resource.version;
        let Some(source) = self.fleet.source(member, &kind.api_resource) else {
            self.warn_of_lack(&kind.api_resource, vec![format!("{:?}", member.name())]);
            return Ok(format!("it does not serve {plural} in {version}"));
        };
        let query = selectors.query() + query;
        let sent = MemberRequest {
            method: Method::DELETE,
            query: &query,
            content_type: "application/json",
            body: options.clone(),
        };
        let (_, deleted) =
            self.send(member, &client, &source.api_resource.path(&collection.namespace, ""), &sent).await?;
        let objects = deleted["items"].items();
        if options.has("dryRun") {
            return Ok(format!("would delete {} {plural}", objects.len()));
        }
        if let Some(mirror) = self.tenure()?.mirrors.find(&kind.api_resource) {
            let shown = async {
                for object in objects {
                    let key = entry::key(member.name(), object.namespace(), object.name());
                    let mut snapshot = mirror.store.snapshot();
                    while snapshot.get(&key).is_some_and(|it| it.uid() == object.uid() && !it.is_deleting()) {
                        mirror.store.wait_for(roadstead_store::Revision(snapshot.revision().0 + 1)).await;
                        snapshot = mirror.store.snapshot();
                    }
                }
            };
            mirror.wait_briefly(&self.fleet, member.name(), shown).await;
        }
        Ok(format!("deleted {} {plural}", objects.len()))
    }
}
