//! Lists of a resource that cannot be watched, such as pod metrics. They come from the members themselves.

use std::time::Duration;

use futures_util::future::join_all;
use roadstead_api::{Page, Result};
use roadstead_model::{Status, Value};
use roadstead_store::{Record, Revision};

use super::list::page;
use super::tally::Tally;
use super::{Collection, Visit};
use crate::Member;
use crate::mirror::entry::{self, Encoder};
use crate::mirror::order::Sort;
use crate::mirror::{Knowledge, State};
use crate::selection::Local;
use crate::tenure::StandIns;

/// How long a member has for its list.
const PATIENCE: Duration = Duration::from_secs(5);

impl Visit {
    /// Such a list has no version and no pages, and lacks the objects of a member that does not answer.
    pub(super) async fn list_live(&self, collection: &Collection, sort: &Sort) -> Result<Page> {
        let chosen = self.chosen(collection);
        let outcomes = join_all(chosen.iter().map(|(member, local)| self.list_in(member, local, collection))).await;
        let (mut records, mut tally) = (Vec::new(), Tally::new(self, collection));
        for ((member, _), outcome) in chosen.iter().zip(outcomes) {
            match outcome {
                Ok(found) => {
                    tally.allowed(member, State::Current, Knowledge::Complete);
                    records.extend(found);
                }
                Err(failure) => match failure.code {
                    400 => return Err(failure),
                    403 => tally.refused(member, failure),
                    404 | 405 => tally.allowed(member, State::Lacking, Knowledge::Nothing),
                    _ => tally.failed(member, failure, Knowledge::Nothing),
                },
            }
        }
        tally.conclude()?;
        let records = page(&sort.arrange(records.into_iter()).await?, sort, None, usize::MAX, |_| true);
        Ok(Page { revision: Revision(0), records, token: None, remaining: None })
    }

    async fn list_in(&self, member: &Member, local: &Local, collection: &Collection) -> Result<Vec<Record>> {
        let (tenure, offered) = (self.tenure()?, &collection.offered);
        let client = self.fleet.client(member, &self.user, &collection.attributes("list"))?;
        let source = self.fleet.source(member, offered).ok_or_else(Status::no_route)?;
        let encoder = Encoder::new(offered, Vec::new());
        let record = |object: Value| {
            // Without a version, an update that is made from a listed object would be unconditional.
            let version = match object.resource_version() {
                "" => Revision(0),
                members => {
                    let key = StandIns::key(member, offered, object.namespace(), object.name());
                    tenure.stand_ins.issue(&key, members, tenure.counter.next())
                }
            };
            let key = entry::key(member.name(), object.namespace(), object.name());
            Record::new(key, version, encoder.encode(object, member, false))
        };

        let (mut pages, mut records) = (source.pages(&client, &collection.namespace, &local.query()), Vec::new());
        let all = async {
            while let Some(objects) = pages.next().await? {
                tenure.counter.room().await;
                records.extend(objects.into_iter().map(record));
            }
            Ok(())
        };
        self.fleet.call_within(member, PATIENCE, all).await?;
        Ok(records)
    }
}
