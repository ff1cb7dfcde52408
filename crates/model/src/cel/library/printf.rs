//! `'%s has %d'.format([name, count])`, with numbers as Kubernetes prints them for American English.

use std::fmt::Write;

use super::cost::Cost;
use super::strings::quoted;
use super::{Function, function};
use crate::cel::Type;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::eval::Val;

const DEFAULT_PRECISION: u8 = 6;
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

pub(super) const FUNCTIONS: &[Function] = &[function("string format(list[dyn]) string", Cost::Print, |args, meter| {
    let mut out = String::new();
    let count = args[1].length()?;
    let mut indexes = 0..count;
    for piece in pieces(args[0].str()?) {
        match piece {
            FormatPiece::Text(text) => out.push_str(text),
            FormatPiece::Clause(clause) => {
                let Some(index) = indexes.next() else { return fail(format_args!("index {count} out of range")) };
                let (verb, precision) = clause.map_err(EvalError::new)?;
                let text = print(verb, precision, &args[1].item(index, meter)?, meter)?;
                meter.step(text.len())?;
                out.push_str(&text);
            }
        }
    }
    Ok(Val::text(&out))
})];

enum FormatPiece<'a> {
    Text(&'a str),
    /// A verb with its precision.
    Clause(Result<(char, u8), String>),
}

fn pieces(mut rest: &str) -> impl Iterator<Item = FormatPiece<'_>> {
    std::iter::from_fn(move || {
        let Some(clause) = rest.strip_prefix('%') else {
            let text;
            (text, rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
            return (!text.is_empty()).then_some(FormatPiece::Text(text));
        };
        let (precision, after) = clause.strip_prefix('.').map_or((Some(DEFAULT_PRECISION), clause), |digits| {
            let (digits, after) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
            (digits.parse().ok(), after)
        });
        rest = after.get(1..).unwrap_or_default();
        let unreadable = "could not parse formatting clause";
        Some(FormatPiece::Clause(match (after.chars().next(), precision) {
            (Some('%'), _) if after == clause => return Some(FormatPiece::Text("%")),
            (None, _) if clause.is_empty() => Err("unexpected end of string".into()),
            (None, _) | (_, None) => Err(format!("{unreadable}: error while parsing precision")),
            (Some(verb @ ('s' | 'd' | 'f' | 'e' | 'b' | 'o' | 'x' | 'X')), Some(precision)) => Ok((verb, precision)),
            (Some(verb), _) => Err(format!("{unreadable}: unrecognized formatting clause \"{verb}\"")),
        }))
    })
}

/// Checks a literal format against the types of the items of a literal list. A fault comes with the item that has it.
pub(in crate::cel) fn check_format(format: &str, types: &[Type]) -> Result<(), (Option<usize>, String)> {
    let mut used = 0;
    for piece in pieces(format) {
        let FormatPiece::Clause(clause) = piece else { continue };
        let given = types.get(used).ok_or_else(|| (None, format!("index {used} out of range")))?;
        let (verb, _) = clause.map_err(|why| (None, why))?;
        let fits = match given.bare() {
            Type::Dyn | Type::Open => true,
            Type::Int | Type::Uint => "sdboxX".contains(verb),
            Type::Double => "sfe".contains(verb),
            Type::Bool => "sb".contains(verb),
            Type::String => "sfexX".contains(verb),
            Type::Bytes => "sxX".contains(verb),
            Type::Optional(_) | Type::Opaque(_) | Type::Object(_) => false,
            _ => verb == 's',
        };
        if !fits {
            return Err((Some(used), unprintable(verb, given.plain_name(true))));
        }
        used += 1;
    }
    if used < types.len() {
        return Err((
            None,
            format!("too many arguments supplied to string.format (expected {used}, got {})", types.len()),
        ));
    }
    Ok(())
}

fn unprintable(verb: char, given: &str) -> String {
    let rule = match verb {
        'b' => "only integers and bools can be formatted as binary",
        'd' => "decimal clause can only be used on integers",
        'e' => "scientific clause can only be used on doubles",
        'f' => "fixed-point clause can only be used on doubles",
        'o' => "octal clause can only be used on integers",
        'x' | 'X' => "only integers, byte buffers, and strings can be formatted as hex",
        _ => {
            "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, durations, and timestamps"
        }
    };
    format!("error during formatting: {rule}, was given {given}")
}

fn print(verb: char, precision: u8, value: &Val<'_>, meter: &mut Meter) -> EvalResult<String> {
    let whole = |sign: &str, number: u64| match verb {
        'b' => format!("{sign}{number:b}"),
        'o' => format!("{sign}{number:o}"),
        'x' => format!("{sign}{number:x}"),
        'X' => format!("{sign}{number:X}"),
        _ => format!("{sign}{number}"),
    };
    Ok(match (verb, value) {
        ('s', Val::Null) => "null".to_owned(),
        ('s', Val::Type(name)) => (*name).to_owned(),
        ('s', Val::Items(..) | Val::List(_) | Val::Entries(..) | Val::Map(_)) => literal(value, meter)?,
        ('s', _) if !matches!(value, Val::Opaque(_) | Val::Optional(_)) => value.spell().or_else(|why| {
            fail(format_args!("error during formatting: could not convert argument \"{why}\" to string"))
        })?,
        ('b', Val::Bool(truth)) => whole("", (*truth).into()),
        ('d' | 'b' | 'o' | 'x' | 'X', Val::Int(number)) => {
            whole(if *number < 0 { "-" } else { "" }, number.unsigned_abs())
        }
        ('d' | 'b' | 'o' | 'x' | 'X', Val::Uint(number)) => whole("", *number),
        ('x' | 'X', Val::String(text)) => hexadecimal(text.as_bytes(), verb),
        ('x' | 'X', Val::Bytes(bytes)) => hexadecimal(bytes, verb),
        ('f' | 'e', Val::Double(number)) => real(*number, verb, precision.into()),
        ('f' | 'e', Val::String(text)) if ["NaN", "Infinity", "-Infinity"].contains(&&**text) => {
            real(text.parse().unwrap_or(f64::NAN), verb, precision.into())
        }
        _ => return fail(unprintable(verb, value.type_name())),
    })
}

fn hexadecimal(bytes: &[u8], verb: char) -> String {
    let digits = if verb == 'x' { b"0123456789abcdef" } else { b"0123456789ABCDEF" };
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(digits[usize::from(digit)])).collect()
}

fn real(number: f64, verb: char, precision: usize) -> String {
    let mut out = String::from(if number < 0.0 { "-" } else { "" });
    let size = number.abs();
    if !number.is_finite() {
        out += if number.is_nan() { "NaN" } else { "∞" };
        return if verb == 'e' { format!("{out:>precision$}") } else { out };
    }
    if verb == 'e' {
        // Kubernetes takes the precision of this clause for its width.
        let scientific = format!("{size:.6e}");
        let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
        let _ = write!(out, "{digits}×10{}", if exponent.starts_with('-') { "⁻" } else { "" });
        out.extend(
            format!("{:0>2}", exponent.trim_start_matches('-'))
                .bytes()
                .map(|digit| SUPERSCRIPTS[usize::from(digit - b'0')]),
        );
        return format!("{out:>precision$}");
    }
    let fixed = format!("{size:.precision$}");
    let point = fixed.find('.').unwrap_or(fixed.len());
    for (at, digit) in fixed.char_indices() {
        out.extend((at > 0 && at < point && (point - at).is_multiple_of(3)).then_some(',').into_iter().chain([digit]));
    }
    out
}

/// Within a list or a map, values are written as CEL would have them.
fn literal(value: &Val<'_>, meter: &mut Meter) -> EvalResult<String> {
    meter.step(10 + value.size())?;
    let text = match value {
        Val::Items(..) | Val::List(_) | Val::Entries(..) | Val::Map(_) => {
            let mut entries = Vec::new();
            value.each(meter, |key, item, meter| {
                if matches!(key, Val::Null | Val::Double(_)) {
                    let why = "no formatting function for map key of type";
                    return fail(format_args!("error during formatting: {why} {}", key.type_name()));
                }
                let key = if value.is_map() { literal(&key, meter)? } else { String::new() };
                entries.push((key, literal(&item, meter)?));
                Ok(true)
            })?;
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            let spell = |(key, item): (String, String)| if key.is_empty() { item } else { format!("{key}:{item}") };
            let inside = entries.into_iter().map(spell).collect::<Vec<_>>().join(", ");
            if value.is_map() { format!("{{{inside}}}") } else { format!("[{inside}]") }
        }
        Val::String(text) => quoted(text),
        Val::Bytes(_) => format!("b{}", quoted(&print('s', 0, value, meter)?)),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::Double(_) => quoted(&value.spell()?),
        Val::Timestamp(_) => format!("timestamp({})", quoted(&value.spell()?)),
        Val::Duration(_) => format!("duration({})", quoted(&value.spell()?)),
        Val::Opaque(_) | Val::Optional(_) => {
            return fail(format_args!("error during formatting: no formatting function for {}", value.type_name()));
        }
        _ => print('s', 0, value, meter)?,
    };
    meter.step(text.len())?;
    Ok(text)
}
