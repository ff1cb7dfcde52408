//! What a program needs of a variable, so that a stored object need not be parsed whole to run it.

use super::Program;
use super::node::{ExprNode, Fold, Lookup, Loop};
use crate::json::{Mask, MaskStep};
use crate::{Str, Value};

impl Program {
    /// Adds to a mask the parts of a `dyn` variable that a run can look at. A run on only those ends as one on the whole.
    pub fn add_reads_to(&self, variable: &str, mask: &mut Mask) {
        if let Some(variable) = self.position_of(variable) {
            Reads { variable, locals: Vec::new(), mask }.read(&self.root);
        }
    }

    /// Texts of which one must lie within a string of a `dyn` variable for the result to be true. `None` if no such
    /// texts are known.
    pub fn telltales(&self, variable: &str) -> Option<Vec<Str>> {
        Telltales { variable: self.position_of(variable)?, locals: Vec::new() }.of(&self.root)
    }

    fn position_of(&self, variable: &str) -> Option<usize> {
        self.variables.iter().position(|(name, _)| name == variable)
    }
}

type Place<'p> = Vec<MaskStep<'p>>;

struct Reads<'p, 'm> {
    variable: usize,
    /// For each local, the part of the variable that it stands for.
    locals: Vec<Option<Place<'p>>>,
    mask: &'m mut Mask,
}

impl<'p> Reads<'p, '_> {
    /// Notes a node whose whole value counts.
    fn read(&mut self, node: &'p ExprNode) {
        if let Some(place) = self.follow(node) {
            self.mask.keep(&place);
        }
    }

    /// The part of the variable that a node stands for, which is left for the caller to note. All else is noted here.
    fn follow(&mut self, node: &'p ExprNode) -> Option<Place<'p>> {
        match node {
            ExprNode::Variable(position) => return (*position == self.variable).then(Vec::new),
            ExprNode::Local(position) => return self.locals.get(*position)?.clone(),
            ExprNode::Member(member) => {
                self.read(&member.key);
                let mut place = self.follow(&member.holder)?;
                place.push(text_of(&member.key).map_or(MaskStep::Each, |name| MaskStep::Field(name)));
                if member.lookup != Lookup::Presence {
                    return Some(place);
                }
                self.mask.keep_presence(&place);
            }
            ExprNode::Call(call) if call.name() == "size" => {
                for argument in &call.arguments {
                    self.follow_each(argument);
                }
            }
            ExprNode::Loop(repeated) => self.repeat(repeated),
            ExprNode::Bind(_, operands) => {
                self.read(&operands[0]);
                self.locals.push(None);
                self.read(&operands[1]);
                self.locals.pop();
            }
            _ => node.parts().into_iter().for_each(|part| self.read(part)),
        }
        None
    }

    /// The place of the items of a list or the values of a map. It is noted that they are counted.
    fn follow_each(&mut self, node: &'p ExprNode) -> Option<Place<'p>> {
        let mut place = self.follow(node)?;
        place.push(MaskStep::Each);
        self.mask.keep_presence(&place);
        Some(place)
    }

    /// The only local of a loop over a map is its key. Taking that for the value keeps more than is needed, never less.
    fn repeat(&mut self, repeated: &'p Loop) {
        let (item, outer) = (self.follow_each(&repeated.range), self.locals.len());
        if repeated.pairs {
            self.locals.push(None);
        }
        self.locals.push(item);
        repeated.filter.iter().chain([&repeated.body]).for_each(|part| self.read(part));
        self.locals.truncate(outer);
    }
}

struct Telltales {
    variable: usize,
    /// For each local, whether it is a part of the variable.
    locals: Vec<bool>,
}

impl Telltales {
    fn of(&mut self, node: &ExprNode) -> Option<Vec<Str>> {
        match node {
            ExprNode::Logic(true, choices) => {
                choices.iter().map(|choice| self.of(choice)).collect::<Option<Vec<_>>>().map(|each| each.concat())
            }
            // The longer a text is, the fewer objects have it by chance.
            ExprNode::Logic(false, conditions) => {
                let known = conditions.iter().filter_map(|condition| self.of(condition));
                known.max_by_key(|texts| texts.iter().map(Str::len).min())
            }
            ExprNode::Loop(repeated) if repeated.fold == Fold::Exists => {
                let (is_part, outer) = (self.is_part(&repeated.range), self.locals.len());
                self.locals.resize(outer + 1 + usize::from(repeated.pairs), is_part);
                let texts = self.of(&repeated.body);
                self.locals.truncate(outer);
                texts
            }
            ExprNode::Call(call) => match (call.name(), &*call.arguments) {
                ("_==_" | "contains" | "endsWith" | "startsWith", [part, text]) if self.is_part(part) => {
                    Some(vec![text_of(text)?.clone()])
                }
                ("_==_", [text, part]) if self.is_part(part) => Some(vec![text_of(text)?.clone()]),
                ("matches", [part, ExprNode::Pattern(pattern)]) if self.is_part(part) => pattern.telltales(),
                ("@in", [part, ExprNode::Constant(Value::Array(texts))]) if self.is_part(part) => {
                    texts.iter().map(|text| text.as_str().map(Str::from)).collect()
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn is_part(&self, node: &ExprNode) -> bool {
        match node {
            ExprNode::Variable(position) => *position == self.variable,
            ExprNode::Local(position) => self.locals.get(*position) == Some(&true),
            ExprNode::Member(member) => member.lookup == Lookup::Required && self.is_part(&member.holder),
            _ => false,
        }
    }
}

fn text_of(node: &ExprNode) -> Option<&Str> {
    if let ExprNode::Constant(Value::String(text)) = node { Some(text) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cel::{Bindings, Budget, Environment, Type};
    use crate::{json, value};

    fn compile(source: &str) -> Program {
        Environment::new().with_list_extensions().with("self", Type::Dyn).compile(source).unwrap()
    }

    fn masked(program: &Program, object: &Value) -> Value {
        let mut mask = Mask::default();
        program.add_reads_to("self", &mut mask);
        mask.read(&json::to_vec(object)).unwrap()
    }

    fn sample() -> Value {
        value!({
            "key": "b",
            "list": [{"a": "one", "b": [{"c": 1}, {"c": 2, "d": 3}]}, {"a": "two", "b": []}],
            "map": {"a": {"x": 1, "y": 2}, "b": {"x": 3}},
            "none": null,
        })
    }

    #[test]
    fn a_run_on_what_is_read_ends_as_one_on_the_whole() {
        for source in [
            "self",
            "self.list.exists(i, i.b.exists(j, j.c == 2 && i.a == 'one'))",
            "self.list.filter(i, i.a == 'one')",
            "self.list.map(i, i.b.size() > 0, i.b[1])",
            "self.list.sortBy(i, i.a)[0].b",
            "self.list.all(n, i, n < 2 && has(i.b))",
            "self.map.map(k, self.map[k].x)",
            "self.map.exists(k, true) && !self.map.exists(k, k.x == 1)",
            "self.map.transformMap(k, v, v.?y.orValue(0))",
            "self.map[self.key].x + size(self.map.a) + size(self.key)",
            "'y' in self.map.a && has(self.none) && !has(self.map.c)",
            "self.?map.optMap(m, self.list.map(i, [i.a, m.b.x]))",
            "(self.key == 'a' ? self.map.a : self.map.b).x",
            "self.list.a",
            "self.absent.deeper",
        ] {
            let program = compile(source);
            let run = |object| program.evaluate(&Bindings::new().with("self", object), &mut Budget::new(Budget::CALL));
            let (whole, part) = (sample(), masked(&program, &sample()));
            assert_eq!(run(&part), run(&whole), "{source}");
        }
    }

    #[test]
    fn a_loop_reads_only_what_its_body_does() {
        let program = compile("self.list.exists(i, i.a == 'two')");
        assert_eq!(masked(&program, &sample()), value!({"list": [{"a": "one"}, {"a": "two"}]}));
    }

    #[test]
    fn only_a_text_that_every_match_has_is_a_telltale() {
        for (source, expected) in [
            ("self.list.exists(i, i.a.startsWith('tw'))", Some("tw")),
            ("self.key == 'b' && 'long' == self.map.a && self.none != 'longer'", Some("long")),
            ("self.key == 'a' || self.key in ['b', 'c']", Some("a b c")),
            ("self.key == 'a' || has(self.map)", None),
            ("!(self.key == 'a')", None),
            ("self.list.all(i, i.a == 'one')", None),
            ("['x'].exists(i, i == 'x' && has(self.key))", None),
            ("self.key.upperAscii() == 'B'", None),
            ("'ab'.endsWith(self.key)", None),
            ("self.key.matches('^a.*:2[.]13\\\\.[0-9]+$')", Some(":2.13.")),
            ("self.key.matches('x(?:abc|de)+y?')", Some("abc de")),
            ("self.key.matches('abc?d*')", Some("ab")),
            ("self.key.matches('(abc)?(def){0,2}')", None),
            ("self.key.matches('abc|')", None),
            ("self.key.matches('(?i)abc')", None),
        ] {
            assert_eq!(compile(source).telltales("self").map(|texts| texts.join(" ")).as_deref(), expected, "{source}");
        }
    }
}
