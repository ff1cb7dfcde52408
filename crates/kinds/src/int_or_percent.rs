//! Fields that hold a number of pods or a percentage of them, such as `maxUnavailable`.

use roadstead_model::{Cursor, Value};

const PERCENT_RULE: &str = "a valid percent string must be a numeric string followed by an ending '%' \
    (e.g. '1%',  or '93%', regex used for validation is '[0-9]+%')";

/// The number in a text such as `25%`. One that is too large to read counts as 0, as in Kubernetes.
fn percent(amount: &Value) -> Option<i64> {
    let digits = amount.as_str()?.strip_suffix('%')?;
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.parse().unwrap_or(0))
}

/// Requires a percentage, or an integer that is not negative, if the field is there.
pub(crate) fn validate(amount: Cursor<'_>) {
    match amount.as_str() {
        Some(_) => amount.check(percent(&amount).is_some(), PERCENT_RULE),
        None => amount.at_least(0),
    };
}

/// Requires a percentage of at most 100%, or an integer that is not negative, if the field is there.
pub(crate) fn validate_share(amount: Cursor<'_>) {
    validate(amount);
    amount.check(percent(&amount).is_none_or(|percent| percent <= 100), "must not be greater than 100%");
}

/// Whether it asks for no pods at all.
pub(crate) fn is_zero(amount: &Value) -> bool {
    let bare = || amount.as_str().map_or(amount.int(), |text| text.parse().unwrap_or(0));
    percent(amount).unwrap_or_else(bare) == 0
}

/// How many of `total` it stands for, rounded down.
pub fn floor(amount: &Value, total: i64) -> i64 {
    percent(amount).map_or(amount.int(), |percent| percent.saturating_mul(total) / 100)
}

/// How many of `total` it stands for, rounded up.
pub fn ceil(amount: &Value, total: i64) -> i64 {
    percent(amount).map_or(amount.int(), |percent| percent.saturating_mul(total).saturating_add(99) / 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_percentages_scale_with_the_total() {
        let cases = [(Value::from(3), 3, 3), ("25%".into(), 2, 3), ("100%".into(), 10, 10), (Value::Null, 0, 0)];
        for (amount, down, up) in cases {
            assert_eq!((floor(&amount, 10), ceil(&amount, 10)), (down, up), "{amount}");
        }
    }
}
