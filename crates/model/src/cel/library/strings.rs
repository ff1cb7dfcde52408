//! Strings and regular expressions. Positions count characters, not bytes.

use std::cell::RefCell;
use std::rc::Rc;

use super::cost::{self, Cost, UNIT};
use super::{Function, function};
use crate::cel::Pattern;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::{Text, Val};

/// How many of the regular expressions that are not literals a thread keeps compiled.
const RECENT_PATTERNS: usize = 8;

pub(super) const FUNCTIONS: &[Function] = &[
    function("string contains(string) bool", Cost::Contains, |args, _| {
        Ok(args[0].str()?.contains(args[1].str()?).into())
    }),
    function("string startsWith(string) bool", Cost::Affix, |args, _| {
        Ok(args[0].str()?.starts_with(args[1].str()?).into())
    }),
    function("string endsWith(string) bool", Cost::Affix, |args, _| {
        Ok(args[0].str()?.ends_with(args[1].str()?).into())
    }),
    function("string charAt(int) string", UNIT, |args, meter| {
        meter.step(args[1].int()?.clamp(0, args[0].size() as i64) as usize / 4)?;
        let rest = &args[0].str()?[offset(args[0].str()?, &args[1])?..];
        Ok(part(&args[0], &rest[..rest.ceil_char_boundary(1)]))
    }),
    function("string indexOf(string) int; string indexOf(string, int) int", Cost::Traverse, |args, meter| {
        locate(args, meter, |text, wanted, from| {
            let from = from.unwrap_or(0);
            text[from..].find(wanted).map(|at| from + at)
        })
    }),
    function("string lastIndexOf(string) int; string lastIndexOf(string, int) int", Cost::Traverse, |args, meter| {
        locate(args, meter, |text, wanted, last| {
            text[..last.map_or(text.len(), |last| text.floor_char_boundary(last + wanted.len()))].rfind(wanted)
        })
    }),
    function("string lowerAscii() string", Cost::Rewrite, |args, _| {
        Ok(Val::text(&args[0].str()?.to_ascii_lowercase()))
    }),
    function("string upperAscii() string", Cost::Rewrite, |args, _| {
        Ok(Val::text(&args[0].str()?.to_ascii_uppercase()))
    }),
    function("string trim() string", Cost::Rewrite, |args, _| Ok(part(&args[0], args[0].str()?.trim()))),
    function("string substring(int) string; string substring(int, int) string", Cost::Rewrite, |args, _| {
        let text = args[0].str()?;
        if let [_, Val::Int(start), Val::Int(end)] = args
            && start > end
        {
            return fail(format_args!("invalid substring range. start: {start}, end: {end}"));
        }
        let start = offset(text, &args[1])?;
        let end = args.get(2).map_or(Ok(text.len()), |end| offset(text, end))?;
        Ok(part(&args[0], &text[start..end]))
    }),
    function(
        "string replace(string, string) string; string replace(string, string, int) string",
        Cost::Replace,
        replace,
    ),
    function("string split(string) list[string]; string split(string, int) list[string]", Cost::Split, split),
    function("list[string] join() string; list[string] join(string) string", Cost::Join, join),
    function("strings.quote(string) string", Cost::Quote, |args, _| Ok(Val::text(&quote(args[0].str()?)))),
    function("matches(string, string) bool", Cost::MatchAsFunction, matches),
    function("string matches(string) bool", Cost::Match, matches),
    function("string find(string) string", Cost::Find, |args, meter| {
        search(args, meter, |pattern, text, toll| {
            Ok(pattern.find(text, 1, toll)?.pop().map_or("".into(), |hit| part(&args[0], &text[hit])))
        })
    }),
    function(
        "string findAll(string) list[string]; string findAll(string, int) list[string]",
        Cost::Find,
        |args, meter| {
            search(args, meter, |pattern, text, toll| {
                let found = pattern.find(text, limit(args.get(2))?, toll)?;
                Val::list(found.into_iter().map(|hit| part(&args[0], &text[hit])).collect())
            })
        },
    ),
];

/// The byte at which the character with this index starts; the index may be that of the end.
fn offset(text: &str, index: &Val<'_>) -> EvalResult<usize> {
    let index = index.int()?;
    let mut starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    let found = usize::try_from(index).ok().and_then(|index| starts.nth(index));
    found.map_or_else(|| fail(format_args!("index out of range: {index}")), Ok)
}

/// The index of a match. `find` is given the text, what is wanted, and the offset that the third argument names.
fn locate<'a>(
    args: &[Val<'a>],
    meter: &mut Meter,
    find: fn(&str, &str, Option<usize>) -> Option<usize>,
) -> EvalResult<Val<'a>> {
    let text = args[0].str()?;
    let wanted = args[1].str()?;
    meter.step(wanted.len())?;
    let found = match args.get(2) {
        Some(index) if wanted.is_empty() && meter.since(crate::Release::V1_37) => {
            Some(if index.int()? > text.chars().count() as i64 { text.len() } else { offset(text, index)? })
        }
        Some(index) if wanted.is_empty() => return Ok(index.clone()),
        Some(index) if index.int()? >= text.chars().count() as i64 => None,
        Some(index) => find(text, wanted, Some(offset(text, index)?)),
        None => find(text, wanted, None),
    };
    Ok(Val::Int(found.map_or(-1, |offset| text[..offset].chars().count() as i64)))
}

/// A slice of the string `whole`, which is not copied if `whole` lies in an object.
fn part<'a>(whole: &Val<'a>, slice: &str) -> Val<'a> {
    match whole {
        Val::String(Text::Borrowed(whole)) => {
            let start = slice.as_ptr().addr() - whole.as_ptr().addr();
            whole[start..start + slice.len()].into()
        }
        _ => Val::text(slice),
    }
}

/// A count that is negative or absent is no limit.
fn limit(count: Option<&Val<'_>>) -> EvalResult<usize> {
    Ok(count.map_or(Ok(-1), Val::int)?.try_into().unwrap_or(usize::MAX))
}

fn replace<'a>(args: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    let text = args[0].str()?;
    let old = args[1].str()?;
    let new = args[2].str()?;
    let most = limit(args.get(3))?;
    meter.step(old.len())?;
    meter.step(text.matches(old).take(most).count().saturating_mul(new.len()))?;
    Ok(Val::text(&text.replacen(old, new, most)))
}

fn split<'a>(args: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    let text = args[0].str()?;
    let separator = args[1].str()?;
    let most = limit(args.get(2))?;
    meter.step(separator.len())?;
    let mut pay = |slice| -> EvalResult<Val<'a>> {
        meter.step(5)?;
        Ok(part(&args[0], slice))
    };
    if !separator.is_empty() {
        return Val::list(text.splitn(most, separator).map(pay).collect::<EvalResult<_>>()?);
    }
    let characters = text.char_indices().take(most).enumerate().map(|(count, (at, character))| {
        pay(&text[at..if count + 1 == most { text.len() } else { at + character.len_utf8() }])
    });
    Val::list(characters.collect::<EvalResult<_>>()?)
}

fn join<'a>(args: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    let separator = args.get(1).map_or(Ok(""), Val::str)?;
    let mut joined = String::new();
    for index in 0..args[0].length()? {
        let item = args[0].item(index, meter)?;
        meter.step(item.size() + separator.len())?;
        let Ok(text) = item.str() else {
            meter.charge(1)?;
            return fail(format_args!("join: invalid input: {}", item.spell()?));
        };
        joined.extend([if index == 0 { "" } else { separator }, text]);
    }
    meter.charge(cost::scan_twice(joined.chars().count() as u64))?;
    Ok(Val::text(&joined))
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(character) {
            Some(at) => quoted.extend(['\\', char::from(b"abfnrtv\\\""[at])]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}

/// A text in quotes as Go's messages have it, with what cannot be printed escaped too.
pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    for character in quote(text).chars() {
        match u32::from(character) {
            code if character.is_ascii_control() => quoted += &format!("\\x{code:02x}"),
            code @ ..=0xffff if !is_printable(character) => quoted += &format!("\\u{code:04x}"),
            code if !is_printable(character) => quoted += &format!("\\U{code:08x}"),
            _ => quoted.push(character),
        }
    }
    quoted
}

/// Whether Go prints the character as it is. Rust escapes the same characters, provided that they follow a letter.
fn is_printable(character: char) -> bool {
    character.is_ascii() || format!("a{character}").escape_debug().count() == 2
}

fn matches<'a>(args: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    search(args, meter, |pattern, text, toll| Ok(pattern.is_match(text, toll)?.into()))
}

fn search<'a>(
    args: &[Val<'a>],
    meter: &mut Meter,
    run: impl FnOnce(&Pattern, &str, crate::Toll<'_, EvalError>) -> EvalResult<Val<'a>>,
) -> EvalResult<Val<'a>> {
    let text = args[0].str()?;
    match &args[1] {
        Val::Pattern(pattern) => run(pattern, text, &mut |steps| meter.step(steps)),
        source => run(&*recent_pattern(source.str()?, meter)?, text, &mut |steps| meter.step(steps)),
    }
}

/// Compiles a pattern, or reuses a recent one: those from a policy's parameters are the same from one request to the
/// next.
fn recent_pattern(source: &str, meter: &mut Meter) -> EvalResult<Rc<Pattern>> {
    thread_local!(static RECENT: RefCell<Vec<Rc<Pattern>>> = const { RefCell::new(Vec::new()) });
    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.iter().find(|known| known.source() == source) {
            return Ok(Rc::clone(known));
        }
        let pattern = Pattern::new(source);
        meter.step(pattern.as_ref().map_or_else(|error| error.work(), Pattern::preparation))?;
        let pattern = Rc::new(pattern.map_err(EvalError::new)?);
        recent.truncate(RECENT_PATTERNS - 1);
        recent.insert(0, Rc::clone(&pattern));
        Ok(pattern)
    })
}
