//! Choosing a free number from ranges.

use std::ops::RangeInclusive;

/// Consecutive numbers. The lowest few are chosen last, so that they stay free for those who ask for one by name.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct NumberPool {
    pub numbers: RangeInclusive<u128>,
    /// How many of the lowest numbers are chosen last.
    reserved: u128,
}

impl NumberPool {
    const MIN_RESERVED: u128 = 16;

    /// A pool that reserves its `share`, within the bounds that Kubernetes documents. A tiny pool reserves nothing.
    pub fn new(numbers: RangeInclusive<u128>, share: u128, most: u128) -> Self {
        let reserved = share.clamp(Self::MIN_RESERVED, most);
        let has_more = numbers.end().saturating_sub(*numbers.start()) >= reserved;
        Self { numbers, reserved: if has_more { reserved } else { 0 } }
    }

    fn upper_band(&self) -> RangeInclusive<u128> {
        self.numbers.start() + self.reserved..=*self.numbers.end()
    }
}

/// A free number of any of the pools. It asks about each number that is taken at most twice for a pool.
pub(super) fn pick(pools: &[NumberPool], is_free: impl Fn(u128) -> bool) -> Option<u128> {
    let bands = pools.iter().map(NumberPool::upper_band).chain(pools.iter().map(|pool| pool.numbers.clone()));
    // From a random place, so that requests that race seldom want the same number.
    let round_trip = |band: RangeInclusive<u128>| {
        let start = fastrand::u128(band.clone());
        (start..=*band.end()).chain(*band.start()..start)
    };
    bands.filter(|band| !band.is_empty()).flat_map(round_trip).find(|number| is_free(*number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_is_given_once_and_the_upper_bands_first() {
        fastrand::seed(7);
        let pools = [
            NumberPool::new(1..=20, 0, 16),
            NumberPool::new(101..=103, 0, 16),
            NumberPool::new(u128::MAX..=u128::MAX, 0, 16),
        ];
        let mut given = Vec::new();
        while let Some(number) = pick(&pools, |number| !given.contains(&number)) {
            given.push(number);
        }
        let (upper, lower) = given.split_at_mut(8);
        upper.sort();
        lower.sort();
        assert_eq!(upper, [17, 18, 19, 20, 101, 102, 103, u128::MAX]);
        assert_eq!(lower, Vec::from_iter(1..=16));
    }
}
