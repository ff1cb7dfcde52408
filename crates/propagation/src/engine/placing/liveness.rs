//! Tells a dead member from a hub that cannot see its members.
//!
//! None of this is stored. A new leader counts each outage from its own start, which can only delay a failover.

use std::collections::HashMap;

use roadstead_fleet::{Member, Members};
use roadstead_model::Str;
use roadstead_model::time::{SignedDuration, Timestamp};

/// The least time that members are given to answer after the hub has started or regained contact.
const GRACE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub(super) struct Liveness {
    members: Members,
    /// The members that do not answer, by name.
    outages: HashMap<Str, SeenOutage>,
    /// Since when at least half of the members answer. `None` while they do not.
    in_contact_since: Option<Timestamp>,
}

#[derive(Clone)]
struct SeenOutage {
    /// The Cluster's uid and the member's epoch. Another pair means that it has answered in between.
    of: (Str, u64),
    since: Timestamp,
}

/// What is to be made of a member that does not answer.
pub(super) enum Verdict {
    /// Its time runs out then.
    Waiting(Timestamp),
    /// Its time ran out then, and the others have yet to show that the hub can still reach them. Members are probed at
    /// different moments, so the first to be missed may only be the first of all.
    Unconfirmed(Timestamp),
    HubCutOff,
    Dead,
}

/// Whether a Cluster is a member in its own right, and not a second name for one.
fn counts(member: &Member) -> bool {
    member.outage().is_none_or(|outage| outage.reason != "Duplicate")
}

impl Liveness {
    pub fn observe(&mut self, members: &Members, now: Timestamp) {
        let mut outages = HashMap::new();
        for (name, member) in members.iter().filter(|(_, member)| member.outage().is_some() && counts(member)) {
            let of = (Str::from(member.uid()), member.epoch());
            let known = self.outages.remove(name).filter(|known| known.of == of);
            outages.insert(name.clone(), known.unwrap_or(SeenOutage { of, since: now }));
        }
        let total = members.values().filter(|member| counts(member)).count();
        let is_in_contact = outages.len() * 2 <= total;

        self.in_contact_since = is_in_contact.then(|| self.in_contact_since.unwrap_or(now));
        self.outages = outages;
        self.members = members.clone();
    }

    pub fn answers(&self, cluster: &str) -> bool {
        self.members.get(cluster).is_some_and(|member| member.outage().is_none())
    }

    /// `None` if the member answers, or has yet to be tried. `confirmed_until` gives what the method of that name does.
    pub fn verdict(
        &self,
        cluster: &str,
        patience: SignedDuration,
        now: Timestamp,
        confirmed_until: impl Fn() -> Option<Timestamp>,
    ) -> Option<Verdict> {
        let outage = self.outages.get(cluster)?;
        if self.members.get(cluster)?.is_untried() {
            return None;
        }
        let due = match self.in_contact_since {
            Some(contact) if outage.since <= contact => contact.checked_add(patience.max(GRACE)),
            _ => outage.since.checked_add(patience),
        };
        let due = due.ok()?;

        Some(if now < due {
            Verdict::Waiting(due)
        } else if self.in_contact_since.is_none() {
            Verdict::HubCutOff
        } else if confirmed_until().is_none_or(|until| until < due) {
            Verdict::Unconfirmed(due)
        } else {
            Verdict::Dead
        })
    }

    /// The latest time since which at least half of the members have answered a probe.
    pub fn confirmed_until(&self) -> Option<Timestamp> {
        let answering = self.members.values().filter(|member| member.outage().is_none());
        let mut contacts: Vec<_> = answering.map(|member| member.last_contact()).collect();
        let half = (contacts.len() + self.outages.len()).div_ceil(2);
        contacts.sort_unstable();
        contacts.get(contacts.len().checked_sub(half)?).copied()
    }
}
