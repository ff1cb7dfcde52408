//! Matches the items of a changed list with those of the old one, so that what is kept for an item stays with it.

use std::collections::{HashMap, VecDeque};

use roadstead_model::{Str, Value};

/// For each new item, the position of the old item that it is.
pub(super) fn trace(old: &[Value], new: &[Value], keys: &[Str]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { origins: vec![None; new.len()], is_taken: vec![false; old.len()] };
    let shows_keys = |item: &Value| keys.iter().all(|key| item[key.as_str()].is_set());
    if !keys.is_empty() && old.iter().chain(new).all(shows_keys) {
        pairs.by(old, new, |item| keys.iter().map(|key| item[key.as_str()].clone()).collect::<Value>().to_string());
        return pairs.origins;
    }
    pairs.in_place(|at| old[at] == new[at]);
    pairs.by(old, new, Value::to_string);
    pairs.by_distinctive_fields(old, new);
    // In a list that has shrunk, the item at a position is as likely to be the next one.
    pairs.in_place(|_| new.len() >= old.len());
    pairs.origins
}

struct Pairs {
    origins: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Pairs {
    fn join(&mut self, new: usize, old: usize) {
        if self.origins[new].is_none() && !self.is_taken[old] {
            (self.origins[new], self.is_taken[old]) = (Some(old), true);
        }
    }

    fn in_place(&mut self, is_same: impl Fn(usize) -> bool) {
        (0..self.origins.len().min(self.is_taken.len())).filter(|at| is_same(*at)).for_each(|at| self.join(at, at));
    }

    fn by(&mut self, old: &[Value], new: &[Value], identify: impl Fn(&Value) -> String) {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for at in (0..old.len()).filter(|at| !self.is_taken[*at]) {
            free.entry(identify(&old[at])).or_default().push_back(at);
        }
        for (at, item) in new.iter().enumerate() {
            if self.origins[at].is_none()
                && let Some(origin) = free.get_mut(&identify(item)).and_then(VecDeque::pop_front)
            {
                self.join(at, origin);
            }
        }
    }

    /// Pairs the items that share values which no other item has, such as a name; those that share most come first.
    fn by_distinctive_fields(&mut self, old: &[Value], new: &[Value]) {
        let (in_old, mut shared) = (distinctive(old), HashMap::<_, usize>::new());
        for (field, at) in distinctive(new) {
            if let Some(pair) = at.zip(in_old.get(&field).copied().flatten()) {
                *shared.entry(pair).or_default() += if field.0 == "name" { 1000 } else { 1 };
            }
        }
        let mut ranked: Vec<_> = shared.into_iter().collect();
        ranked.sort_by_key(|&((new, old), weight)| (std::cmp::Reverse(weight), new != old, new, old));
        ranked.into_iter().for_each(|((new, old), _)| self.join(new, old));
    }
}

/// For each field and value, the one item that has it, or `None` if several do.
fn distinctive(items: &[Value]) -> HashMap<(&str, String), Option<usize>> {
    let mut holders = HashMap::new();
    for (at, item) in items.iter().enumerate() {
        for (name, value) in item.entries().iter() {
            holders.entry((name, value.to_string())).and_modify(|holder| *holder = None).or_insert(Some(at));
        }
    }
    holders
}
