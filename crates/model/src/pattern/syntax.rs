//! From a pattern's text to a tree: groups, alternatives, repetitions and flags.

use std::collections::BTreeMap;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};

use super::{PatternError, TOO_LARGE};

/// The most for one count, and for the product of counts inside one another.
const MAX_COPIES: u32 = 1000;
/// How deep the tree may be. Building its automaton takes a stack frame for each level.
const MAX_DEPTH: usize = 250;
/// The steps that reading may take: enough for 400 Unicode classes.
const MAX_WORK: usize = 2_000_000;
const WORK_PER_ATOM: usize = 10;

pub(super) type PatternResult<T> = Result<T, PatternError>;

pub(super) struct Tree {
    pub root: PatternNode,
    /// Each set of characters once, with the number by which nodes refer to it.
    pub classes: BTreeMap<Vec<ClassUnicodeRange>, usize>,
    pub work: usize,
}

pub(super) enum PatternNode {
    Class(usize),
    Look(Look),
    Sequence(Vec<PatternNode>),
    /// The earlier ones are preferred.
    Alternatives(Vec<PatternNode>),
    Repeat(Box<PatternNode>, Count),
}

#[derive(Clone, Copy)]
pub(super) struct Count {
    pub least: u32,
    pub most: Option<u32>,
    pub is_greedy: bool,
}

/// A node, with what the limits need to know about it.
struct MeasuredNode {
    node: PatternNode,
    depth: usize,
    /// How often its most repeated part has to be spelt out.
    copies: u32,
}

impl MeasuredNode {
    fn leaf(node: PatternNode) -> Self {
        Self { node, depth: 1, copies: 1 }
    }

    fn join(mut pieces: Vec<Self>, node: fn(Vec<PatternNode>) -> PatternNode) -> Self {
        if pieces.len() == 1 {
            return pieces.remove(0);
        }
        Self {
            depth: 1 + pieces.iter().map(|piece| piece.depth).max().unwrap_or(0),
            copies: pieces.iter().map(|piece| piece.copies).max().unwrap_or(1),
            node: node(pieces.into_iter().map(|piece| piece.node).collect()),
        }
    }
}

/// What has been read between a pair of parentheses, or outside all.
#[derive(Default)]
struct OpenGroup {
    alternatives: Vec<MeasuredNode>,
    sequence: Vec<MeasuredNode>,
}

impl OpenGroup {
    fn end_alternative(&mut self) {
        self.alternatives.push(MeasuredNode::join(std::mem::take(&mut self.sequence), PatternNode::Sequence));
    }

    fn finish(mut self) -> MeasuredNode {
        self.end_alternative();
        MeasuredNode::join(self.alternatives, PatternNode::Alternatives)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    /// `i`
    pub ignores_case: bool,
    /// `m`
    anchors_lines: bool,
    /// `s`
    dot_takes_newline: bool,
    /// `U`
    swaps_greed: bool,
}

#[derive(Default)]
pub(super) struct Parser<'a> {
    source: &'a str,
    pub rest: &'a str,
    pub flags: Flags,
    group: OpenGroup,
    /// The groups around the present one, each with the flags that hold again when it goes on.
    outer: Vec<(OpenGroup, Flags)>,
    classes: BTreeMap<Vec<ClassUnicodeRange>, usize>,
    work: usize,
}

pub(super) fn parse(source: &str) -> PatternResult<Tree> {
    let mut parser = Parser { source, rest: source, ..Parser::default() };
    parser.read_all().map_err(|error| PatternError { work: error.work + parser.work, ..error })?;
    Ok(Tree { root: parser.group.finish().node, classes: parser.classes, work: parser.work })
}

impl Parser<'_> {
    fn read_all(&mut self) -> PatternResult<()> {
        while !self.rest.is_empty() {
            if !self.repetition()? {
                self.element()?;
            }
        }
        if self.outer.is_empty() { Ok(()) } else { Err(PatternError::new("missing closing )", self.source)) }
    }

    pub fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    pub fn take(&mut self, wanted: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(wanted) else { return false };
        self.rest = rest;
        true
    }

    /// An error that quotes what has been read since the input was `start`.
    pub fn error_since(&self, start: &str, problem: &'static str) -> PatternError {
        PatternError::new(problem, &start[..start.len() - self.rest.len()])
    }

    pub fn spend(&mut self, steps: usize) -> PatternResult<()> {
        crate::effort::spend(steps);
        self.work += steps;
        if self.work > MAX_WORK { Err(PatternError::new(TOO_LARGE, self.source)) } else { Ok(()) }
    }

    fn push(&mut self, piece: MeasuredNode) -> PatternResult<()> {
        if piece.depth > MAX_DEPTH {
            return Err(PatternError::new("expression nests too deeply", self.source));
        }
        self.group.sequence.push(piece);
        self.spend(WORK_PER_ATOM)
    }

    fn push_class(&mut self, class: &ClassUnicode) -> PatternResult<()> {
        let fresh = self.classes.len();
        let number = *self.classes.entry(class.ranges().to_vec()).or_insert(fresh);
        self.push(MeasuredNode::leaf(PatternNode::Class(number)))
    }

    /// Reads anything but a repetition.
    fn element(&mut self) -> PatternResult<()> {
        if let Some(look) = self.assertion() {
            self.push(MeasuredNode::leaf(PatternNode::Look(look)))
        } else if self.rest.starts_with('(') {
            self.open_group()
        } else if self.take(")") {
            let (outer, flags) = self.outer.pop().ok_or_else(|| PatternError::new("unexpected )", self.source))?;
            self.flags = flags;
            let inner = std::mem::replace(&mut self.group, outer);
            self.push(inner.finish())
        } else if self.take("|") {
            self.group.end_alternative();
            Ok(())
        } else if self.take(r"\Q") {
            while !self.take(r"\E")
                && let Some(character) = self.next()
            {
                let class = self.literal(character.into())?;
                self.push_class(&class)?;
            }
            Ok(())
        } else {
            let class = self.one_character()?;
            self.push_class(&class)
        }
    }

    fn assertion(&mut self) -> Option<Look> {
        let (start, end) =
            if self.flags.anchors_lines { (Look::StartLF, Look::EndLF) } else { (Look::Start, Look::End) };
        let signs = [
            ("^", start),
            ("$", end),
            (r"\A", Look::Start),
            (r"\z", Look::End),
            (r"\b", Look::WordAscii),
            (r"\B", Look::WordAsciiNegate),
        ];
        signs.into_iter().find(|(sign, _)| self.take(sign)).map(|(_, look)| look)
    }

    fn one_character(&mut self) -> PatternResult<ClassUnicode> {
        if self.take(".") {
            let newline = (!self.flags.dot_takes_newline).then(|| ClassUnicodeRange::new('\n', '\n'));
            let mut any = ClassUnicode::new(newline);
            any.negate();
            return Ok(any);
        }
        if self.rest.starts_with('[') {
            return self.bracketed();
        }
        if let Some(class) = self.class_escape()? {
            return Ok(class);
        }
        let code =
            if self.rest.starts_with('\\') { self.character_escape()? } else { self.next().map_or(0, u32::from) };
        self.literal(code)
    }

    /// Nothing reads what a group has captured, so all groups are alike.
    fn open_group(&mut self) -> PatternResult<()> {
        let start = self.rest;
        let outer_flags = self.flags;
        let is_named = |opening| start.strip_prefix(opening).is_some_and(|name: &str| !name.is_empty());
        if is_named("(?<") || is_named("(?P<") {
            const BAD_NAME: &str = "invalid named capture";
            let (opening, rest) = start.split_once('>').ok_or_else(|| PatternError::new(BAD_NAME, start))?;
            self.rest = rest;
            let name = opening.split_once('<').map_or("", |(_, name)| name);
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(self.error_since(start, BAD_NAME));
            }
        } else if self.take("(?") {
            let end = self.set_flags().ok_or_else(|| self.error_since(start, "invalid or unsupported Perl syntax"))?;
            if end == ')' {
                return Ok(());
            }
        } else {
            self.take("(");
        }
        self.outer.push((std::mem::take(&mut self.group), outer_flags));
        Ok(())
    }

    /// Reads flags such as `i-s`, and returns the `:` or `)` that ends them.
    fn set_flags(&mut self) -> Option<char> {
        let mut is_on = true;
        let mut previous = '?';
        loop {
            let letter = self.next()?;
            match letter {
                'i' => self.flags.ignores_case = is_on,
                'm' => self.flags.anchors_lines = is_on,
                's' => self.flags.dot_takes_newline = is_on,
                'U' => self.flags.swaps_greed = is_on,
                '-' if is_on => is_on = false,
                ':' | ')' if previous != '-' => return Some(letter),
                _ => return None,
            }
            previous = letter;
        }
    }

    /// Applies `*`, `+`, `?` or `{n,m}` to the last piece, if one of them follows.
    fn repetition(&mut self) -> PatternResult<bool> {
        let start = self.rest;
        let Some(count) = self.count()? else { return Ok(false) };
        let Some(piece) = self.group.sequence.pop() else {
            return Err(self.error_since(start, "missing argument to repetition operator"));
        };
        let copies = match count.most {
            Some(0) => 1,
            most => piece.copies * most.unwrap_or(count.least).max(1),
        };
        if copies > MAX_COPIES {
            return Err(self.error_since(start, "invalid repeat count"));
        }
        if self.count()?.is_some() {
            return Err(self.error_since(start, "invalid nested repetition operator"));
        }
        self.push(MeasuredNode {
            node: PatternNode::Repeat(Box::new(piece.node), count),
            depth: piece.depth + 1,
            copies,
        })?;
        Ok(true)
    }

    fn count(&mut self) -> PatternResult<Option<Count>> {
        let start = self.rest;
        let (least, most) = if self.take("*") {
            (0, None)
        } else if self.take("+") {
            (1, None)
        } else if self.take("?") {
            (0, Some(1))
        } else if let Some((least, most, rest)) = braced_count(start) {
            self.rest = rest;
            (least, most)
        } else {
            return Ok(None);
        };
        if !(least..=MAX_COPIES).contains(&most.unwrap_or(least)) {
            return Err(self.error_since(start, "invalid repeat count"));
        }
        Ok(Some(Count { least, most, is_greedy: self.take("?") == self.flags.swaps_greed }))
    }
}

/// `{n}`, `{n,}` or `{n,m}`, and what follows. Any other brace is an ordinary character.
fn braced_count(text: &str) -> Option<(u32, Option<u32>, &str)> {
    let (least, rest) = number(text.strip_prefix('{')?)?;
    let (most, rest) = match rest.strip_prefix(',') {
        None => (Some(least), rest),
        Some(rest) => number(rest).map_or((None, rest), |(most, rest)| (Some(most), rest)),
    };
    Some((least, most, rest.strip_prefix('}')?))
}

fn number(text: &str) -> Option<(u32, &str)> {
    match text.split_at(text.bytes().take_while(u8::is_ascii_digit).count()) {
        ("", _) => None,
        (digits, _) if digits.len() > 1 && digits.starts_with('0') => None,
        (digits, rest) => Some((digits.parse().unwrap_or(u32::MAX), rest)),
    }
}
