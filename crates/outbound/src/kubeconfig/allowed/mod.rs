//! `--fleet-allow-exec`: the command lines that a stored kubeconfig may run.
//!
//! A plugin runs with the hub's files and rights, and its arguments and variables decide what it does with them. So a
//! line names all of them, as a shell would read it: `AWS_PROFILE=* aws eks get-token --cluster-name *`.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

use regex::Regex;

use super::plugin::{EXEC_INFO, Plugin, Setting};
use super::{Result, invalid};

/// What `*` stands for: a name. It cannot be an option, as it starts with a letter or a digit. It cannot be a path, a
/// URL or a reference such as `@file`, as it has no `/`, `:`, `@` or `=`.
const NAME: &str = "[A-Za-z0-9][A-Za-z0-9._~-]*";

/// An option or variable with one of these in its name has a value that a refusal must not show.
const SECRET_NAMES: [&str; 4] = ["secret", "password", "token", "key"];

/// A command line in which `*` may stand for a name.
pub struct AllowedPlugin {
    variables: BTreeMap<String, String>,
    command: String,
    arguments: Vec<String>,
}

impl FromStr for AllowedPlugin {
    type Err = &'static str;

    fn from_str(line: &str) -> std::result::Result<Self, Self::Err> {
        let mut words = shlex::split(line).ok_or("a quotation is not closed")?.into_iter();
        let mut variables = BTreeMap::new();
        let command = loop {
            let word = words.next().ok_or("it names no command")?;
            match word.split_once('=').filter(|(name, _)| is_variable_name(name)) {
                Some((name, value)) => variables.insert(name.to_owned(), value.to_owned()),
                None => break word,
            };
        };
        if command.contains('*') {
            return Err("the command itself may have no wildcard");
        }
        if command.ends_with(',') {
            return Err("repeat the flag for each command line");
        }
        Ok(Self { variables, command, arguments: words.collect() })
    }
}

impl AllowedPlugin {
    /// The line that allows this plugin and nothing else.
    fn exactly(plugin: &Plugin<'_>) -> Self {
        let variables = plugin.variables().filter(|(name, _)| *name != EXEC_INFO);
        let mut variables: BTreeMap<_, _> = variables.map(|(name, value)| (name.into(), value.into())).collect();
        // These settings reach the plugin inside that variable, and are as much the kubeconfig's choice as any other.
        if let Some(config) = plugin.cluster_config() {
            variables.insert(EXEC_INFO.into(), config.to_string());
        }
        Self { variables, command: plugin.command().into(), arguments: plugin.arguments().map(String::from).collect() }
    }

    fn values(&self) -> impl Iterator<Item = &String> {
        self.variables.values().chain(&self.arguments)
    }

    fn allows(&self, asked: &Self) -> bool {
        self.command == asked.command
            && self.variables.keys().eq(asked.variables.keys())
            && self.arguments.len() == asked.arguments.len()
            && self.values().zip(asked.values()).all(|(pattern, text)| matches(pattern, text))
    }

    /// The line in a shell's words. The status of a Cluster shows it, so a wildcard takes the place of each secret.
    fn to_line(&self) -> String {
        let mut words = Vec::new();
        for (name, value) in &self.variables {
            words.push(format!("{name}={}", quote(conceal(name, value))));
        }
        words.push(quote(&self.command).into());
        let mut option = "";
        for argument in &self.arguments {
            let shown = match argument.split_once('=') {
                Some((name, value)) if name.starts_with('-') => format!("{name}={}", conceal(name, value)),
                _ if argument.starts_with('-') => argument.clone(),
                _ => conceal(option, argument).into(),
            };
            words.push(quote(&shown).into());
            option = if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
        }
        words.join(" ")
    }
}

/// How a stored kubeconfig's plugin is to be run, if one of the `allowed` lines lets it.
pub(super) fn admit(plugin: &Plugin<'_>, allowed: &[String]) -> Result<Setting> {
    if plugin.needs_terminal() {
        return Err(plugin.failure("its interactiveMode is Always, and the hub has no terminal"));
    }
    let asked = AllowedPlugin::exactly(plugin);
    if let Some(name) = asked.variables.keys().find(|name| !is_variable_name(name)) {
        return Err(plugin.failure(format_args!("{name:?} is not the name of a variable")));
    }
    let lines: Vec<AllowedPlugin> = allowed.iter().flat_map(|line| line.parse()).collect();
    let allowing: Vec<_> = lines.iter().filter(|line| line.allows(&asked)).collect();
    if allowing.is_empty() {
        return Err(invalid(format_args!(
            "the hub may not run this credential plugin; to allow it, start the hub with --fleet-allow-exec={}",
            quote_always(&asked.to_line())
        )));
    }
    let is_spelled_out = allowing.iter().any(|line| line.values().eq(asked.values()));
    Ok(if is_spelled_out { Setting::Unattended } else { Setting::Confined })
}

fn matches(pattern: &str, text: &str) -> bool {
    if pattern == text || !pattern.contains('*') {
        return pattern == text;
    }
    let literals: Vec<_> = pattern.split('*').map(regex::escape).collect();
    Regex::new(&format!("^{}$", literals.join(NAME))).is_ok_and(|pattern| pattern.is_match(text))
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A value as a refusal shows it.
fn conceal<'a>(name: &str, value: &'a str) -> &'a str {
    let name = name.to_lowercase();
    let names_place = ["file", "dir", "path"].iter().any(|end| name.ends_with(end));
    if names_place || !SECRET_NAMES.iter().any(|secret| name.contains(secret)) {
        return value;
    }
    if matches("*", value) { "*" } else { "THE-SECRET-ITSELF" }
}

/// One word of a line. Quotes are left out where they can be, since the whole line is quoted again for the shell.
fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "*+-./:=@_~".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"")).into()
}

fn quote_always(line: &str) -> String {
    format!("'{}'", line.replace('\'', r"'\''"))
}
