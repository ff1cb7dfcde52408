//! `roadstead completions`.

use std::io::Write;

use anyhow::Context;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

#[derive(Args)]
#[command(after_help = "Examples:
  source <(roadstead completions bash)
  roadstead completions zsh > \"${fpath[1]}/_roadstead\"
  roadstead completions fish > ~/.config/fish/completions/roadstead.fish")]
pub struct CompletionsFlags {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn run(flags: &CompletionsFlags) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut crate::Cli::command(), "roadstead", &mut script);
    std::io::stdout().write_all(&script).context("cannot print the script")
}
