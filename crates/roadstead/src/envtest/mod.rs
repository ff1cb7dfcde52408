//! A drop-in for controller-runtime's envtest: the folder, and what the binary does under the two names in it.

mod api_server;
mod assets;
mod etcd;

use std::path::Path;

pub use assets::{EnvtestFlags, fill};

use crate::terminal;

const API_SERVER: &str = "kube-apiserver";
const ETCD: &str = "etcd";

/// Runs the stand-in by whose name the program was started, if it was.
pub fn stand_in() -> Option<anyhow::Result<()>> {
    let program = std::env::args_os().next()?;
    match Path::new(&program).file_name()?.to_str()? {
        API_SERVER => Some(api_server::run()),
        ETCD => Some(etcd::run()),
        _ => None,
    }
}

/// Parses the command line without the flags that `T` lacks, and warns about those. `defaults` come first.
fn parse_leniently<T: clap::Parser>(defaults: Vec<String>) -> anyhow::Result<T> {
    let words = std::env::args_os().skip(1).map(|word| word.into_string());
    let words: Vec<_> = words.collect::<Result<_, _>>().map_err(|word| anyhow::anyhow!("{word:?} is not UTF-8"))?;
    let (known, ignored) = sift(T::command(), words);
    for flag in ignored {
        terminal::remark(format_args!("warning: Roadstead has no flag {flag:?}, and ignores it"));
    }
    Ok(T::parse_from([T::command().get_name().to_owned()].into_iter().chain(defaults).chain(known)))
}

/// The words that a command knows, and the names of the flags that it does not. Their values may be secret.
fn sift(mut command: clap::Command, words: Vec<String>) -> (Vec<String>, Vec<String>) {
    command.build();
    let (mut words, mut known, mut ignored) = (words.into_iter().peekable(), Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let name = word.strip_prefix("--").map(|flag| flag.split_once('=').map_or(flag, |(name, _)| name));
        match name.filter(|name| command.get_arguments().all(|flag| flag.get_long() != Some(name))) {
            None => known.push(word),
            Some(name) => {
                ignored.push(format!("--{name}"));
                // Neither program takes anything but flags, so a plain word can only be this one's value.
                words.next_if(|next| !word.contains('=') && !next.starts_with('-'));
            }
        }
    }
    (known, ignored)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_flag_goes_with_its_value() {
        let command = clap::Command::new("test").arg(clap::arg!(--port <PORT>));
        let words = "--gates=A=true --port 1 --profiling --name b --port=2 --help".split(' ').map(String::from);
        let (known, ignored) = sift(command, words.collect());
        assert_eq!([known.join(" "), ignored.join(" ")], ["--port 1 --port=2 --help", "--gates --profiling --name"]);
    }
}
