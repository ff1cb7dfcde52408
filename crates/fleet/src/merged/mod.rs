//! `/fleet`: all members as one cluster.

mod bodies;
mod bulk;
mod collection;
mod confirm;
mod coverage;
mod documents;
mod fields;
mod kind;
mod list;
mod live_list;
mod object;
mod permitted;
mod query;
mod reader;
mod reviews;
mod spelling;
mod unknown_fields;
mod watch;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use http::HeaderMap;
use parking_lot::Mutex;
use roadstead_api::{Call, Result};
use roadstead_model::{Status, Str, User};

pub(crate) use self::collection::check_segment;
pub use self::collection::{Bodies, CollectionRequest, Completeness};
pub use self::kind::FleetKind;
pub use self::object::{MemberObject, MemberRequest};
pub(crate) use self::permitted::NamespaceGrants;
pub use self::reviews::is_own_review;
pub use self::spelling::Spelling;
pub use self::watch::FleetWatcher;
use crate::access::proxy_attributes;
use crate::tenure::Tenure;
use crate::{Fleet, Member, Members};

/// How many clusters a message names.
const MAX_NAMED: usize = 20;

/// One request to `/fleet`, which the hub has allowed for at least one member.
pub struct FleetRequest {
    fleet: Fleet,
    /// `None` until [`open_mirrors`](Self::open_mirrors).
    tenure: Option<Arc<Tenure>>,
    user: Arc<User>,
    verb: Str,
    members: Members,
    /// The members that the hub lets the user reach with this verb, in the order of their names.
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
    pub async fn begin_request(&self, call: &Call, verb: &str, headers: HeaderMap) -> Result<FleetRequest> {
        let members = self.tried_members().await;
        let permitted = self.permitted(&members, &call.user, verb);
        self.api()
            .authorize_call(call, &proxy_attributes(verb, permitted.first().map_or("", |member| member.name())))
            .await?;
        let fleet = self.clone();
        let user = call.user.clone();
        let notes = Mutex::default();
        Ok(FleetRequest {
            fleet,
            tenure: None,
            user,
            verb: verb.into(),
            members,
            permitted,
            is_direct: false,
            headers,
            notes,
        })
    }

    fn permitted(&self, members: &Members, user: &User, verb: &str) -> Vec<Arc<Member>> {
        members
            .values()
            .filter(|member| self.api().allows(user, &proxy_attributes(verb, member.name())))
            .cloned()
            .collect()
    }
}

impl FleetRequest {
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
        for warning in warnings {
            call.warn(warning);
        }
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

    /// Notes for the audit log whether the member was consulted, refused or was unreachable, and returns the outcome.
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

    /// The member that a name's `@cluster` refers to. 400 if there is none, and 403 if the user may not reach it.
    fn named(&self, cluster: &str) -> Result<&Arc<Member>> {
        let Some(member) = self.members.get(cluster) else {
            let known = listing(self.permitted.iter().map(|member| member.name().to_owned()));
            return Err(Status::bad_request(format_args!(
                "there is no cluster {cluster:?}; the clusters are: {known}"
            )));
        };
        if let Err(refusal) = self.fleet.api().authorize(&self.user, &proxy_attributes(&self.verb, cluster)) {
            self.note_refused(member);
            return Err(refusal);
        }
        Ok(member)
    }
}

/// Joins names for a message, and cuts a long list short.
fn listing(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = names.collect();
    match names.len() {
        0 => names.push("none".into()),
        count if count > MAX_NAMED => {
            names.truncate(MAX_NAMED);
            names.push(format!("and {} more", count - MAX_NAMED));
        }
        _ => {}
    }
    names.join(", ")
}
