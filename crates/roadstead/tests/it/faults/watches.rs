//! Does every watch show each write once, in order, and nothing else?

use std::collections::{BTreeMap, HashMap, HashSet};

use super::history::{Change, History, Listing, Operation, Outcome, Step, Stream, Swap, Version};

pub fn check(History { operations, streams }: &History) -> Result<(), String> {
    let possible = operations.iter().filter_map(Operation::swap).filter(|swap| swap.outcome != Outcome::Refused);
    let possible: HashSet<_> = possible.map(|Swap { key, from, to, .. }| (key, from, to)).collect();
    let mut known = HashMap::new();
    for change in streams.iter().flat_map(|stream| &stream.changes) {
        if !possible.contains(&(change.key, change.from, change.to)) {
            return Err(format!("invented: no write accounts for {change:?}"));
        } else if let Some(other) = known.insert(change.revision, change).filter(|other| *other != change) {
            return Err(format!("watches disagree: one has {other:?}, and another {change:?}"));
        }
    }

    let versions = operations.iter().flat_map(Operation::versions);
    let mut written: BTreeMap<_, _> = versions.map(|(key, it)| (it.revision, (key, Some(it.id)))).collect();
    for change in known.values() {
        written.entry(change.revision).or_insert((change.key, change.to));
    }
    let lists = operations.iter().filter_map(|it| if let Step::List(listing) = it.step { Some(listing) } else { None });
    let mut lists: Vec<_> = lists.collect();
    lists.sort_by_key(|listing| listing.revision);

    for stream in streams {
        check_order(stream)?;
        let shown: HashMap<_, _> = stream.changes.iter().map(|it| (it.revision, (it.key, it.to))).collect();
        let mut due = written.range(stream.start.revision + 1..).take_while(|(revision, _)| **revision <= stream.end());
        if let Some((revision, write)) = due.find(|(revision, write)| shown.get(revision) != Some(write)) {
            return Err(format!("gap: a watch lacks the write {write:?} of revision {revision}"));
        }
        check_replay(stream, &lists)?;
    }
    Ok(())
}

fn check_order(stream: &Stream) -> Result<(), String> {
    let (mut last, mut seen) = (stream.start.revision, HashSet::new());
    for change in &stream.changes {
        if !seen.insert(change.revision) {
            return Err(format!("repeated: a watch has {change:?} twice"));
        } else if change.revision <= last {
            return Err(format!("out of order: a watch has {change:?} after revision {last}"));
        }
        last = change.revision;
    }
    Ok(())
}

/// Each event must build on the last of its key, and together they must give what lists of the same revisions have shown.
fn check_replay(stream: &Stream, lists: &[Listing]) -> Result<(), String> {
    let lists = &lists[lists.partition_point(|list| list.revision < stream.start.revision)..];
    let (mut versions, mut lists) = (stream.start.versions, lists.iter().peekable());
    for change @ &Change { revision, key, from, to } in &stream.changes {
        while let Some(list) = lists.next_if(|list| list.revision < revision) {
            if list.versions != versions {
                return Err(format!("a watch gives {versions:?} where a list has {list:?}"));
            }
        }
        if versions[key].map(|version| version.id) != from {
            return Err(format!("gap: in a watch, {change:?} follows {:?}", versions[key]));
        }
        versions[key] = to.map(|id| Version { id, revision });
    }
    Ok(())
}
