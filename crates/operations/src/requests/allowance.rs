//! How many operations, and how many bytes of them, one user may have.
//!
//! A write counts the user's operations in its snapshot. What was added after that snapshot, by anyone, shows in a tally
//! that only grows. So racing writes cannot pass a cap together, yet do not conflict while there is room.

use roadstead_api::{Api, Result};
use roadstead_model::{Status, User};
use roadstead_store::{Envelope, Expect, Key, Payload, Record, Scope, Snapshot, Txn};

use super::replacement::REPLACEMENTS;
use crate::kind::{CREATOR, OPERATIONS};

const MAX: StoredAmount = StoredAmount { count: 1000, bytes: 16 * 1024 * 1024 };

/// The part of the storage quota that the operations of all users may take when room is short.
const COMMON_DIVISOR: u64 = 8;

const TALLY: &str = "roadstead:operation-tally";

/// When a user who is at a cap is told to try again.
const RETRY_SECONDS: u32 = 60;

#[derive(Clone, Copy, Default)]
pub(super) struct StoredAmount {
    pub count: u64,
    pub bytes: u64,
}

impl StoredAmount {
    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, bytes: self.bytes + other.bytes }
    }

    fn since(self, earlier: Self) -> Self {
        Self { count: self.count.saturating_sub(earlier.count), bytes: self.bytes.saturating_sub(earlier.bytes) }
    }

    fn fits(self) -> bool {
        self.count <= MAX.count && self.bytes <= MAX.bytes
    }

    fn decode(tally: &Record) -> Self {
        let mut numbers = tally.body().as_chunks().0.iter().copied().map(u64::from_be_bytes);
        Self { count: numbers.next().unwrap_or(0), bytes: numbers.next().unwrap_or(0) }
    }

    fn encode(self) -> Payload {
        Envelope { body: [self.count, self.bytes].map(u64::to_be_bytes).as_flattened(), ..Envelope::default() }.encode()
    }
}

/// Refuses an Operation if all Operations together take too much of a store that is over half full. Anybody may create
/// them, and they must leave the room that administrators need for namespaces, roles and drains.
pub(super) fn check_common_room(api: &Api, snapshot: &Snapshot, user: &User) -> Result<()> {
    let is_tight = |quota: &u64| api.store().used_bytes() > quota / 2 && !user.is_in(User::MASTERS);
    let Some(quota) = api.store().quota().filter(is_tight) else { return Ok(()) };
    let records = [OPERATIONS, REPLACEMENTS].into_iter().flat_map(|it| snapshot.scan(&Scope::resource(it), None));
    if records.map(|record| record.body().len() as u64).sum::<u64>() > quota / COMMON_DIVISOR {
        let why = "the operations of all users take too much of the storage quota: delete those that have ended";
        return Err(Status::too_many_requests(why, RETRY_SECONDS));
    }
    Ok(())
}

/// Makes the transaction depend on the user having room for this much more.
pub(super) fn charge(snapshot: &Snapshot, user: &str, added: StoredAmount, txn: &mut Txn) -> Result<()> {
    let size = |operation: Record| {
        let replacement = snapshot.find(REPLACEMENTS, "", operation.uid()).map_or(0, |record| record.body().len());
        StoredAmount { count: 1, bytes: (operation.body().len() + replacement) as u64 }
    };
    let own = snapshot.scan(&Scope::resource(OPERATIONS).with_field(CREATOR, user), None);
    let total = own.map(size).fold(added, StoredAmount::plus);
    if !total.fits() {
        let (count, mebibytes) = (MAX.count, MAX.bytes >> 20);
        let why = format!(
            "user {user:?} is at the limit of {count} operations or {mebibytes} MiB of them: delete those that have ended"
        );
        return Err(Status::too_many_requests(why, RETRY_SECONDS));
    }
    let key = Key::new(TALLY, "", "all");
    match snapshot.get(&key).as_ref().map(StoredAmount::decode) {
        None => txn.require(key.clone(), Expect::Absent).put(key, added.encode()),
        Some(seen) => txn.amend(key, move |tally| {
            let now = StoredAmount::decode(tally);
            total.plus(now.since(seen)).fits().then(|| now.plus(added).encode())
        }),
    };
    Ok(())
}
