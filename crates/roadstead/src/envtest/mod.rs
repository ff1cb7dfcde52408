//! A drop-in for envtest: the folder, and what the binary does under the names in it.

mod api_server;
mod assets;
mod etcd;
mod folder;
mod lacking_flags;

use std::path::Path;

pub use assets::{EnvtestFlags, fill};

const API_SERVER: &str = "kube-apiserver";
const ETCD: &str = "etcd";
const KUBECTL: &str = "kubectl";

/// Runs the stand-in by whose name the program was started, if it was.
pub fn stand_in() -> Option<anyhow::Result<()>> {
    let program = std::env::args_os().next()?;
    let program = Path::new(&program);
    match program.file_name()?.to_str()? {
        API_SERVER => Some(api_server::run(program)),
        ETCD => Some(etcd::run()),
        KUBECTL => Some(Err(anyhow::anyhow!(
            "there was no kubectl on the PATH when this folder was made; install it, and run `roadstead envtest` again"
        ))),
        _ => None,
    }
}

/// The words of the command line, without the program's name.
fn arguments() -> anyhow::Result<Vec<String>> {
    let words = std::env::args_os().skip(1).map(|word| word.into_string());
    words.collect::<Result<_, _>>().map_err(|word| anyhow::anyhow!("{word:?} is not UTF-8"))
}
