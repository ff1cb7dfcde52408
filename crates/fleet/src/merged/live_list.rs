//! Lists of a resource that cannot be watched, such as pod metrics. They come from the members themselves.

use std::time::Duration;

use futures_util::future::join_all;
use roadstead_api::query::ObjectQuery;
use roadstead_api::{Page, Result};
use roadstead_model::{Status, Value};
use roadstead_store::{Record, Revision};

use super::coverage::MemberCoverage;
use super::{CollectionRequest, FleetRequest};
use crate::Member;
use crate::mirror::entry::{self, Encoder};
use crate::mirror::{Knowledge, SyncState};
use crate::selection::MemberSelectors;
use crate::tenure::SyntheticVersions;

/// How long a member has for its list.
const TIMEOUT: Duration = Duration::from_secs(5);

impl FleetRequest {
    /// Lists from each chosen member. The result has no version and no pages, and lacks the objects of a member that
    /// does not answer.
    pub(super) async fn list_live(&self, collection: &CollectionRequest, query: Option<&ObjectQuery>) -> Result<Page> {
        let chosen = self.chosen(collection);
        let outcomes =
            join_all(chosen.iter().map(|(member, selectors)| self.list_in(member, selectors, collection))).await;
        let mut records = Vec::new();
        let mut coverage = MemberCoverage::new(self, collection);
        for ((member, _), outcome) in chosen.iter().zip(outcomes) {
            match outcome {
                Ok(found) => {
                    coverage.allowed(member, SyncState::Current, Knowledge::Complete);
                    records.extend(found);
                }
                Err(failure) => match failure.code {
                    400 => return Err(failure),
                    403 => coverage.refused(member, failure),
                    404 | 405 => coverage.allowed(member, SyncState::Lacking, Knowledge::Nothing),
                    _ => coverage.failed(member, failure, Knowledge::Nothing),
                },
            }
        }
        coverage.conclude()?;
        match query {
            Some(query) => records = query.answer(records).await?,
            None => records.sort_by(|a, b| a.key().cmp(b.key())),
        }
        Ok(Page { revision: Revision(0), records, token: None, remaining: None })
    }

    async fn list_in(
        &self,
        member: &Member,
        selectors: &MemberSelectors,
        collection: &CollectionRequest,
    ) -> Result<Vec<Record>> {
        let tenure = self.tenure()?;
        let api_resource = &collection.api_resource;
        let client = self.fleet.client(member, &self.user, &collection.attributes("list"))?;
        let source = self.fleet.source(member, api_resource).ok_or_else(Status::no_route)?;
        let encoder = Encoder::new(api_resource, Vec::new());
        let record = |object: Value| {
            // Without a version, an update that is made from a listed object would be unconditional.
            let version = match object.resource_version() {
                "" => Revision(0),
                members => {
                    let key = SyntheticVersions::key(member, api_resource, object.namespace(), object.name());
                    tenure.synthetic_versions.issue(&key, members, tenure.counter.next())
                }
            };
            let key = entry::key(member.name(), object.namespace(), object.name());
            Record::new(key, version, encoder.encode(object, member, false))
        };

        let mut pages = source.pages(&client, &collection.namespace, &selectors.query());
        let mut records = Vec::new();
        let all = async {
            while let Some(objects) = pages.next().await? {
                tenure.counter.room().await;
                records.extend(objects.into_iter().map(record));
            }
            Ok(())
        };
        self.fleet.call_within(member, TIMEOUT, all).await?;
        Ok(records)
    }
}
