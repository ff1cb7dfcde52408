//! Changing rows in place: to purge a key, and to change their encryption.

use std::ops::Range;
use std::sync::Arc;

use super::name::{self, all_lanes, bits_of, under};
use super::row::unpack;
use super::walk::{Loaded, Walk, aside};
use super::{Edit, Item, Log, Packed, Row, RowName, Section};
use crate::{Encryption, Key, Revision, StoreError};

/// How often a rewrite starts over because others have changed its rows.
const MOST_PASSES: usize = 16;

/// Changes the items of one row, and returns how many it has changed or removed.
type Change = dyn Fn(&mut Vec<Item>) -> usize + Send + Sync;

impl Section {
    pub(super) async fn purge(&self, key: &Key, through: Revision) -> Result<usize, StoreError> {
        let (range, bits) = (under(&name::lane(&self.owner, &key.namespace)), bits_of(key));
        let key = key.clone();
        let remove = move |items: &mut Vec<Item>| {
            items.extract_if(.., |item| item.key == key && item.revision <= through).count()
        };
        self.log.rewrite(range, |name| name.may_have(bits), Arc::new(remove)).await
    }
}

impl Log {
    pub(super) async fn reseal(&self) -> Result<(), StoreError> {
        let encryption = self.policy.encryption.clone();
        let sealing = encryption.digest();
        let reseal = move |items: &mut Vec<Item>| reseal_all(items, &encryption);
        self.rewrite(all_lanes(), |name| name.sealing != sealing, Arc::new(reseal)).await.map(drop)
    }

    /// Returns how many items were changed.
    async fn rewrite(
        &self,
        range: Range<String>,
        is_wanted: impl Fn(&RowName) -> bool,
        change: Arc<Change>,
    ) -> Result<usize, StoreError> {
        let mut total = 0;
        for _ in 0..MOST_PASSES {
            let mut walk = Walk::over(self, range.clone());
            while let Some(rows) = walk.next(&is_wanted).await? {
                let (change, encryption) = (change.clone(), self.policy.encryption.clone());
                let (edit, count) = aside(move || edit_of(&rows, &*change, &encryption)).await?;
                if count == 0 || self.shelf.edit(edit).await? {
                    total += count;
                } else {
                    walk.has_missed = true;
                }
            }
            if !walk.has_missed {
                return Ok(total);
            }
        }
        Err(StoreError::Unavailable("history is changing too quickly; try again".into()))
    }
}

fn edit_of(rows: &[Loaded], change: &Change, encryption: &Encryption) -> (Edit, usize) {
    let (mut edit, mut total) = (Edit::default(), 0);
    for row in rows {
        let Some(mut items) = row.items() else { continue };
        let count = change(&mut items);
        if count == 0 {
            continue;
        }
        total += count;
        edit.taken.push(row.name.to_string());
        if !items.is_empty() {
            edit.puts.push(repacked(&row.name, items, encryption));
        }
    }
    (edit, total)
}

/// The next edition of a row.
fn repacked(name: &RowName, mut items: Vec<Item>, encryption: &Encryption) -> Row {
    // Its name will say that it follows the present rules.
    reseal_all(&mut items, encryption);
    let mut packed = Packed::new(&name.lane, name.id, &items, encryption);
    packed.name.edition = name.edition.saturating_add(1);
    packed.to_row()
}

fn reseal_all(items: &mut [Item], encryption: &Encryption) -> usize {
    items.iter_mut().map(|item| usize::from(item.reseal(encryption))).sum()
}

/// A row of a backup as a store with this encryption would have it. `None` if it stays as it is.
pub(crate) fn resealed(row: &Row, encryption: &Encryption) -> Option<Row> {
    let name = RowName::parse(&row.name).filter(|name| name.sealing != encryption.digest())?;
    Some(repacked(&name, unpack(&name.lane, &row.value, name.id.order)?, encryption))
}
