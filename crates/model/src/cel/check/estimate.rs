//! The most that a call can cost, and how large its result can be.

use super::Checked;
use super::extent::{Contents, Extent, Size};
use crate::cel::Type;
use crate::cel::library::cost::{self, Cost, scan, search};
use crate::cel::library::list_extensions::{self, ListWork};
use crate::cel::node::ExprNode;
use crate::{Features, Release, Value};

/// The most bytes that an IP address has.
const ADDRESS_BYTES: u64 = 16;
/// What checking a named format costs for each ten characters.
const FORMAT_WEIGHT: u64 = 32;
/// The longest name that a format may have.
const FORMAT_NAME_SIZE: u64 = 64;

/// The cost of the call itself, without that of its arguments. A method's receiver is the first of those.
pub(super) fn cost(class: Cost, arguments: &[Checked], features: Features) -> u64 {
    let most = |place: usize| arguments.get(place).map_or(0, |argument| argument.size().most);
    let first = most(0);
    let second = most(1);
    match class {
        Cost::Fixed(units) => units,
        Cost::JoinLists => 1,
        Cost::Parse | Cost::Rewrite | Cost::Print | Cost::Encode | Cost::Decode | Cost::Quote => scan(first),
        Cost::ParseAndPrint | Cost::Replace | Cost::Split => cost::scan_twice(first),
        Cost::Affix => scan(second),
        Cost::Equal => equality(&arguments[0], &arguments[1]),
        Cost::Unequal | Cost::Order => scan(first.min(second)),
        Cost::Concatenate => scan(first.saturating_add(second)),
        Cost::Membership => second,
        Cost::Contains => scan(first).saturating_mul(scan(second)),
        Cost::Match | Cost::Find => search(first, second),
        Cost::MatchAsFunction if features.since(Release::V1_37) => search(first, second),
        Cost::MatchAsFunction => 1,
        Cost::Join => scan(joined(arguments).most),
        Cost::Traverse => traversal(&arguments[0]),
        Cost::List(work) => list_cost(work, arguments),
        Cost::Pairs(times) => cost::pairs(first, second, times),
        Cost::Covers { is_network, is_text } => {
            let parsing = if is_text { scan(second) } else { 0 };
            cost::coverage(ADDRESS_BYTES, is_network).saturating_add(parsing)
        }
        Cost::Validate => scan(second).saturating_mul(FORMAT_WEIGHT),
        Cost::Selector => cost::selector(second),
    }
}

pub(super) fn result(class: Cost, arguments: &[Checked]) -> Extent {
    let size = |place: usize| arguments[place].size();
    let size = match class {
        Cost::Rewrite => size(0),
        Cost::Find => Size::up_to(size(0).most),
        Cost::Concatenate | Cost::JoinLists => {
            let contents = Contents::either(arguments[0].extent.contents, arguments[1].extent.contents);
            return Extent::sized(size(0).plus(size(1)), contents);
        }
        Cost::Split => match arguments.get(2) {
            Some(Checked { node: ExprNode::Constant(Value::Int(pieces)), .. }) => Size::up_to(pieces.cast_unsigned()),
            _ => Size::up_to(size(0).most),
        },
        Cost::Replace => replaced(size(0), size(1), size(2)),
        Cost::Join => joined(arguments),
        Cost::List(work) => list_size(work, arguments),
        // Kubernetes lets these two products wrap around.
        Cost::Encode => Size { most: size(0).most.wrapping_mul(4), ..size(0) },
        Cost::Quote => {
            Size { least: size(0).least.wrapping_add(2), most: size(0).most.wrapping_add(1).wrapping_mul(2) }
        }
        Cost::Decode => Size { least: size(0).least / 4, ..size(0) },
        _ => return Extent::default(),
    };
    Extent::sized(size, None)
}

/// The size that Kubernetes gives the result of a list function. For those that compare items it is the number of pairs.
fn list_size(work: ListWork, arguments: &[Checked]) -> Size {
    let exactly = |size| Size { least: size, most: size };
    let list = arguments[0].size();
    match work {
        ListWork::Slice => exactly(count(&arguments[2], list.most).wrapping_sub(count(&arguments[1], 0))),
        ListWork::Range => exactly(count(&arguments[0], u64::MAX)),
        ListWork::Flatten | ListWork::Reverse => list,
        ListWork::Distinct | ListWork::Sort { .. } => {
            let Size { least, most } = arguments[arguments.len() - 1].size();
            Size { least: least.saturating_mul(least), most: most.saturating_mul(most) }
        }
    }
}

fn list_cost(work: ListWork, arguments: &[Checked]) -> u64 {
    let each = match work {
        ListWork::Flatten => arguments.get(1).map_or(1, |depth| count(depth, u64::MAX)) as f64,
        ListWork::Distinct => list_extensions::comparison_price(false),
        ListWork::Sort { by_texts } => list_extensions::comparison_price(by_texts),
        ListWork::Slice | ListWork::Reverse | ListWork::Range => 1.0,
    };
    cost::scaled(list_size(work, arguments).most, each).saturating_add(list_extensions::BASE_PRICE)
}

/// The value of an argument that is a literal number.
fn count(argument: &Checked, otherwise: u64) -> u64 {
    match argument.node {
        ExprNode::Constant(Value::Int(number)) => number.try_into().unwrap_or(0),
        _ => otherwise,
    }
}

fn equality(left: &Checked, right: &Checked) -> u64 {
    match left.of.bare() {
        Type::Opaque(name) if left.of == right.of => match *name {
            "Format" => scan(FORMAT_NAME_SIZE),
            "URL" => scan(right.extent.size.map_or(1, |size| size.most)),
            _ => 1,
        },
        _ => scan(left.size().most.min(right.size().most)),
    }
}

/// The size of a list's items. For the library's functions, only a schema can tell it.
fn item_size(list: &Checked) -> Size {
    list.extent.place.size_of_elements().unwrap_or(Size::UNKNOWN)
}

fn traversal(whole: &Checked) -> u64 {
    let each = match whole.of.element().map(Type::bare) {
        Some(Type::String | Type::Bytes) => scan(item_size(whole).most).saturating_add(1),
        Some(_) => 1,
        None => return scan(whole.size().most),
    };
    whole.size().most.saturating_mul(each)
}

fn joined(arguments: &[Checked]) -> Size {
    let list = &arguments[0];
    let count = arguments[0].size();
    let items = if list.of.element().is_some() { count.most.saturating_mul(item_size(list).most) } else { 0 };
    let separator = arguments.get(1).map_or(Size::exactly(0), Checked::size);
    let separators = Size {
        least: separator.least.saturating_mul(count.least.saturating_sub(1)),
        most: separator.most.saturating_mul(count.most.saturating_sub(1)),
    };
    separators.plus(Size::up_to(items))
}

fn replaced(text: Size, old: Size, new: Size) -> Size {
    let bound = |text: u64, old: u64, new: u64, stays: bool| match old {
        0 => text.saturating_add(1).saturating_mul(new).saturating_add(text),
        _ if stays => text,
        _ => text.div_ceil(old).saturating_mul(new),
    };
    Size {
        least: bound(text.least, old.most, new.least, old.most <= new.least),
        most: bound(text.most, old.least, new.most, new.most <= old.least),
    }
}
