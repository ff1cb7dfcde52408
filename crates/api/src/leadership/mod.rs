//! Work that only one of several replicas may do.
//!
//! A Lease chooses that replica, but safety does not rest on its clock. Taking the Lease also rewrites a fence, and each write
//! of a leader requires the fence to be the one that it set. So once another has taken over, a leader that was paused or cut
//! off can write nothing, not even what it had already sent.

mod election;
#[cfg(test)]
mod tests;

use crate::Result;
use crate::framework::Api;

impl Api {
    /// Calls `start` each time that this replica becomes the leader; a server with a store of its own is that at once.
    ///
    /// The [`Api`] that `start` is given lasts for that term, and so do its clones. Its [tasks](Self::spawn) end with the term.
    /// From then on its writes fail with 503, whoever's name they are made in, and so does [`latest`](Self::latest): call
    /// that before a write to another server, which no fence can stop.
    pub fn when_leading(&self, start: impl Fn(&Api) + Send + 'static) {
        match self.hosting() {
            Some(hosting) => self.lead_as_guest(hosting, start),
            None if self.store().is_shared() => self.when_elected(start),
            None => start(self),
        }
    }

    /// Whether this replica leads now.
    pub fn is_leading(&self) -> bool {
        let has_term = || self.leadership().term.borrow().as_ref().is_some_and(|term| !term.ended.is_cancelled());
        self.hosting().map_or_else(|| !self.store().is_shared() || has_term(), |hosting| hosting.leads)
    }

    fn when_elected(&self, start: impl Fn(&Api) + Send + 'static) {
        let api = self.clone();
        let mut terms = self.leadership().term.subscribe();
        self.leadership().identity.get_or_init(|| {
            let identity = format!("{}_{}", self.settings().replica_name, uuid::Uuid::new_v4());
            self.spawn(election::run(self.clone(), identity.clone()));
            identity
        });
        terms.mark_changed();
        self.spawn(async move {
            while terms.changed().await.is_ok() {
                let term = terms.borrow_and_update().clone();
                if let Some(term) = term {
                    start(&api.during(term));
                }
            }
        });
    }

    /// Gives up the Lease after a shutdown, so that another replica need not wait for it to run out.
    pub async fn resign(&self) -> Result<()> {
        let term = self.leadership().term.borrow().clone();
        let Some(term) = term else { return Ok(()) };
        while term.is_current(&self.store().snapshot()) && !election::prolong(self, &term, "").await? {}
        Ok(())
    }
}
