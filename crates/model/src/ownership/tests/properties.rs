use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Server, paths, shape};
use crate::ownership::changes::{Changes, claimed, every_path};
use crate::ownership::set::FieldSet;
use crate::{Value, value};

const ROUNDS: u64 = 200;

fn letters(rng: &mut Rng) -> Vec<&'static str> {
    let mut letters = vec!["a", "b", "<", "é"];
    rng.shuffle(&mut letters);
    letters.truncate(rng.usize(1..4));
    letters
}

fn any(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(0..2 + depth) {
        0 => rng.i32(0..2).into(),
        1 => letters(rng).into(),
        _ => Value::Object(letters(rng).into_iter().map(|key| (key, any(rng, depth - 1))).collect()),
    }
}

fn object(rng: &mut Rng) -> Value {
    let port = |(at, name): (usize, &str)| value!({"port": name.len() + at * 2, "name": name});
    let mut spec = value!({
        "any": any(rng, 2),
        "args": letters(rng),
        "map": Value::Object(letters(rng).into_iter().zip(letters(rng)).collect()),
        "ports": letters(rng).into_iter().enumerate().map(port).collect::<Value>(),
        "set": letters(rng),
    });
    spec.make_object().retain(|_, _| rng.bool());
    spec.set("size", rng.i32(0..3));
    value!({"spec": spec})
}

fn members(set: &FieldSet) -> BTreeSet<String> {
    paths(&set.clone().into_value()).into_iter().collect()
}

#[test]
fn set_operations_agree_with_sets_of_paths_and_survive_encoding() {
    for seed in 0..ROUNDS {
        let mut rng = Rng::with_seed(seed);
        let a = claimed(&shape("v1"), &object(&mut rng));
        let b = Changes::between(&shape("v1"), &object(&mut rng), &object(&mut rng)).written;
        let (mut union, mut difference) = (a.clone(), a.clone());
        union.add(b.clone());
        difference.subtract(&b);
        for (set, expected) in [
            (union, &members(&a) | &members(&b)),
            (difference, &members(&a) - &members(&b)),
            (a.node().intersection(b.node()), &members(&a) & &members(&b)),
        ] {
            assert_eq!(members(&set), expected, "seed {seed}");
            assert_eq!(FieldSet::from_client(&set.clone().into_value()), Ok(set), "seed {seed}");
        }
    }
}

#[test]
fn applying_twice_changes_nothing_and_nobody_owns_what_is_not_there() {
    for seed in 0..ROUNDS {
        let (mut rng, mut server) = (Rng::with_seed(seed), Server::new());
        for _ in 0..8 {
            let (manager, object) = (letters(&mut rng)[0], object(&mut rng));
            if rng.u8(0..3) == 0 {
                server.patch(manager, object);
            } else {
                server.apply_whole(manager, object.clone(), true).unwrap();
                let mut again = server.clone();
                again.apply_whole(manager, object, false).unwrap();
                assert_eq!(again.live, server.live, "seed {seed}");
            }
            let mut present = members(&every_path(&shape("v1"), server.live.as_ref().unwrap()));
            // As in Kubernetes, the maker of a list or map stays its owner when an apply empties it.
            present.extend([".spec.any", ".spec.map", ".spec.ports", ".spec.set"].map(String::from));
            let mut owned = server.entries().iter().flat_map(|entry| paths(&entry["fieldsV1"]));
            assert_eq!(owned.find(|path| !present.contains(path)), None, "seed {seed}");
        }
    }
}

#[test]
fn a_lone_applier_gets_exactly_what_it_last_applied() {
    let (mut rng, mut server) = (Rng::with_seed(1), Server::new());
    for _ in 0..ROUNDS {
        let spec = object(&mut rng).take("spec");
        server.apply("one", spec.clone()).unwrap();
        assert_eq!(*server.at("spec"), spec);
    }
}
