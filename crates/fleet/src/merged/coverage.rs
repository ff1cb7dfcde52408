//! Decides whether enough of the chosen members can be shown to answer a list or a watch, and with which warnings.

use roadstead_api::Result;
use roadstead_model::Status;

use super::{CollectionRequest, Completeness, FleetRequest, MAX_NAMED, listing};
use crate::mirror::{Knowledge, SyncState};
use crate::{ApiResource, Member};

const LEAVE_OUT: &str = "for the others, leave it out with the label selector roadstead.dev/cluster!=NAME";

/// Collects what can be shown of each chosen member.
pub(super) struct MemberCoverage<'a> {
    request: &'a FleetRequest,
    collection: &'a CollectionRequest,
    /// Whether any member is shown, even one that has no objects.
    has_objects: bool,
    refusals: Vec<Status>,
    /// The names of the members that do not serve the resource.
    lacking: Vec<String>,
    /// The errors of the members that serve the resource only in another version.
    skewed: Vec<Status>,
    /// The errors of the members that are not up to date, each with the lowest completeness that it fails.
    failures: Vec<(Completeness, Status)>,
}

impl<'a> MemberCoverage<'a> {
    pub fn new(request: &'a FleetRequest, collection: &'a CollectionRequest) -> Self {
        Self {
            request,
            collection,
            has_objects: false,
            refusals: Vec::new(),
            lacking: Vec::new(),
            skewed: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// Counts a member that lets the caller read.
    pub fn allowed(&mut self, member: &Member, state: SyncState, knowledge: Knowledge) {
        self.request.note_consulted(member);
        let now = self.request.fleet.member(member.name());
        let failure = match state {
            SyncState::Current => {
                self.has_objects = true;
                return;
            }
            SyncState::Lacking => {
                self.lacking.push(format!("{:?}", member.name()));
                let skew =
                    self.request.fleet.check_version(now.as_deref().unwrap_or(member), &self.collection.api_resource);
                self.skewed.extend(skew.err());
                return;
            }
            SyncState::Failing { since, why } => member.unreachable(since, &why),
            SyncState::Loading { .. } => {
                member.unreachable(member.link.last_contact(), "its objects are still being loaded")
            }
            SyncState::Unreachable => {
                let outage = now.and_then(|now| now.client().err());
                outage.unwrap_or_else(|| member.unreachable(member.link.last_contact(), "it has just come or gone"))
            }
        };
        self.failed(member, failure, knowledge);
    }

    pub fn refused(&mut self, member: &Member, refusal: Status) {
        self.request.note_refused(member);
        self.refusals.push(refusal);
    }

    /// Counts a member that is not up to date. `knowledge` is what can still be shown of it.
    pub fn failed(&mut self, member: &Member, mut failure: Status, knowledge: Knowledge) {
        let unmet = match knowledge {
            Knowledge::Nothing
                if self.collection.api_resource.is_mirrored() && self.request.fleet.has_forgotten(member) =>
            {
                Completeness::SeenBefore
            }
            Knowledge::Complete | Knowledge::Nothing => Completeness::Current,
            Knowledge::Lost => Completeness::SeenBefore,
        };
        if knowledge == Knowledge::Complete {
            self.has_objects = true;
        } else {
            failure.message += "; its objects are missing";
        }
        self.request.note_unreachable(member, &failure);
        self.failures.push((unmet, failure));
    }

    /// Fails if the answer is less complete than the request requires, or if it would be an empty list that is untrue.
    pub fn conclude(mut self) -> Result<()> {
        let completeness = self.collection.completeness;
        let unmet = self.failures.iter().filter(|(unmet, _)| *unmet <= completeness || !self.has_objects);
        let unmet: Vec<_> = unmet.map(|(_, failure)| failure.clone()).collect();
        match completeness {
            Completeness::Current => require_all(&unmet)?,
            _ if unmet.is_empty() => {}
            _ => {
                let advice = if self.has_objects { format!("; {LEAVE_OUT}") } else { String::new() };
                return Err(Status::unavailable(format_args!("{}{advice}", messages(&unmet))));
            }
        }
        if let Some(skew) = self.skewed.pop_if(|_| completeness == Completeness::Current || !self.has_objects) {
            return Err(skew);
        }

        let is_refused = !self.has_objects && self.lacking.is_empty();
        if completeness == Completeness::Current && !is_refused && !self.refusals.is_empty() {
            let why = format!("every chosen cluster is needed, but {}; {LEAVE_OUT}", messages(&self.refusals));
            return Err(Status::new(403, "Forbidden", why));
        }
        let last = self.refusals.pop_if(|_| is_refused);
        self.refusals.iter().for_each(|refusal| self.request.warn(refusal.to_string()));
        self.request.warn_of_lack(&self.collection.api_resource, self.lacking);
        for skew in self.skewed.iter().take(MAX_NAMED) {
            self.request.warn(skew.to_string());
        }
        match last {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }
}

/// The 503 of a request that needs every member as it is now, unless none has failed.
pub(super) fn require_all(failures: &[Status]) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    Err(Status::unavailable(format_args!("every chosen cluster is needed, but {}", messages(failures))))
}

fn messages(failures: &[Status]) -> String {
    failures.iter().take(MAX_NAMED).map(|it| it.message.as_str()).collect::<Vec<_>>().join("; ")
}

impl FleetRequest {
    pub(super) fn warn_of_lack(&self, api_resource: &ApiResource, clusters: Vec<String>) {
        let ApiResource { plural, version, .. } = api_resource;
        match clusters.len() {
            0 => {}
            1 => self.warn(format!("cluster {} does not serve {plural} in {version}", clusters[0])),
            _ => self.warn(format!("clusters {} do not serve {plural} in {version}", listing(clusters.into_iter()))),
        }
    }
}
