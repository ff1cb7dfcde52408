//! From an object to those whose selectors choose it, such as from a pod to its Services.
//!
//! A selector's equalities, in the order of their keys, are a path in a tree. A search follows only the paths that the
//! object's labels spell, so it is not slowed by a label that all selectors share.

use roadstead_model::Selector;
use roadstead_store::Record;

use super::{IndexKey, RecordIndex};

/// Files a record under the path of its selector.
pub(crate) fn file_selector(record: &Record, selector: &Selector, terms: &mut Vec<IndexKey>) {
    let mut equalities: Vec<_> = selector.equalities().collect();
    equalities.sort_unstable();
    equalities.dedup();
    let mut path = root(record);
    for label in equalities {
        path = IndexKey::of((path, label));
        terms.push(path);
    }
    terms.push(end_of(path));
}

/// The records in an index of [selectors](file_selector) whose equalities `object` meets, in its namespace. The caller
/// checks the rest of each selector.
pub(crate) fn may_select(index: &RecordIndex, object: &Record) -> Vec<Record> {
    if index.is_empty() {
        return Vec::new();
    }
    let mut labels: Vec<_> = object.labels().collect();
    labels.sort_unstable();
    let (mut found, mut unvisited) = (Vec::new(), vec![(root(object), 0)]);
    while let Some((path, first)) = unvisited.pop() {
        found.extend(index.group(end_of(path)).iter().cloned());
        let longer = (first..labels.len()).map(|next| (IndexKey::of((path, labels[next])), next + 1));
        unvisited.extend(longer.filter(|(path, _)| index.group(*path).len() > 0));
    }
    found
}

fn root(record: &Record) -> IndexKey {
    IndexKey::of(record.key().namespace.as_str())
}

fn end_of(path: IndexKey) -> IndexKey {
    IndexKey::of(path)
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;
    use roadstead_store::stored;

    use super::*;
    use crate::runtime::Indexer;
    use crate::runtime::bench::Bench;

    static BY_DATA: Indexer = Indexer::new("data", |map, terms| {
        file_selector(map, &Selector::parse(stored::decode(map).unwrap().at("data.selector").str()).unwrap(), terms);
    });

    #[tokio::test]
    async fn only_selectors_whose_equalities_hold_are_found() {
        let bench = Bench::new().await;
        let (found, passed_over) = (["", "a=1", "a=1,c=3", "b=2,c in (3)", "d"], ["a=2", "a=1,b=3", "a=1,d=4"]);
        for selector in found.iter().chain(&passed_over) {
            bench
                .given("configmaps", value!({"metadata": {"generateName": "m"}, "data": {"selector": *selector}}))
                .await;
        }
        let abroad = value!({"metadata": {"name": "m", "namespace": "kube-public"}, "data": {"selector": "a=1"}});
        bench.given("configmaps", abroad).await;
        let labels = value!({"a": "1", "b": "2", "c": "3"});
        let object = bench.given("secrets", value!({"metadata": {"name": "s", "labels": labels}})).await;

        let world = bench.world();
        let maps = may_select(&world.index("configmaps", &BY_DATA), &world.snapshot.get(&object).unwrap());
        let mut selectors: Vec<_> =
            maps.iter().map(|map| world.read(map).at("data.selector").str().to_owned()).collect();
        selectors.sort();
        assert_eq!(selectors, found);
    }
}
