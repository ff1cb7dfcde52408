//! The functions and operators. One table entry tells the checker a function's signatures, the estimate its cost and
//! the evaluator how to run it.

mod amounts;
mod authorizer;
mod conversions;
pub(super) mod cost;
pub(super) mod formats;
mod lists;
mod network;
mod operators;
mod printf;
mod signature;
mod strings;
pub(super) mod time;
mod url;

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use self::cost::Cost;
pub(super) use self::printf::check_format;
use self::signature::Overload;
use super::budget::Meter;
use super::error::Outcome;
use super::eval::Val;

/// What a value of an opaque type holds. If it is of another type, the function returns.
macro_rules! opaque {
    ($value:expr, $variant:ident) => {
        match $value.opaque()? {
            Opaque::$variant(inner) => inner,
            _ => return Err($crate::cel::EvalError::NoSuchOverload),
        }
    };
}
use opaque;

static LIBRARIES: &[&[Function]] = &[
    operators::FUNCTIONS,
    conversions::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    printf::FUNCTIONS,
    lists::FUNCTIONS,
    network::FUNCTIONS,
    url::FUNCTIONS,
    amounts::FUNCTIONS,
    formats::CONSTRUCTORS,
    formats::FUNCTIONS,
    authorizer::FUNCTIONS,
];

static OVERLOADS: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut overloads = HashMap::<_, Vec<_>>::new();
    for overload in LIBRARIES.iter().copied().flatten().flat_map(signature::overloads) {
        overloads.entry(overload.name).or_default().push(overload);
    }
    overloads
});

/// Gets as many arguments as one of its signatures has, the receiver first. They may be of any type.
type Run = for<'a> fn(&[Val<'a>], &mut Meter) -> Outcome<Val<'a>>;

pub(super) struct Function {
    /// In the notation of [`signature`].
    signatures: &'static str,
    pub cost: Cost,
    run: Run,
    is_list_extension: bool,
}

const fn function(signatures: &'static str, cost: Cost, run: Run) -> Function {
    Function { signatures, cost, run, is_list_extension: false }
}

impl Function {
    pub fn call<'a>(&self, arguments: &[Val<'a>], meter: &mut Meter) -> Outcome<Val<'a>> {
        self.cost.charge(arguments, meter)?;
        (self.run)(arguments, meter)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.signatures)
    }
}

pub(super) fn find(name: &str, is_method: bool, list_extensions: bool) -> impl Iterator<Item = &'static Overload> {
    OVERLOADS.get(name).into_iter().flatten().filter(move |overload| {
        overload.is_method == is_method && (list_extensions || !overload.function.is_list_extension)
    })
}

pub(super) fn is_declared(name: &str, list_extensions: bool) -> bool {
    [false, true].into_iter().any(|is_method| find(name, is_method, list_extensions).next().is_some())
}
