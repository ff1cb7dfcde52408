//! What must hold for any input: nothing panics, hangs or fills memory, and what is written reads back the same.
//!
//! An input's first byte chooses the check. A check of two documents finds a zero byte between them.

mod objects;
mod seeds;
mod texts;

pub use seeds::seeds;

/// Returns `None` where the input is refused.
type Check = fn(&[u8]) -> Option<()>;

const CHECKS: [(u8, Check); 12] = [
    (b'a', objects::apply),
    (b'b', objects::protobuf),
    (b'c', texts::cel),
    (b'f', texts::field_selector),
    (b'j', texts::json_path),
    (b'l', texts::label_selector),
    (b'o', objects::json_patch),
    (b'q', texts::quantity),
    (b's', objects::strategic_patch),
    (b't', texts::page_token),
    (b'w', objects::write),
    (b'y', texts::yaml),
];

/// Panics if the input shows a fault. Otherwise tells whether it was accepted.
pub fn check(input: &[u8]) -> bool {
    let Some((letter, rest)) = input.split_first() else { return false };
    CHECKS.iter().any(|(known, check)| known == letter && check(rest).is_some())
}

fn halves(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let middle = input.iter().position(|byte| *byte == 0)?;
    Some((&input[..middle], &input[middle + 1..]))
}

fn document(input: &[u8]) -> Option<roadstead_model::Value> {
    Some(roadstead_model::json::parse(input).ok()?.value)
}

#[test]
fn each_check_accepts_some_seed() {
    let accepted: Vec<_> = seeds().into_iter().filter(|seed| check(seed)).map(|seed| seed[0]).collect();
    for (letter, _) in CHECKS {
        assert!(accepted.contains(&letter), "no seed passes the check {}", char::from(letter));
    }
}
