//! The functions and operators. One table entry tells the checker a function's signatures, the estimate its cost and
//! the evaluator how to run it.

mod address;
mod amounts;
mod authorizer;
mod conversions;
pub(super) mod cost;
pub(super) mod formats;
pub(super) mod list_extensions;
mod lists;
mod network;
mod operators;
pub(super) mod patch;
mod printf;
mod signature;
mod strings;
pub(super) mod time;
pub(super) mod url;

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use self::cost::Cost;
pub(super) use self::printf::check_format;
pub(super) use self::signature::Overload;
use super::budget::Meter;
use super::error::{EvalError, EvalResult, NO_SUCH_OVERLOAD, fail};
use super::eval::Val;
use super::node::{Call, ExprNode};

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
    list_extensions::FUNCTIONS,
    network::FUNCTIONS,
    url::FUNCTIONS,
    amounts::FUNCTIONS,
    formats::CONSTRUCTORS,
    formats::FUNCTIONS,
    authorizer::FUNCTIONS,
    patch::FUNCTIONS,
];

static OVERLOADS: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut overloads = HashMap::<_, Vec<_>>::new();
    for overload in LIBRARIES.iter().copied().flatten().flat_map(signature::overloads) {
        overloads.entry(overload.name).or_default().push(overload);
    }
    overloads
});

/// The implementation of a function. It gets as many arguments as one of its signatures has, the receiver first.
type Implementation = for<'a> fn(&[Val<'a>], &mut Meter) -> EvalResult<Val<'a>>;

pub(super) struct Function {
    /// In the notation of [`signature`].
    signatures: &'static str,
    pub cost: Cost,
    run: Implementation,
    is_list_extension: bool,
}

const fn function(signatures: &'static str, cost: Cost, run: Implementation) -> Function {
    Function { signatures, cost, run, is_list_extension: false }
}

/// Runs the overload that takes the arguments.
pub(super) fn call<'a>(call: &Call, arguments: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    for overload in &call.overloads {
        if overload.takes(arguments, meter)? {
            return (overload.function.run)(arguments, meter);
        }
    }
    call_mistyped(call, arguments, meter)
}

/// Whether Kubernetes has one function for all the overloads of this name.
fn is_operator(name: &str) -> bool {
    !name.starts_with(char::is_alphabetic) || ["size", "matches"].contains(&name)
}

/// Whether a failed argument leaves the later ones unevaluated, and the call unpaid for.
pub(super) fn stops_at_first_failure(call: &Call) -> bool {
    matches!(call.arguments[..], [_, ExprNode::Pattern(_)] | [_, _, _, ..])
        || call.name() == "format"
        || call.overloads.len() > 1 && !is_operator(call.name())
}

/// What becomes of arguments that are not of the types that the checker expected.
fn call_mistyped<'a>(call: &Call, arguments: &[Val<'a>], meter: &mut Meter) -> EvalResult<Val<'a>> {
    let name = call.name();
    // These look at the items themselves, whatever the type of the first.
    let is_lenient = ["flatten", "sort", list_extensions::SORT_BY_KEYS].contains(&name);
    if is_lenient && arguments.iter().all(|argument| argument.list_kind().is_some()) {
        return (call.overloads[0].function.run)(arguments, meter);
    }
    if name == "sort" {
        return fail(format_args!("{NO_SUCH_OVERLOAD}: {name}"));
    }
    let has_pattern = matches!(arguments, [_, Val::Pattern(_), ..]);
    if has_pattern || ["contains", "startsWith", "endsWith"].contains(&name) {
        return Err(EvalError::NoSuchOverload);
    }
    if !is_operator(name) {
        let types: Vec<&str> = arguments.iter().map(Val::type_name).collect();
        return fail(format_args!("{NO_SUCH_OVERLOAD}: {name}({})", types.join(", ")));
    }

    // An operator is chosen by its values alone. The error names it if the first value's type has neither it nor any
    // method.
    let has_methods = matches!(arguments[0], Val::String(_) | Val::Timestamp(_) | Val::Duration(_));
    let mut is_named = !has_methods && !["!_", "@in"].contains(&name);
    for overload in find(name, call.overloads[0].is_method, false) {
        if overload.takes(arguments, meter)? {
            return (overload.function.run)(arguments, meter);
        }
        is_named &= !overload.takes(&arguments[..1], meter)?;
    }
    if is_named { fail(format_args!("{NO_SUCH_OVERLOAD}: {name}")) } else { Err(EvalError::NoSuchOverload) }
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
