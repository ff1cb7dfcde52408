//! Run-time values as text and as JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Opaque, Val};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::library::time;
use crate::{Map, Value, go};

impl Val<'_> {
    /// What `string()` makes of it.
    pub fn spell(&self) -> EvalResult<String> {
        Ok(match self {
            Self::String(text) => (**text).to_owned(),
            Self::Bool(truth) => truth.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Uint(number) => number.to_string(),
            Self::Double(number) => spell_double(*number),
            Self::Bytes(bytes) => {
                str::from_utf8(bytes).or_else(|_| fail("invalid UTF-8 in bytes, cannot convert to string"))?.to_owned()
            }
            Self::Timestamp(time) => time.to_string(),
            Self::Duration(nanos) => format!("{}s", time::seconds(*nanos)),
            _ => match self.opaque()? {
                Opaque::Quantity(amount) => amount.quantity.to_string(),
                Opaque::Url(url) => url.to_string(),
                Opaque::Ip(address) => address.to_string(),
                Opaque::Cidr(network) => network.to_string(),
                Opaque::Semver(version) => version.to_string(),
                _ => return Err(EvalError::NoSuchOverload),
            },
        })
    }

    pub fn to_value(&self, meter: &mut Meter) -> EvalResult<Value> {
        Ok(match self {
            Self::Null | Self::Optional(None) => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Int(number) => Value::Int(*number),
            Self::Uint(number) => i64::try_from(*number).map_or(Value::Float(*number as f64), Value::Int),
            Self::Double(number) if number.is_finite() => Value::Float(*number),
            Self::Double(number) => return fail(format_args!("JSON cannot hold the number {number}")),
            Self::Type(name) => (*name).into(),
            Self::Timestamp(time) => time.with_offset(0).to_string().into(),
            Self::Optional(Some(value)) => value.inner.to_value(meter)?,
            Self::Items(items, _) => {
                items.iter().try_for_each(|item| pay_for_copy(item, meter))?;
                Value::Array(items.to_vec())
            }
            Self::Entries(entries, _) => {
                pay_for_entries(entries, meter)?;
                Value::Object((*entries).clone())
            }
            Self::List(list) => {
                meter.spend(self.size() as u64)?;
                list.inner.items.iter().map(|item| item.to_value(meter)).collect::<EvalResult<_>>()?
            }
            Self::Object(object) => object.inner.to_value(meter)?,
            Self::Map(map) => {
                let entries = map.inner.iter().map(|(key, value)| {
                    meter.step(20 + key.0.size())?;
                    Ok((key.0.spell()?, value.to_value(meter)?))
                });
                Value::Object(entries.collect::<EvalResult<_>>()?)
            }
            _ => {
                meter.step(self.size())?;
                if let Self::Bytes(bytes) = self { STANDARD.encode(bytes) } else { self.spell()? }.into()
            }
        })
    }
}

fn pay_for_copy(value: &Value, meter: &mut Meter) -> EvalResult<()> {
    meter.step(10 + value.str().len())?;
    value.items().iter().try_for_each(|item| pay_for_copy(item, meter))?;
    pay_for_entries(value.entries(), meter)
}

fn pay_for_entries(entries: &Map, meter: &mut Meter) -> EvalResult<()> {
    entries.iter().try_for_each(|(key, value)| meter.step(key.len()).and_then(|()| pay_for_copy(value, meter)))
}

/// The shortest digits, with an exponent for large and small numbers: `1.5`, `1e+06`.
fn spell_double(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    go::float(number)
}
