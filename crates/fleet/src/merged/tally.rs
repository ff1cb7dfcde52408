//! Whether what the chosen members have to show makes an answer, and with which warnings.

use roadstead_api::Result;
use roadstead_model::Status;

use super::{Collection, MAX_NAMED, Need, Visit, listing};
use crate::mirror::{Knowledge, State};
use crate::{Member, Offered};

const LEAVE_OUT: &str = "for the others, leave it out with the label selector roadstead.dev/cluster!=NAME";

pub(super) struct Tally<'a> {
    visit: &'a Visit,
    collection: &'a Collection,
    /// Whether any member's objects are shown, be they none.
    has_objects: bool,
    refusals: Vec<Status>,
    /// The names of those that do not serve the resource.
    lacking: Vec<String>,
    /// Of those that have it only in another version.
    skewed: Vec<Status>,
    /// Each with the least need that it fails.
    failures: Vec<(Need, Status)>,
}

impl<'a> Tally<'a> {
    pub fn new(visit: &'a Visit, collection: &'a Collection) -> Self {
        let (refusals, lacking, skewed, failures) = Default::default();
        Self { visit, collection, has_objects: false, refusals, lacking, skewed, failures }
    }

    /// Counts a member that lets the caller read.
    pub fn allowed(&mut self, member: &Member, state: State, knowledge: Knowledge) {
        self.visit.note_consulted(member);
        let now = self.visit.fleet.member(member.name());
        let failure = match state {
            State::Current => return self.has_objects = true,
            State::Lacking => {
                self.lacking.push(format!("{:?}", member.name()));
                let skew = self.visit.fleet.check_version(now.as_deref().unwrap_or(member), &self.collection.offered);
                return self.skewed.extend(skew.err());
            }
            State::Failing { since, why } => member.unreachable(since, &why),
            State::Loading { .. } => {
                member.unreachable(member.link.last_contact(), "its objects are still being loaded")
            }
            State::Unreachable => {
                let outage = now.and_then(|now| now.client().err());
                outage.unwrap_or_else(|| member.unreachable(member.link.last_contact(), "it has just come or gone"))
            }
        };
        self.failed(member, failure, knowledge);
    }

    pub fn refused(&mut self, member: &Member, refusal: Status) {
        self.visit.note_refused(member);
        self.refusals.push(refusal);
    }

    /// Counts a member that is not up to date. `knowledge` is what can still be shown of it.
    pub fn failed(&mut self, member: &Member, mut failure: Status, knowledge: Knowledge) {
        let unmet = match knowledge {
            Knowledge::Nothing if self.collection.offered.is_mirrored() && self.visit.fleet.has_forgotten(member) => {
                Need::SeenBefore
            }
            Knowledge::Complete | Knowledge::Nothing => Need::Current,
            Knowledge::Lost => Need::SeenBefore,
        };
        if knowledge == Knowledge::Complete {
            self.has_objects = true;
        } else {
            failure.message += "; its objects are missing";
        }
        self.visit.note_unreachable(member, &failure);
        self.failures.push((unmet, failure));
    }

    /// Fails if the request's need is not met, or if there is nothing to show but an empty list that would be untrue.
    pub fn conclude(mut self) -> Result<()> {
        let need = self.collection.need;
        let unmet = self.failures.iter().filter(|(unmet, _)| *unmet <= need || !self.has_objects);
        let unmet: Vec<_> = unmet.map(|(_, failure)| failure.clone()).collect();
        match need {
            Need::Current => require_all(&unmet)?,
            _ if unmet.is_empty() => {}
            _ => {
                let advice = if self.has_objects { format!("; {LEAVE_OUT}") } else { String::new() };
                return Err(Status::unavailable(format_args!("{}{advice}", messages(&unmet))));
            }
        }
        if let Some(skew) = self.skewed.pop_if(|_| need == Need::Current || !self.has_objects) {
            return Err(skew);
        }

        let is_refused = !self.has_objects && self.lacking.is_empty();
        if need == Need::Current && !is_refused && !self.refusals.is_empty() {
            let why = format!("every chosen cluster is needed, but {}; {LEAVE_OUT}", messages(&self.refusals));
            return Err(Status::new(403, "Forbidden", why));
        }
        let last = self.refusals.pop_if(|_| is_refused);
        self.refusals.iter().for_each(|refusal| self.visit.warn(refusal.to_string()));
        self.visit.warn_of_lack(&self.collection.offered, self.lacking);
        self.skewed.iter().take(MAX_NAMED).for_each(|skew| self.visit.warn(skew.to_string()));
        last.map_or(Ok(()), Err)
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

impl Visit {
    pub(super) fn warn_of_lack(&self, offered: &Offered, clusters: Vec<String>) {
        let Offered { plural, version, .. } = offered;
        match clusters.len() {
            0 => {}
            1 => self.warn(format!("cluster {} does not serve {plural} in {version}", clusters[0])),
            _ => self.warn(format!("clusters {} do not serve {plural} in {version}", listing(clusters.into_iter()))),
        }
    }
}
