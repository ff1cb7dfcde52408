//! Equality and order of run-time values.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::{Key, Opaque, Val};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::types::ListIdentity;
use crate::{Release, Value, json};

impl Val<'_> {
    /// Values of different types are unequal, except that numbers are all of one kind.
    pub fn equals(&self, other: &Self, meter: &mut Meter) -> EvalResult<bool> {
        meter.step(1)?;
        Ok(match (self, other) {
            (Self::String(left), Self::String(right)) => {
                meter.read(left.len().min(right.len()))?;
                **left == **right
            }
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::Optional(Some(left)), Self::Optional(Some(right))) => left.inner.equals(&right.inner, meter)?,
            (Self::Type(left), Self::Type(right)) => left == right,
            (Self::Object(left), Self::Object(right)) => left.inner.equals(&right.inner, meter)?,
            (Self::Null, _) | (_, Self::Null) => false,
            (Self::Opaque(left), _) => {
                meter.read(self.size().min(other.size()))?;
                left.equals(other.opaque()?)?
            }
            _ if self.has_schema() && self.type_name() != other.type_name() => return Err(EvalError::NoSuchOverload),
            _ if self.size() != other.size() => false,
            (Self::Items(..) | Self::List(_), Self::Items(..) | Self::List(_)) => self.has_items_of(other, meter)?,
            _ if self.is_map() && other.is_map() => self.each(meter, |key, value, meter| {
                other.entry(&key, meter)?.map_or(Ok(false), |theirs| value.equals(&theirs, meter))
            })?,
            _ => {
                meter.read(self.size().min(other.size()))?;
                self.rounded_ordering(other) == Some(Ordering::Equal)
            }
        })
    }

    /// Compares lists of one length. The order does not matter if the left one is a set or has keys.
    fn has_items_of(&self, other: &Self, meter: &mut Meter) -> EvalResult<bool> {
        let kind = self.list_kind().ok_or(EvalError::NoSuchOverload)?;
        self.check_set_operands(kind, other, meter)?;
        let in_order =
            self.each(meter, |index, item, meter| item.equals(&other.item(index.int()? as usize, meter)?, meter))?;
        if in_order || *kind == ListIdentity::Ordered {
            return Ok(in_order);
        }
        let mine = self.items(meter)?;
        let places = places(&mine, kind, meter)?;
        let mut matched = HashSet::new();
        let has_all = other.each(meter, |_, item, meter| {
            let Some(place) = places.get(&item.identity(kind, meter)?) else { return Ok(false) };
            matched.insert(*place);
            mine[*place].equals(&item, meter)
        })?;
        // Before 1.37, a list that repeats an item may lack another.
        Ok(has_all && (matched.len() == places.len() || !meter.since(Release::V1_37)))
    }

    /// From 1.37 on, `==` and `+` refuse a set on their left if either side has lists or objects for items.
    fn check_set_operands(&self, kind: &ListIdentity, other: &Self, meter: &mut Meter) -> EvalResult<()> {
        if *kind != ListIdentity::Set || !meter.since(Release::V1_37) {
            return Ok(());
        }
        for list in [self, other] {
            if !list.each(meter, |_, item, _| Ok(!item.is_map() && item.list_kind().is_none()))? {
                return fail("listSet operations are only supported on lists of scalar values");
            }
        }
        Ok(())
    }

    /// Joins lists. A set takes only what it lacks, and a list with keys replaces the items that have the same.
    pub fn concatenate(&self, other: &Self, meter: &mut Meter) -> EvalResult<Self> {
        let kind = self.list_kind().ok_or(EvalError::NoSuchOverload)?;
        let mut items = self.items(meter)?;
        let more = other.items(meter)?;
        if *kind == ListIdentity::Ordered {
            items.extend(more);
            return Self::list(items);
        }
        self.check_set_operands(kind, other, meter)?;
        let mut places = places(&items, kind, meter)?;
        for item in more {
            let place = *places.entry(item.identity(kind, meter)?).or_insert(items.len());
            match items.get_mut(place) {
                Some(known) => *known = item,
                None => items.push(item),
            }
        }
        Self::list_of_kind(items, kind)
    }

    fn identity(&self, kind: &ListIdentity, meter: &mut Meter) -> EvalResult<Vec<u8>> {
        let ListIdentity::Keyed(keys) = kind else { return Ok(json::to_vec(&self.to_value(meter)?)) };
        meter.spend(keys.len() as u64)?;
        let parts = keys.iter().map(|key| {
            let part = self.entry(&Self::text(key), meter)?;
            part.map_or(Ok(Value::Null), |part| part.to_value(meter))
        });
        Ok(json::to_vec(&parts.collect::<EvalResult<Value>>()?))
    }

    /// Where a list has an item equal to `wanted`, among `indexes`.
    pub fn position(
        &self,
        wanted: &Self,
        indexes: impl Iterator<Item = usize>,
        meter: &mut Meter,
    ) -> EvalResult<Option<usize>> {
        for index in indexes {
            match wanted.equals(&self.item(index, meter)?, meter) {
                Ok(true) => return Ok(Some(index)),
                Ok(false) | Err(EvalError::NoSuchOverload) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    pub fn compare(&self, other: &Self, meter: &mut Meter) -> EvalResult<Ordering> {
        meter.read(self.size().min(other.size()))?;
        match (self.rounded_ordering(other), self, other) {
            (Some(ordering), ..) => Ok(ordering),
            (_, Self::Double(number), _) | (_, _, Self::Double(number)) if number.is_nan() => {
                fail("NaN values cannot be ordered")
            }
            _ => Err(EvalError::NoSuchOverload),
        }
    }

    /// Beside a double, a whole number counts as the nearest double. That is no order to sort by.
    fn rounded_ordering(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Double(left), _) if let Some(right) = other.whole() => left.partial_cmp(&(right as f64)),
            (_, Self::Double(right)) if let Some(left) = self.whole() => (left as f64).partial_cmp(right),
            _ => self.ordering(other),
        }
    }

    fn ordering(&self, other: &Self) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Int(left), Self::Int(right)) | (Self::Duration(left), Self::Duration(right)) => left.cmp(right),
            (Self::String(left), Self::String(right)) => (**left).cmp(right),
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            (Self::Timestamp(left), Self::Timestamp(right)) => left.as_nanos().cmp(&right.as_nanos()),
            (Self::Double(left), Self::Double(right)) => left.partial_cmp(right)?,
            (Self::Double(left), _) => {
                let right = other.whole()?;
                left.partial_cmp(&(right as f64))?.then((*left as i128).cmp(&right))
            }
            (_, Self::Double(_)) => other.ordering(self)?.reverse(),
            _ => self.whole()?.cmp(&other.whole()?),
        })
    }

    fn whole(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            _ => None,
        }
    }

    /// A list of the values, in the order of the keys that come with them.
    pub fn sorted(mut keyed: Vec<(Self, Self)>, meter: &mut Meter) -> EvalResult<Self> {
        let rounds = keyed.len().max(1).ilog2() as usize + 1;
        for (key, _) in &keyed {
            key.compare(&keyed[0].0, meter)?;
            meter.step(rounds * (1 + key.size() / 32))?;
        }
        keyed.sort_by(|left, right| left.0.ordering(&right.0).unwrap_or(Ordering::Equal));
        Self::list(keyed.into_iter().map(|(_, value)| value).collect())
    }
}

fn places(items: &[Val<'_>], kind: &ListIdentity, meter: &mut Meter) -> EvalResult<HashMap<Vec<u8>, usize>> {
    items.iter().enumerate().map(|(place, item)| Ok((item.identity(kind, meter)?, place))).collect()
}

impl Opaque<'_> {
    fn equals(&self, other: &Self) -> EvalResult<bool> {
        Ok(match (self, other) {
            (Self::Quantity(left), Self::Quantity(right)) if !right.is_computed => left.quantity == right.quantity,
            (Self::Url(left), Self::Url(right)) => left == right,
            (Self::Ip(left), Self::Ip(right)) => left == right,
            (Self::Cidr(left), Self::Cidr(right)) => left == right,
            (Self::Semver(left), Self::Semver(right)) => left.cmp_precedence(right).is_eq(),
            (Self::Format(left), Self::Format(right)) => left == right,
            (Self::Decision(left), Self::Decision(right)) => left == right,
            _ => return Err(EvalError::NoSuchOverload),
        })
    }
}

/// Booleans come first, then numbers, null and strings.
impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |key: &Self| (key.0.str().is_ok(), key.0.bool().is_err(), matches!(key.0, Val::Null));
        self.0.ordering(&other.0).unwrap_or_else(|| rank(self).cmp(&rank(other)))
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key<'_> {}
