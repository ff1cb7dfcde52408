//! Queries over a mirror, which may have only the metadata of the objects that they read.

use std::sync::Arc;

use roadstead_api::query::ObjectQuery;
use roadstead_api::{Result, WatchEvent};
use roadstead_model::Status;
use roadstead_model::json::Mask;
use roadstead_store::{Event, Record};

use super::bodies::only_metadata;
use super::reader::MirrorReader;
use super::{Completeness, FleetRequest};
use crate::Member;
use crate::mirror::entry::Mirrored;
use crate::names::LAST_APPLIED;

/// Whether thin records lack some of these fields.
pub(super) fn needs_bodies(mask: Option<&Mask>) -> bool {
    mask.is_some_and(|mask| {
        !mask.stays_within(&["apiVersion", "kind", "metadata"])
            || mask.touches(&["metadata", "annotations", LAST_APPLIED])
    })
}

impl FleetRequest {
    /// The records with their bodies, for a filter to read. Without those it cannot be decided, and to leave an object
    /// out would read as its deletion. So only a list that is printed goes on without a member that fails.
    pub(super) async fn with_bodies_to_filter(
        &self,
        reader: &MirrorReader,
        records: Vec<Record>,
    ) -> Result<Vec<Record>> {
        if !records.iter().any(Mirrored::is_thin) {
            return Ok(records);
        }
        let (completed, failures) = reader.complete(records.clone()).await?;
        for (member, failure) in &failures {
            self.note_unreachable(member, failure);
            if reader.collection.completeness != Completeness::Nothing {
                return Err(only_metadata(failure));
            }
            let name = member.name();
            self.warn(format!("objects of cluster {name:?} are left out: the filter needs more than their metadata"));
        }
        Ok(whole_ones(&records, completed, &failures))
    }
}

fn whole_ones(records: &[Record], completed: Vec<Option<Record>>, failures: &[(Arc<Member>, Status)]) -> Vec<Record> {
    let has_failed = |it: &Record| it.is_thin() && failures.iter().any(|(member, _)| member.name() == it.place().1);
    records.iter().zip(completed).filter(|(record, _)| !has_failed(record)).filter_map(|(_, whole)| whole).collect()
}

impl MirrorReader {
    /// The records that match a watch's query, with the bodies that were fetched to tell.
    pub async fn matching(&self, query: &ObjectQuery, mut records: Vec<Record>) -> Result<Vec<Record>> {
        if needs_bodies(query.chooses_by()) {
            let (completed, failures) = self.complete(records).await?;
            if let Some((_, failure)) = failures.first() {
                return Err(only_metadata(failure));
            }
            records = completed.into_iter().flatten().collect();
        }
        query.select(records).await
    }

    /// The event for a change as a query sees it, among the records that `is_shown`.
    pub async fn event_for(
        &self,
        query: &ObjectQuery,
        change: Arc<Event>,
        is_shown: &(dyn Fn(&Record) -> bool + Sync),
    ) -> Result<Option<WatchEvent>> {
        let mut chosen = Vec::new();
        if let Some(previous) = change.previous.as_ref().filter(|record| is_shown(record))
            && self.may_have_matched(query, previous).await?
        {
            chosen.push(previous.clone());
        }
        if let Some(current) = change.current.as_ref().filter(|record| is_shown(record))
            && !self.matching(query, vec![current.clone()]).await?.is_empty()
        {
            chosen.push(current.clone());
        }
        Ok(WatchEvent::of_change(change, |record| chosen.contains(record)))
    }

    /// An earlier state that its member no longer gives counts as a match. The client is then told of the deletion of an
    /// object that it may not have, which does no harm, and never keeps one that has left.
    async fn may_have_matched(&self, query: &ObjectQuery, previous: &Record) -> Result<bool> {
        let mut state = previous.clone();
        if previous.is_thin() && needs_bodies(query.chooses_by()) {
            let (mut completed, failures) = self.complete(vec![state]).await?;
            match completed.pop().flatten() {
                Some(whole) if failures.is_empty() && whole.member_version() == previous.member_version() => {
                    state = whole;
                }
                _ => return Ok(true),
            }
        }
        Ok(!query.select(vec![state]).await?.is_empty())
    }
}
