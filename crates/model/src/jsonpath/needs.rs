//! What a path needs of a document, so that a stored object need not be parsed whole to follow it.

use super::{JsonPath, JsonPathStep, Operand};
use crate::json::{Mask, MaskStep};

impl JsonPath {
    /// Adds to a mask what a search can look at. A search in only those parts finds the same as one in the whole.
    pub fn add_reads_to(&self, mask: &mut Mask) {
        self.read_from(Vec::new(), mask);
    }

    /// Whether it has only names, `.*` and `[*]`, so that what it reads is just what it finds.
    pub fn is_plain(&self) -> bool {
        self.steps().iter().all(|step| {
            matches!(
                step,
                JsonPathStep::Field(_)
                    | JsonPathStep::Children
                    | JsonPathStep::Slice { start: None, end: None, stride: 1 }
            )
        })
    }

    /// Its steps, with the content of a bracket that has one choice in place of the bracket.
    fn steps(&self) -> Vec<&JsonPathStep> {
        let mut steps = Vec::new();
        for step in &self.0 {
            match step {
                JsonPathStep::Union(choices) if choices.len() == 1 => steps.extend(choices[0].steps()),
                _ => steps.push(step),
            }
        }
        steps
    }

    fn read_from<'p>(&'p self, mut place: Vec<MaskStep<'p>>, mask: &mut Mask) {
        for step in self.steps() {
            match step {
                JsonPathStep::Descendants | JsonPathStep::Union(_) => break,
                JsonPathStep::Field(name) => place.push(MaskStep::Field(name)),
                JsonPathStep::Children | JsonPathStep::Index(_) | JsonPathStep::Slice { .. } => {
                    place.push(MaskStep::Each);
                }
                JsonPathStep::Filter(left, test) => {
                    place.push(MaskStep::Each);
                    for operand in [left].into_iter().chain(test.iter().map(|(_, right)| right)) {
                        if let Operand::Path(path) = operand {
                            path.read_from(place.clone(), mask);
                        }
                    }
                }
            }
        }
        mask.keep(&place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{json, value};

    #[test]
    fn a_search_in_what_is_read_finds_the_same() {
        let whole = value!({"a": [{"k": "x", "v": {"n": 1}}, {"k": "y", "v": {"n": 2}}], "b.c": {"d": {"n": 3}}});
        for text in [".a[*].k", ".a[-1].v", ".a[?(@.k=='y')].v.n", "..n", r"['b\.c'].*.n", ".a[0,1].k", ".a[1:]"] {
            let (path, mut mask) = (JsonPath::parse(text).unwrap(), Mask::default());
            path.add_reads_to(&mut mask);
            let part = mask.read(&json::to_vec(&whole)).unwrap();
            assert!(!path.find(&whole).is_empty(), "{text}");
            assert_eq!(path.find(&part), path.find(&whole), "{text}");
        }
    }
}
