//! What functions cost on Kubernetes' scale, from the sizes of their arguments: the largest possible ones when a
//! program is estimated, and the real ones when it runs.

use crate::cel::Type;
use crate::cel::budget::Meter;
use crate::cel::error::Outcome;
use crate::cel::eval::Val;

/// Building a list.
pub(in crate::cel) const LIST: u64 = 10;
/// Building a map.
pub(in crate::cel) const MAP: u64 = 30;
/// One round of a loop, without its body.
pub(in crate::cel) const ROUND: u64 = 2;

#[derive(Clone, Copy)]
pub(in crate::cel) enum Cost {
    Fixed(u64),
    /// Reads the argument at this place so many times.
    Scan(usize, u64),
    /// Makes a text no larger than the first argument.
    Rewrite,
    /// Reads as far as the shorter argument goes.
    Compare,
    Concatenate,
    ConcatenateLists,
    /// Looks for the first argument in the list that is the second.
    Membership,
    Contains,
    Match,
    Replace,
    Split,
    Join,
    /// Visits each item of the first argument.
    Items,
    /// Compares each item of one list with each of another, so many times.
    Pairs(u64),
    /// Parses the second argument, and then does so much.
    Operand(u64),
    /// Checks the second argument against a named format.
    Validate,
}

pub(super) const UNIT: Cost = Cost::Fixed(1);
pub(super) const PARSE: Cost = Cost::Scan(0, 1);

fn scan(size: u64) -> u64 {
    size.div_ceil(10)
}

impl Cost {
    fn price(self, sizes: [u64; 3]) -> u64 {
        let [first, second, _] = sizes;
        match self {
            Self::Fixed(units) => units,
            Self::ConcatenateLists => 1,
            Self::Scan(place, times) => scan(sizes[place].saturating_mul(times)),
            Self::Rewrite | Self::Join => scan(first),
            Self::Replace | Self::Split => scan(first.saturating_mul(2)),
            Self::Compare => scan(first.min(second)),
            Self::Concatenate => scan(first.saturating_add(second)),
            Self::Membership => second,
            Self::Contains => scan(first).saturating_mul(scan(second)),
            Self::Match => scan(first.saturating_add(1)).saturating_mul(second.div_ceil(4)),
            Self::Items => first,
            Self::Operand(units) => scan(second).saturating_add(units),
            Self::Validate => scan(second).saturating_mul(32),
            Self::Pairs(times) => first.saturating_mul(second).saturating_mul(times).saturating_add(1),
        }
    }

    /// The highest cost and, where it follows from the arguments, the largest result. `item` is the type of the first
    /// argument's items.
    pub fn estimate(self, sizes: [u64; 3], item: Option<&Type>) -> (u64, Option<u64>) {
        let [first, second, third] = sizes;
        let text = item.filter(|item| matches!(item.bare(), Type::String | Type::Bytes));
        let text_size = text.map_or(0, |text| text.max_size().unwrap_or(0));
        let size = match self {
            Self::Items => return (first.saturating_mul(1 + scan(text_size)), None),
            Self::Join => {
                let size =
                    first.saturating_mul(text_size).saturating_add(first.saturating_sub(1).saturating_mul(second));
                return (scan(size), Some(size));
            }
            Self::Rewrite | Self::Split | Self::Match => Some(first),
            Self::Concatenate | Self::ConcatenateLists => Some(first.saturating_add(second)),
            Self::Replace if third <= second => Some(first),
            Self::Replace if second == 0 => Some(first.saturating_add(1).saturating_mul(third).saturating_add(first)),
            Self::Replace => Some(first.div_ceil(second).saturating_mul(third)),
            _ => None,
        };
        (self.price(sizes), size)
    }

    /// Functions pay on their own for work that the sizes of their arguments do not tell.
    pub fn charge(self, arguments: &[Val<'_>], meter: &mut Meter) -> Outcome<()> {
        let sizes = std::array::from_fn(|place| arguments.get(place).map_or(0, |argument| argument.size() as u64));
        if matches!(self, Self::Fixed(_) | Self::Contains) {
            meter.read(arguments.iter().filter(|argument| argument.str().is_ok()).map(Val::size).sum())?;
        }
        meter.spend(self.price(sizes).max(1))
    }
}
