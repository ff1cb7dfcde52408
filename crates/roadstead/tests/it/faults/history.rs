//! What clients did and saw. Each key is a config map, or a few that change together. Each write gives it an id that no
//! other write has.

use std::time::Instant;

pub const KEYS: usize = 4;

pub type Id = u64;

/// One version of a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version {
    pub id: Id,
    pub revision: u64,
}

/// Every key at one revision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Listing {
    pub revision: u64,
    pub versions: [Option<Version>; KEYS],
}

/// A write on condition that the key holds `from`. With no `from` it is a create, and with no `to` a delete.
#[derive(Clone, Copy, Debug)]
pub struct Swap {
    pub key: usize,
    pub from: Option<Id>,
    pub to: Option<Id>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Acknowledged, with a revision unless it is a delete.
    Made(Option<u64>),
    /// 404 or 409: the key held something else.
    Refused,
    /// 504, or no answer. It may take effect at any later time.
    Unknown,
}

/// A request. Failed reads are left out, and so are writes that got 503: the checks then object if one shows.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Get(usize, Option<Version>),
    List(Listing),
    Swap(Swap),
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub began: Instant,
    pub ended: Instant,
    pub step: Step,
}

impl Operation {
    /// What it found under a key, if it is a read of that key.
    pub fn read_of(&self, key: usize) -> Option<Option<Version>> {
        match self.step {
            Step::Get(read, version) if read == key => Some(version),
            Step::List(listing) => Some(listing.versions[key]),
            _ => None,
        }
    }

    pub fn swap(&self) -> Option<Swap> {
        if let Step::Swap(swap) = self.step { Some(swap) } else { None }
    }

    /// The versions that it proves to have existed, with their keys.
    pub fn versions(&self) -> Vec<(usize, Version)> {
        match self.step {
            Step::Swap(Swap { key, to: Some(id), outcome: Outcome::Made(Some(revision)), .. }) => {
                vec![(key, Version { id, revision })]
            }
            _ => (0..KEYS).filter_map(|key| Some((key, self.read_of(key)??))).collect(),
        }
    }
}

/// An event of a watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub revision: u64,
    pub key: usize,
    pub from: Option<Id>,
    pub to: Option<Id>,
}

/// A list and the events after it, over as many watches as could go on from one another.
#[derive(Clone, Debug)]
pub struct Stream {
    pub start: Listing,
    pub changes: Vec<Change>,
}

impl Stream {
    pub fn end(&self) -> u64 {
        self.changes.last().map_or(self.start.revision, |change| change.revision)
    }
}

/// It starts with no keys, and its last operation is a list that began after all others had ended.
#[derive(Clone, Default)]
pub struct History {
    pub operations: Vec<Operation>,
    pub streams: Vec<Stream>,
}
