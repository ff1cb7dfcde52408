//! One resource of a snapshot, and how it differs from the same resource at another time.

use std::sync::{Arc, LazyLock};

use crate::Record;
use crate::collection::Collection;

/// The records of one resource at one revision. It keeps those alive, and no others.
///
/// Code that derives something from a resource keeps the last table that it processed, and later asks what has changed
/// since. Unlike a watch, that cannot lag or expire. The default is an empty table, so every record counts as new
/// against it.
#[derive(Clone, Default)]
pub struct Table(pub(crate) Option<Arc<Collection>>);

impl Table {
    /// Whether this is the very same table, so that nothing has changed.
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.collection(), other.collection())
    }

    /// For each key whose record differs, in order: the record in `other`, and the one here.
    ///
    /// Tables share all that has not changed, so the time follows the number of changes. Either may be the older.
    pub fn changes_since<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a Record>, Option<&'a Record>)> {
        self.collection().changes_since(other.collection())
    }

    fn collection(&self) -> &Collection {
        static EMPTY: LazyLock<Collection> = LazyLock::new(Collection::default);
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::{Envelope, Key, Options, Store, Table, Txn};

    #[tokio::test]
    async fn the_changes_lead_from_any_table_to_any_other() {
        let store = Store::in_memory(Options::default());
        let mut tables = vec![Table::default()];
        for round in 0..40_usize {
            let mut txn = Txn::new();
            for step in 0..[600, 1, 3, 40][round % 4] {
                let key = Key::new("pods", "default", &((round * 131 + step * 7) % 900).to_string());
                if (round + step) % 3 == 0 {
                    txn.delete(key);
                } else {
                    txn.put(key, Envelope { uid: &round.to_string(), ..Envelope::default() }.encode());
                }
            }
            store.commit(txn).await.unwrap();
            tables.push(store.snapshot().table("pods"));
        }

        let contents = |table: &Table| -> BTreeMap<_, _> {
            let records = table.changes_since(&tables[0]).filter_map(|(_, record)| record);
            records.map(|record| (record.key().clone(), record.clone())).collect()
        };
        assert_eq!(contents(&tables[40]).len(), store.snapshot().resources().next().unwrap().1);
        for (from, to) in (1..40).flat_map(|at| [(at, at + 1), (at + 1, at), (at, 40 - at)]) {
            let mut records = contents(&tables[from]);
            for (old, new) in tables[to].changes_since(&tables[from]) {
                assert_ne!(old, new);
                assert_eq!(records.remove(old.or(new).unwrap().key()).as_ref(), old);
                records.extend(new.map(|new| (new.key().clone(), new.clone())));
            }
            assert!(records == contents(&tables[to]), "from {from} to {to}");
        }
    }
}
