//! `/fleet`: all members as one cluster.

mod bodies;
mod bulk;
mod collection;
mod confirm;
mod documents;
mod fields;
mod kind;
mod list;
mod live_list;
mod object;
mod reading;
mod reviews;
mod tally;
mod unknown_fields;
mod watch;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use http::HeaderMap;
use parking_lot::Mutex;
use roadstead_api::{Call, Result};
use roadstead_model::{Status, Str, User};

pub use self::collection::{Bodies, Collection, Need};
pub use self::kind::Kind;
pub use self::object::{Addressed, Sent};
pub use self::reviews::is_own_review;
pub use self::watch::Watcher;
use crate::access::passage;
use crate::tenure::Tenure;
use crate::{Fleet, Member, Members};

/// How many clusters a message names.
const MAX_NAMED: usize = 20;

/// One request to `/fleet`, which the hub has allowed for at least one member.
pub struct Visit {
    fleet: Fleet,
    /// `None` until [`open_mirrors`](Self::open_mirrors).
    tenure: Option<Arc<Tenure>>,
    user: Arc<User>,
    verb: Str,
    members: Members,
    /// Those that the hub lets the user reach with this verb, in the order of their names.
    permitted: Vec<Arc<Member>>,
    /// Whether the request came by `/clusters/{name}`, where names are the member's own.
    is_direct: bool,
    /// What goes along with each call: who the client is, and the request's id in the audit log.
    headers: HeaderMap,
    notes: Mutex<Notes>,
}

/// What the reply and the audit log will say of the members.
#[derive(Default)]
struct Notes {
    consulted: BTreeSet<Str>,
    refused: BTreeSet<Str>,
    unreachable: BTreeSet<Str>,
    warnings: Vec<String>,
}

impl Fleet {
    /// Begins a request with this verb: 403 unless the user has it on `clusters/proxy` for some member.
    pub async fn visit(&self, call: &Call, verb: &str, headers: HeaderMap) -> Result<Visit> {
        let members = self.tried_members().await;
        let permitted = self.permitted(&members, &call.user, verb);
        self.api().authorize_call(call, &passage(verb, permitted.first().map_or("", |member| member.name())))?;
        let (fleet, user, notes) = (self.clone(), call.user.clone(), Mutex::default());
        Ok(Visit { fleet, tenure: None, user, verb: verb.into(), members, permitted, is_direct: false, headers, notes })
    }

    fn permitted(&self, members: &Members, user: &User, verb: &str) -> Vec<Arc<Member>> {
        members.values().filter(|member| self.api().allows(user, &passage(verb, member.name()))).cloned().collect()
    }
}

impl Visit {
    /// The hub's own API.
    pub fn api(&self) -> &roadstead_api::Api {
        self.fleet.api()
    }

    /// Prepares for anything but a stream to one member. Of several replicas, only the [holder](Fleet::holder) can.
    pub async fn open_mirrors(&mut self) -> Result<()> {
        self.tenure = Some(self.fleet.tenure().await?);
        // A tenure begins by recalling what the members serve.
        if !Arc::ptr_eq(&self.members, &self.fleet.members()) {
            self.members = self.fleet.members();
            self.permitted = self.fleet.permitted(&self.members, &self.user, &self.verb);
        }
        Ok(())
    }

    fn tenure(&self) -> Result<&Arc<Tenure>> {
        self.tenure.as_ref().ok_or_else(|| Status::internal("the mirrors have not been opened"))
    }

    fn is_permitted(&self, member: &Member) -> bool {
        self.permitted.binary_search_by(|permitted| permitted.name.cmp(&member.name)).is_ok()
    }

    /// Gives the call its warnings and audit annotations. Returns the unreachable members, separated by commas.
    pub fn conclude(&self, call: &Call) -> String {
        let Notes { mut consulted, refused, unreachable, warnings } = std::mem::take(&mut *self.notes.lock());
        consulted.retain(|name| !refused.contains(name) && !unreachable.contains(name));
        let joined = |names: &BTreeSet<Str>| names.iter().map(Str::as_str).collect::<Vec<_>>().join(",");
        for (part, names) in [("consulted", &consulted), ("refused", &refused), ("unreachable", &unreachable)] {
            if !names.is_empty() {
                call.annotate(format!("fleet.roadstead.dev/{part}"), joined(names));
            }
        }
        // First, as a reply has room for only so many warnings.
        if unreachable.len() > MAX_NAMED {
            call.warn(format!("{} clusters are unreachable: {}", unreachable.len(), joined(&unreachable)));
        }
        warnings.into_iter().for_each(|warning| call.warn(warning));
        joined(&unreachable)
    }

    fn warn(&self, warning: impl Into<String>) {
        self.notes.lock().warnings.push(warning.into());
    }

    fn note_consulted(&self, member: &Member) {
        self.notes.lock().consulted.insert(member.name.clone());
    }

    fn note_refused(&self, member: &Member) {
        self.notes.lock().refused.insert(member.name.clone());
    }

    fn note_unreachable(&self, member: &Member, failure: &Status) {
        let mut notes = self.notes.lock();
        if notes.unreachable.insert(member.name.clone()) {
            notes.warnings.insert(0, failure.message.clone());
        }
    }

    /// Notes how a call on a member went.
    fn noting<T>(&self, member: &Member, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Err(failure) if failure.code == 403 => self.note_refused(member),
            Err(failure) if matches!(failure.code, 502..=504) => {
                self.notes.lock().unreachable.insert(member.name.clone());
            }
            _ => self.note_consulted(member),
        }
        outcome
    }

    /// The member that follows an `@`.
    fn named(&self, cluster: &str) -> Result<&Arc<Member>> {
        let Some(member) = self.members.get(cluster) else {
            let known = listing(self.permitted.iter().map(|member| member.name().to_owned()));
            return Err(Status::bad_request(format_args!(
                "there is no cluster {cluster:?}; the clusters are: {known}"
            )));
        };
        let allowed = self.fleet.api().authorize(&self.user, &passage(&self.verb, cluster));
        allowed.inspect_err(|_| self.note_refused(member)).map(|()| member)
    }
}

/// Names for a message.
fn listing(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = names.collect();
    match names.len() {
        0 => names.push("none".into()),
        count if count > MAX_NAMED => drop(names.splice(MAX_NAMED.., [format!("and {} more", count - MAX_NAMED)])),
        _ => {}
    }
    names.join(", ")
}
