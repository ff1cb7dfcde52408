//! The notation of signatures, and how arguments are matched against them.
//!
//! `size(list[A]) int` is a function and `string charAt(int) string` a method. `A` and `B` are type parameters, and
//! other capitalized names are opaque types. Signatures are separated by `;`, and one that ends in `for int uint`
//! stands for one with each of those types as `T`.

use super::Function;
use crate::cel::Type;
use crate::cel::budget::Meter;
use crate::cel::error::EvalResult;
use crate::cel::eval::Val;
use crate::{Features, Release};

#[derive(Debug)]
pub(in crate::cel) struct Overload {
    pub name: &'static str,
    pub is_method: bool,
    pub function: &'static Function,
    parameters: Vec<Type>,
    result: Type,
}

pub(super) fn overloads(function: &'static Function) -> impl Iterator<Item = Overload> {
    function.signatures.split(';').flat_map(move |signature| {
        let (signature, choices) = signature.trim().split_once(" for ").unwrap_or((signature.trim(), "dyn"));
        let (head, rest) = signature.split_once('(').expect("a signature has parameters");
        let (receiver, name) = head.rsplit_once(' ').unwrap_or(("", head));
        choices.split_whitespace().map(move |choice| {
            let mut words = words(receiver).chain(words(rest)).map(|word| if word == "T" { choice } else { word });
            let mut parameters: Vec<Type> = std::iter::from_fn(|| read_type(&mut words)).collect();
            let result = parameters.pop().expect("a signature has a result");
            Overload { name, is_method: !receiver.is_empty(), function, parameters, result }
        })
    })
}

fn words(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.split(|character: char| !character.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn read_type(words: &mut impl Iterator<Item = &'static str>) -> Option<Type> {
    Some(match words.next()? {
        "dyn" => Type::Dyn,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "uint" => Type::Uint,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        "timestamp" => Type::Timestamp,
        "duration" => Type::Duration,
        "type" => Type::of_type(read_type(words)?),
        "list" => Type::list(read_type(words)?),
        "map" => Type::map(read_type(words)?, read_type(words)?),
        "optional" => Type::optional(read_type(words)?),
        "A" => Type::Parameter(0),
        "B" => Type::Parameter(1),
        name => Type::Opaque(name),
    })
}

impl Overload {
    /// Whether a release declares it. 1.37 drops `duration(int)`, which always failed.
    pub fn exists_in(&self, features: Features) -> bool {
        !(features.since(Release::V1_37) && self.name == "duration" && self.parameters == [Type::Int])
    }

    /// The type of the result, if arguments of these types fit.
    pub fn accept(&self, arguments: &[&Type]) -> Option<Type> {
        let mut bound = [Type::Open, Type::Open];
        let fits = arguments.len() == self.parameters.len()
            && self.parameters.iter().zip(arguments).all(|(parameter, argument)| fits(parameter, argument, &mut bound));
        let binding =
            |inner: &Type| if let Type::Parameter(place) = inner { Some(bound[*place].clone()) } else { None };
        fits.then(|| self.result.substitute(&binding))
    }

    /// Whether its first parameters take these values.
    pub fn takes(&self, arguments: &[Val<'_>], meter: &mut Meter) -> EvalResult<bool> {
        for (argument, parameter) in arguments.iter().zip(&self.parameters) {
            if !argument.is_a(parameter, meter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn fits(parameter: &Type, argument: &Type, bound: &mut [Type; 2]) -> bool {
    match (parameter, argument.bare()) {
        (Type::Parameter(place), _) => bound[*place].unify(argument).map(|unified| bound[*place] = unified).is_some(),
        (Type::List(inner), Type::List(given)) | (Type::Optional(inner), Type::Optional(given)) => {
            fits(inner, given, bound)
        }
        (Type::Map(entry), Type::Map(given)) => {
            fits(&entry.key, &given.key, bound) && fits(&entry.value, &given.value, bound)
        }
        (_, argument) => parameter.unify(argument).is_some(),
    }
}
