//! Lists: from the mirror, or for a resource that cannot be watched, from the members themselves.

use std::collections::HashMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use imbl::OrdSet;
use roadstead_api::{ListOptions, Page, Result, VersionMatch};
use roadstead_model::{Status, Str};
use roadstead_store::{Key, Record, Revision, Snapshot};

use super::reading::Reading;
use super::{Collection, Kind, Visit};
use crate::Member;
use crate::mirror::entry::{self, Encoder, Mirrored, RESOURCE};
use crate::mirror::order::{Ranked, Sort};
use crate::selection::Local;

/// A selection up to this size is sorted by itself, not through an order over the whole mirror.
const FEW: usize = 200;
/// How long a member has for a list that is not mirrored.
const LIVE_PATIENCE: Duration = Duration::from_secs(5);

impl Visit {
    /// Lists a collection. The selectors in `options` are not used.
    pub async fn list(&self, kind: &Kind, collection: Collection, options: &ListOptions, sort: &Sort) -> Result<Page> {
        options.check_for_list()?;
        if !kind.is_mirrored() {
            return self.list_live(&collection, sort).await;
        }
        let token = options.token.as_deref().map(read_token).transpose()?;
        let (reading, members) = self.read(kind, collection).await?;
        let locals: HashMap<Str, Local> =
            members.into_iter().filter_map(|(it, local)| Some((it.name.clone(), local?))).collect();
        let is_selected =
            |record: &Record| locals.get(record.place().1).is_some_and(|local| reading.selects(local, record));
        let snapshot = snapshot(&reading, options, token.as_ref().map(|(revision, _)| *revision))?;
        // Version 0 asks Kubernetes for its cache, which returns everything at once; informers count on one round trip.
        let limit =
            options.limit.filter(|_| token.is_some() || options.revision != Some(Revision(0))).unwrap_or(usize::MAX);
        let (after, wanted) = (token.map(|(_, key)| key), limit.saturating_add(1));

        let selected = || snapshot.scan(&reading.scope, None).filter(&is_selected);
        let mut records: Vec<_> = if sort.is_natural() {
            snapshot.scan(&reading.scope, after.as_ref()).filter(&is_selected).take(wanted).collect()
        } else if sort.needs_bodies() && reading.mirror.has_thin() {
            let all = self.with_bodies(&reading, selected().collect()).await?;
            let last =
                after.map(|key| all.iter().find(|it| *it.key() == key).cloned().ok_or_else(too_old)).transpose()?;
            page(&sort.arrange(all.into_iter()).await?, sort, last, wanted, |_| true)
        } else {
            let last = after.map(|key| snapshot.get(&key).ok_or_else(invalid_token)).transpose()?;
            let few: Vec<_> = selected().take(FEW + 1).collect();
            let order = match few.len() {
                ..=FEW => few.into_iter().map(|record| sort.rank(record)).collect(),
                _ => reading.mirror.ordered(sort, &snapshot).await?,
            };
            page(&order, sort, last, wanted, is_selected)
        };

        let has_more = records.len() > limit;
        records.truncate(limit);
        let token = records.last().filter(|_| has_more).map(|last| write_token(snapshot.revision(), last.key()));
        if !reading.collection.is_metadata_only {
            records = self.with_bodies(&reading, records).await?;
        }
        Ok(Page { revision: snapshot.revision(), records, token, remaining: None })
    }

    async fn with_bodies(&self, reading: &Reading, records: Vec<Record>) -> Result<Vec<Record>> {
        let (records, failures) = reading.complete(records).await?;
        for (member, failure) in &failures {
            self.note_unreachable(member, failure);
            self.warn(format!("only the metadata of the objects of cluster {:?} is shown", member.name()));
        }
        let failures: Vec<_> = failures.into_iter().map(|(_, failure)| failure).collect();
        self.judge(&reading.collection, 0, Vec::new(), &failures)?;
        Ok(records.into_iter().flatten().collect())
    }

    /// Such a list has no version and no pages, and lacks the objects of a member that does not answer.
    async fn list_live(&self, collection: &Collection, sort: &Sort) -> Result<Page> {
        let (chosen, encoder) = (self.chosen(collection), Encoder::new(&collection.offered));
        let fetch = async |member: &Member, local: &Local| {
            let client = self.fleet.client(member, &self.user, &collection.attributes("list"))?;
            let Some(source) = self.fleet.source(member, &collection.offered) else { return Err(Status::no_route()) };
            let (mut pages, mut records) = (source.pages(&client, &collection.namespace, &local.query()), Vec::new());
            let all = async {
                while let Some(objects) = pages.next().await? {
                    records.extend(objects.into_iter().map(|object| {
                        let key = entry::key(member.name(), object.namespace(), object.name());
                        Record::new(key, Revision(0), encoder.encode(object, member, false))
                    }));
                }
                Ok(())
            };
            self.fleet.call_within(member, LIVE_PATIENCE, all).await.map(|()| records)
        };
        let (mut records, mut refusals, mut lacking, mut failures) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let outcomes = join_all(chosen.iter().map(|(member, local)| fetch(member, local))).await;
        for ((member, _), outcome) in chosen.iter().zip(outcomes) {
            match outcome {
                Ok(found) => {
                    self.note_consulted(member);
                    records.extend(found);
                }
                Err(failure) if failure.code == 400 => return Err(failure),
                Err(failure) if failure.code == 403 => {
                    self.note_refused(member);
                    refusals.push(failure);
                }
                Err(failure) if matches!(failure.code, 404 | 405) => lacking.push(format!("{:?}", member.name())),
                Err(failure) => {
                    self.note_unreachable(member, &failure);
                    failures.push(failure);
                }
            }
        }
        self.judge(collection, chosen.len(), refusals, &failures)?;
        self.warn_of_lack(&collection.offered, lacking);
        let records = page(&sort.arrange(records.into_iter()).await?, sort, None, usize::MAX, |_| true);
        Ok(Page { revision: Revision(0), records, token: None, remaining: None })
    }
}

/// The selected records that follow `last`.
fn page(
    order: &OrdSet<Ranked>,
    sort: &Sort,
    last: Option<Record>,
    most: usize,
    is_selected: impl Fn(&Record) -> bool,
) -> Vec<Record> {
    let from = last.map_or(Unbounded, |last| Excluded(sort.rank(last)));
    let take = |ranked: &mut dyn Iterator<Item = &Ranked>| {
        ranked.map(|it| &it.record).filter(|record| is_selected(record)).take(most).cloned().collect()
    };
    if sort.is_descending {
        take(&mut order.range((Unbounded, from)).rev())
    } else {
        take(&mut order.range((from, Unbounded)))
    }
}

fn snapshot(reading: &Reading, options: &ListOptions, continued: Option<Revision>) -> Result<Snapshot> {
    let (mirror, asked) = (&reading.mirror, options.revision.filter(|revision| revision.0 > 0));
    // Without `resourceVersionMatch`, a limit makes the version exact.
    let is_exact = options.version_match.map_or(options.limit.is_some(), |how| how == VersionMatch::Exact);
    continued.or(asked).map_or(Ok(()), |revision| mirror.check_issued(revision))?;
    match continued.or(asked.filter(|_| is_exact)) {
        Some(revision) => mirror.store.snapshot_of(RESOURCE, revision).map_err(|_| too_old()),
        None => Ok(mirror.store.snapshot()),
    }
}

pub(super) fn too_old() -> Status {
    Status::expired("too old resource version: the hub's history no longer reaches it; list again")
}

fn invalid_token() -> Status {
    Status::bad_request("the continue token is not valid")
}

fn write_token(revision: Revision, last: &Key) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{revision}/{}/{}", last.namespace, last.name))
}

fn read_token(token: &str) -> Result<(Revision, Key)> {
    let read = || {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
        let (revision, key) = text.split_once('/')?;
        let (namespace, name) = key.split_once('/')?;
        Some((revision.parse().ok()?, Key::new(RESOURCE, namespace, name)))
    };
    read().ok_or_else(invalid_token)
}
