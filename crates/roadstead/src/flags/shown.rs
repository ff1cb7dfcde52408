//! The flags as `/flagz` shows them.

use std::collections::BTreeMap;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::ServeFlags;

/// What stands in for a value that may be secret, as in kube-apiserver.
const WITHHELD: &str = "CLASSIFIED";

/// The sorts of value that hold no secret. Any other sort is withheld, so a new flag gives nothing away by oversight.
const HARMLESS: &str = "BOOL BYTES CIDRS CLAIM COUNT DAYS DIR DURATION FILE FIRST-LAST HEADERS ID IP LEVEL MIB MODE MODES \
                        N NAMES PORT PREFIX PREFIXES RELEASE SECONDS SETTINGS SIZE TEXT TIME TYPE TYPES";

/// Each flag of `roadstead serve` with its value, whether given or by default. It adds no flag of its own.
pub(super) struct ShownFlags(pub BTreeMap<String, String>);

impl FromArgMatches for ShownFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let command = ServeFlags::augment_args(Command::new("serve"));
        let entry = |flag: &Arg| Some((flag.get_long()?.to_owned(), shown(flag, matches)));
        Ok(Self(command.get_arguments().filter_map(entry).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for ShownFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

fn shown(flag: &Arg, matches: &ArgMatches) -> String {
    let given = matches.try_get_raw(flag.get_id().as_str()).ok().flatten().into_iter().flatten();
    let text = given.map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(",");
    if text.is_empty() {
        return default_in_help(flag);
    }
    let is_harmless = match flag.get_value_names().and_then(<[_]>::first).map_or("", |sort| sort.as_str()) {
        _ if !flag.get_action().takes_values() => true,
        // A password may come before the host, and a token after the path.
        "URL" | "URLS" => !text.contains(['@', '?', '#']),
        sort => HARMLESS.split_whitespace().any(|harmless| harmless == sort),
    };
    if is_harmless { text } else { WITHHELD.into() }
}

/// The default of a flag that must tell whether it was given, and so has it only in its help. A description is no value.
fn default_in_help(flag: &Arg) -> String {
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let default = help.strip_suffix(']').and_then(|help| help.rsplit_once("[default: "));
    default.map(|(_, value)| value).filter(|value| !value.contains(' ')).unwrap_or_default().into()
}
