//! One page of a query's answer, at a cost in line with that page.

use std::collections::BTreeSet;

use futures_util::future::BoxFuture;
use roadstead_model::{Status, Str};
use roadstead_store::{Key, Record, Scope, Snapshot, Table};

use super::ObjectQuery;
use super::order::{Order, Ranked};
use crate::Result;

/// The order of up to this many candidates is made again sooner than it is found and brought up to date.
const FEW: usize = 200;

/// The records that a query chooses from: those that the client may see, and that its selectors match.
pub struct Candidates<'a> {
    /// The state that is listed.
    pub snapshot: &'a Snapshot,
    /// The part of it that holds them all.
    pub scope: &'a Scope,
    /// If they lie in only some namespaces, those. The others are not walked through.
    pub namespaces: Option<&'a BTreeSet<Str>>,
    /// Whether a record in the scope is one of them.
    pub includes: &'a (dyn Fn(&Record) -> bool + Sync),
    /// Does what has to wait, such as fetching objects, before the query reads them. It may leave records out.
    pub prepare: &'a (dyn Fn(Vec<Record>) -> BoxFuture<'a, Result<Vec<Record>>> + Sync),
    /// A text that is equal for two lists only if they have the same candidates in any state. With `None`, nothing of
    /// them is kept after the request.
    pub identity: Option<String>,
}

impl Candidates<'_> {
    fn has(&self, record: &Record) -> bool {
        self.scope.matches(record) && (self.includes)(record)
    }

    /// Those behind a key, in the order of their keys.
    fn scan(&self, after: Option<&Key>) -> Box<dyn Iterator<Item = Record> + Send + '_> {
        let scopes = match self.namespaces.filter(|_| self.scope.namespace.is_none()) {
            None => vec![self.scope.clone()],
            Some(namespaces) => {
                let mut namespaces: Vec<_> = namespaces.iter().collect();
                namespaces.sort_by_cached_key(|namespace| Key::new("", namespace, ""));
                namespaces.into_iter().map(|namespace| self.scope.clone().in_namespace(namespace)).collect()
            }
        };
        let after = after.cloned();
        let records = scopes.into_iter().flat_map(move |scope| self.snapshot.scan(&scope, after.as_ref()));
        Box::new(records.filter(|record| (self.includes)(record)))
    }
}

impl ObjectQuery {
    /// The first matches that follow the object with the key `after`, in the query's order.
    pub async fn page(&self, candidates: &Candidates<'_>, after: Option<&Key>, most: usize) -> Result<Vec<Record>> {
        if !self.sorts() {
            return self.page_by_key(candidates, after, most).await;
        }
        let last = match after {
            Some(key) => Some(self.place_of(candidates, key).await?),
            None => None,
        };
        Ok(self.sort.following(&self.order(candidates).await?, last, most))
    }

    /// The whole answer, from records that are in no store.
    pub async fn answer(&self, records: Vec<Record>) -> Result<Vec<Record>> {
        let mut order = Order::default();
        self.rank(&self.select(records).await?, |ranked| order.insert(ranked)).await?;
        Ok(self.sort.following(&order, None, usize::MAX))
    }

    /// Each round takes twice as many candidates as the last. So few are prepared in vain, and in few calls.
    async fn page_by_key(&self, candidates: &Candidates<'_>, after: Option<&Key>, most: usize) -> Result<Vec<Record>> {
        let (mut scan, mut chosen, mut round) = (candidates.scan(after), Vec::new(), most);
        while chosen.len() < most {
            let next: Vec<_> = scan.by_ref().take(round).collect();
            if next.is_empty() {
                break;
            }
            let prepared = (candidates.prepare)(next).await?;
            chosen.extend(self.select_first(prepared, most - chosen.len()).await?);
            round = round.saturating_mul(2);
        }
        Ok(chosen)
    }

    /// Where the page before has ended. A client can put any name into its token, and must learn nothing of an object
    /// that is no candidate: not where it sorts, nor that it exists.
    async fn place_of(&self, candidates: &Candidates<'_>, key: &Key) -> Result<Ranked> {
        let record = candidates.snapshot.get(key).filter(|record| candidates.has(record));
        let record = record.ok_or_else(|| Status::bad_request("the continue token is not valid"))?;
        let mut place = None;
        let note = |ranked| {
            place = Some(ranked);
            Ok(())
        };
        self.rank(&(candidates.prepare)(vec![record]).await?, note).await?;
        place.ok_or_else(|| Status::expired("the last object of the page before has gone; list again"))
    }

    async fn matches(&self, candidates: &Candidates<'_>, records: Vec<Record>) -> Result<Vec<Record>> {
        self.select((candidates.prepare)(records).await?).await
    }

    /// All matches in ascending order.
    async fn order(&self, candidates: &Candidates<'_>) -> Result<Order> {
        let table = candidates.snapshot.table(&candidates.scope.resource);
        let identity =
            candidates.identity.as_ref().map(|own| format!("{} {:?} {own}", self.identity, candidates.scope));
        let keeping = self.orders.as_ref().zip(identity);

        let moved = match keeping.as_ref().and_then(|(orders, identity)| orders.find(identity)) {
            Some((earlier, order)) => self.moved(candidates, order, &earlier, &table).await?,
            None => None,
        };
        let (order, is_worth_keeping) = match moved {
            Some(order) => (order, true),
            None => {
                let all: Vec<_> = candidates.scan(None).collect();
                let (mut order, is_worth_keeping) = (Order::default(), all.len() > FEW);
                self.rank(&self.matches(candidates, all).await?, |ranked| order.insert(ranked)).await?;
                (order, is_worth_keeping)
            }
        };
        if let Some((orders, identity)) = keeping.filter(|_| is_worth_keeping) {
            orders.keep(identity, table, order.clone());
        }
        Ok(order)
    }

    /// The order of one state of the resource, made from that of another. `None` if an object no longer ranks as it
    /// did, which a conversion webhook can bring about.
    async fn moved(
        &self,
        candidates: &Candidates<'_>,
        mut order: Order,
        from: &Table,
        to: &Table,
    ) -> Result<Option<Order>> {
        let (mut gone, mut come) = (Vec::new(), Vec::new());
        for (old, new) in to.changes_since(from) {
            gone.extend(old.filter(|record| candidates.has(record)).cloned());
            come.extend(new.filter(|record| candidates.has(record)).cloned());
        }

        let mut is_sound = true;
        let remove = |ranked| {
            is_sound &= order.remove(&ranked);
            Ok(())
        };
        self.rank(&self.matches(candidates, gone).await?, remove).await?;
        self.rank(&self.matches(candidates, come).await?, |ranked| order.insert(ranked)).await?;
        Ok(is_sound.then_some(order))
    }
}
