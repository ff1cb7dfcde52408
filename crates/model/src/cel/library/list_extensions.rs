//! The functions of cel-go's `lists` extension in its version 3, which new expressions may use from 1.35 on.

use super::cost::{self, Cost};
use super::{Function, Implementation, function};
use crate::Release;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalResult, fail};
use crate::cel::eval::Val;

/// What `sortBy` is expanded to. No expression can spell it.
pub(in crate::cel) const SORT_BY_KEYS: &str = "@sortByAssociatedKeys";

/// The longest list that `lists.range` makes from 1.37 on. Before, only its cost limits it.
const MAX_RANGE: i64 = 1_000_000;

/// What a function does, as far as its price depends on that.
#[derive(Clone, Copy)]
pub(in crate::cel) enum ListWork {
    Slice,
    Flatten,
    Reverse,
    Range,
    Distinct,
    /// Sorts by the list that is the last argument.
    Sort {
        by_texts: bool,
    },
}

const SORT: ListWork = ListWork::Sort { by_texts: false };
const SORT_TEXTS: ListWork = ListWork::Sort { by_texts: true };

pub(super) const FUNCTIONS: &[Function] = &[
    extension("list[A] slice(int, int) list[A]", ListWork::Slice, |args, meter| {
        Val::list(slice_of(args)?.map(|at| args[0].item(at, meter)).collect::<EvalResult<_>>()?)
    }),
    extension("list[list[A]] flatten() list[A]; list[dyn] flatten(int) list[dyn]", ListWork::Flatten, |args, meter| {
        let depth = args.get(1).map_or(Ok(1), Val::int)?.try_into().or_else(|_| fail("level must be non-negative"))?;
        let mut flat = Vec::new();
        flatten(&args[0], depth, &mut flat, meter)?;
        Val::list(flat)
    }),
    extension("list[A] distinct() list[A]", ListWork::Distinct, |args, meter| {
        let mut distinct = Vec::new();
        for (at, item) in args[0].items(meter)?.into_iter().enumerate() {
            if args[0].position(&item, 0..at, meter)?.is_none() {
                distinct.push(item);
            }
        }
        Val::list(distinct)
    }),
    extension("list[A] reverse() list[A]", ListWork::Reverse, |args, meter| {
        Val::list(args[0].items(meter)?.into_iter().rev().collect())
    }),
    extension("lists.range(int) list[int]", ListWork::Range, |args, meter| {
        let size = size_of_range(args, meter)?;
        meter.spend(size)?;
        Val::list((0..size.cast_signed()).map(Val::Int).collect())
    }),
    extension("list[T] sort() list[T] for int uint double bool duration timestamp", SORT, sort),
    extension("list[T] sort() list[T] for string bytes", SORT_TEXTS, sort),
    extension("list[A] @sortByAssociatedKeys(list[T]) list[A] for int uint double bool duration timestamp", SORT, sort),
    extension("list[A] @sortByAssociatedKeys(list[T]) list[A] for string bytes", SORT_TEXTS, sort),
];

const fn extension(signatures: &'static str, work: ListWork, run: Implementation) -> Function {
    Function { is_list_extension: true, ..function(signatures, Cost::List(work), run) }
}

fn slice_of(args: &[Val<'_>]) -> EvalResult<std::ops::Range<usize>> {
    let (length, start, end) = (args[0].length()?, args[1].int()?, args[2].int()?);
    let why = match (usize::try_from(start), usize::try_from(end)) {
        (Ok(start), Ok(end)) if start > end => "start index must be less than or equal to end index".into(),
        (Ok(_), Ok(end)) if end > length => format!("list is length {length}"),
        (Ok(start), Ok(end)) => return Ok(start..end),
        _ => "negative indexes not supported".into(),
    };
    fail(format_args!("cannot slice({start}, {end}), {why}"))
}

fn size_of_range(args: &[Val<'_>], meter: &Meter) -> EvalResult<u64> {
    let size = args[0].int()?;
    match size {
        _ if !meter.since(Release::V1_37) => Ok(size.try_into().unwrap_or(0)),
        ..0 => fail(format_args!("lists.range: size must be non-negative, got {size}")),
        0..=MAX_RANGE => Ok(size.cast_unsigned()),
        _ => fail(format_args!("lists.range: size {size} exceeds maximum allowed ({MAX_RANGE})")),
    }
}

fn flatten<'a>(list: &Val<'a>, depth: u64, flat: &mut Vec<Val<'a>>, meter: &mut Meter) -> EvalResult<()> {
    for item in list.items(meter)? {
        match item.list_kind() {
            Some(_) if depth > 0 => flatten(&item, depth - 1, flat, meter)?,
            _ => flat.push(item),
        }
    }
    Ok(())
}

/// Sorts the first argument by the last, which may be the same list.
fn sort<'a>(args: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    let keys = args[args.len() - 1].items(meter)?;
    if let Some(first) = keys.first().filter(|_| meter.since(Release::V1_35)) {
        let is_scalar = matches!(first, Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::Bool(_));
        if !is_scalar && !is_text(first) && !matches!(first, Val::Duration(_) | Val::Timestamp(_)) {
            return fail("list elements must be comparable");
        }
        if keys.iter().any(|key| key.type_name() != first.type_name()) {
            return fail("list elements must have the same type");
        }
    }
    let items = args[0].items(meter)?;
    Val::sorted(keys.into_iter().zip(items).collect(), meter)
}

fn is_text(value: &Val<'_>) -> bool {
    matches!(value, Val::String(_) | Val::Bytes(_))
}

/// What making a list costs besides its items.
pub(in crate::cel) const BASE_PRICE: u64 = 1 + cost::LIST;

/// The price of comparing one item with another.
pub(in crate::cel) fn comparison_price(of_texts: bool) -> f64 {
    if of_texts { 2.1 } else { 2.0 }
}

/// The price of a call in a run. A call that fails is priced as one that yields a single item.
pub(super) fn price(work: ListWork, args: &[Val<'_>], meter: &mut Meter) -> EvalResult<u64> {
    // Conversions run as in 1.34. A price that grows with the square of a list would make large objects unreadable.
    if !meter.since(Release::V1_35) {
        return Ok(args[0].size() as u64);
    }
    let items = match work {
        ListWork::Slice => slice_of(args).map_or(1, |slice| slice.len() as u64),
        ListWork::Range => size_of_range(args, meter).unwrap_or(1),
        ListWork::Reverse => args[0].length().unwrap_or(1) as u64,
        ListWork::Flatten => {
            let depth = args.get(1).and_then(|depth| u64::try_from(depth.int().ok()?).ok());
            (args[0].length().unwrap_or(1) as u64).saturating_mul(depth.unwrap_or(1))
        }
        ListWork::Distinct | ListWork::Sort { .. } => {
            let compared = &args[args.len() - 1];
            let size = compared.length().unwrap_or(0);
            let of_texts = size > 0 && is_text(&compared.item(0, meter)?);
            (size.saturating_mul(size) as f64 * comparison_price(of_texts)) as u64
        }
    };
    Ok(items.saturating_add(BASE_PRICE))
}
