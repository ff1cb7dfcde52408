//! `'%s has %d'.format([name, count])`, with numbers as Kubernetes prints them for American English.

use std::fmt::Write;

use super::cost::Cost;
use super::strings::quote;
use super::{Function, function};
use crate::cel::Type;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, Outcome, fail};
use crate::cel::eval::Val;

const DEFAULT_PRECISION: u8 = 6;
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

pub(super) const FUNCTIONS: &[Function] =
    &[function("string format(list[dyn]) string", Cost::Scan(0, 1), |args, meter| {
        let (mut out, mut indexes) = (String::new(), 0..args[1].length()?);
        for piece in pieces(args[0].str()?) {
            match piece.map_err(EvalError::new)? {
                Piece::Text(text) => out.push_str(text),
                Piece::Clause(verb, precision) => {
                    let Some(index) = indexes.next() else { return fail(TOO_FEW) };
                    let text = print(verb, precision, &args[1].item(index, meter)?, meter)?;
                    meter.step(text.len())?;
                    out.push_str(&text);
                }
            }
        }
        Ok(Val::text(&out))
    })];

const TOO_FEW: &str = "the format has more clauses than there are values";

enum Piece<'a> {
    Text(&'a str),
    Clause(char, u8),
}

fn pieces(mut rest: &str) -> impl Iterator<Item = Result<Piece<'_>, &'static str>> {
    std::iter::from_fn(move || {
        let Some(clause) = rest.strip_prefix('%') else {
            let text;
            (text, rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
            return (!text.is_empty()).then_some(Ok(Piece::Text(text)));
        };
        let (precision, after) = clause.strip_prefix('.').map_or((Some(DEFAULT_PRECISION), clause), |digits| {
            let (digits, after) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
            (digits.parse().ok(), after)
        });
        rest = after.get(1..).unwrap_or_default();
        Some(match (after.chars().next(), precision) {
            (Some('%'), _) if after == clause => Ok(Piece::Text("%")),
            (Some(verb @ ('s' | 'd' | 'f' | 'e' | 'b' | 'o' | 'x' | 'X')), Some(precision)) => {
                Ok(Piece::Clause(verb, precision))
            }
            _ => Err("a clause of the format is none of %s, %d, %f, %e, %b, %o, %x and %X"),
        })
    })
}

/// Checks a literal format against the types of the items of a literal list.
pub(in crate::cel) fn check_format(format: &str, types: &[Type]) -> Result<(), String> {
    let mut types = types.iter().map(Type::bare);
    for piece in pieces(format) {
        let Piece::Clause(verb, _) = piece? else { continue };
        let given = types.next().ok_or(TOO_FEW)?;
        let fits = match given {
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
            return Err(format!("%{verb} cannot print a value of type {given}"));
        }
    }
    types.next().map_or(Ok(()), |_| Err("the format has fewer clauses than there are values".to_owned()))
}

fn print(verb: char, precision: u8, value: &Val<'_>, meter: &mut Meter) -> Outcome<String> {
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
        ('s', Val::Items(..) | Val::List(_) | Val::Entries(..) | Val::Map(_)) => {
            let mut out = String::new();
            write_literal(value, &mut out, meter)?;
            out
        }
        ('s', _) if value.opaque().is_err() => value.spell()?,
        ('b', Val::Bool(truth)) => whole("", (*truth).into()),
        ('d' | 'b' | 'o' | 'x' | 'X', Val::Int(number)) => {
            whole(if *number < 0 { "-" } else { "" }, number.unsigned_abs())
        }
        ('d' | 'b' | 'o' | 'x' | 'X', Val::Uint(number)) => whole("", *number),
        ('x' | 'X', Val::String(text)) => hexadecimal(text.as_bytes(), verb),
        ('x' | 'X', Val::Bytes(bytes)) => hexadecimal(bytes, verb),
        ('f' | 'e', Val::Double(number)) => real(*number, verb, precision.into()),
        ('f' | 'e', Val::String(text)) if ["NaN", "Infinity", "-Infinity"].contains(&&**text) => {
            real(text.parse().unwrap_or(f64::NAN), verb, 0)
        }
        _ => return fail(format_args!("%{verb} cannot print a value of type {}", value.type_name())),
    })
}

fn hexadecimal(bytes: &[u8], verb: char) -> String {
    let digits = if verb == 'x' { b"0123456789abcdef" } else { b"0123456789ABCDEF" };
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(digits[usize::from(digit)])).collect()
}

fn real(number: f64, verb: char, precision: usize) -> String {
    let (mut out, size) = (String::from(if number < 0.0 { "-" } else { "" }), number.abs());
    if !number.is_finite() {
        return out + if number.is_nan() { "NaN" } else { "∞" };
    }
    if verb == 'e' {
        // The precision has no effect on this clause.
        let scientific = format!("{size:.6e}");
        let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
        let _ = write!(out, "{digits}×10{}", if exponent.starts_with('-') { "⁻" } else { "" });
        out.extend(
            format!("{:0>2}", exponent.trim_start_matches('-'))
                .bytes()
                .map(|digit| SUPERSCRIPTS[usize::from(digit - b'0')]),
        );
        return out;
    }
    let fixed = format!("{size:.precision$}");
    let point = fixed.find('.').unwrap_or(fixed.len());
    for (at, digit) in fixed.char_indices() {
        out.extend((at > 0 && at < point && (point - at).is_multiple_of(3)).then_some(',').into_iter().chain([digit]));
    }
    out
}

/// Within a list or a map, values are written as CEL would have them.
fn write_literal(value: &Val<'_>, out: &mut String, meter: &mut Meter) -> Outcome<()> {
    meter.step(10 + value.size())?;
    let text = match value {
        Val::Items(..) | Val::List(_) | Val::Entries(..) | Val::Map(_) => {
            out.push(if value.is_map() { '{' } else { '[' });
            let start = out.len();
            value.each(meter, |key, item, meter| {
                out.push_str(if out.len() == start { "" } else { ", " });
                if value.is_map() {
                    write_literal(&key, out, meter)?;
                    out.push(':');
                }
                write_literal(&item, out, meter).map(|()| true)
            })?;
            if value.is_map() { "}" } else { "]" }.to_owned()
        }
        Val::String(text) => quote(text),
        Val::Bytes(bytes) => format!("b{}", quote(&String::from_utf8_lossy(bytes))),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::Double(_) => quote(&value.spell()?),
        Val::Timestamp(_) => format!("timestamp({})", quote(&value.spell()?)),
        Val::Duration(_) => format!("duration({})", quote(&value.spell()?)),
        _ => print('s', 0, value, meter)?,
    };
    out.push_str(&text);
    meter.step(text.len())
}
