use clap::Parser;
use roadstead_server::{Config, Storage};

use crate::{Cli, Command};

fn config(flags: &str) -> Config {
    let Command::Serve(flags) =
        Cli::try_parse_from(format!("roadstead serve {flags}").split_whitespace()).unwrap().command
    else {
        panic!("another command")
    };
    flags.into_config().unwrap()
}

#[test]
fn a_switch_takes_its_value_after_an_equals_sign() {
    let plain = config("--data-dir d");
    assert!(plain.api.allow_privileged && plain.api.authentication.anonymous && plain.storage == Storage::Embedded);
    let changed = config("--in-memory --allow-privileged=false --anonymous-auth=False");
    assert!(!changed.api.allow_privileged && !changed.api.authentication.anonymous);
    assert_eq!((changed.storage, changed.data_dir), (Storage::Memory, None));
}

#[test]
fn a_repeated_list_grows_and_a_repeated_value_is_replaced() {
    let config = config("--in-memory --tls-san a,b --tls-san=c, --tls-san= --secure-port=1 --secure-port 2 --v=2");
    assert_eq!((config.tls.names.join(" "), config.address.port()), ("a b c".into(), 2));
}
