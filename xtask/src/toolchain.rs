//! Go, Java and Node.js: those on the `PATH` if they are new enough, or else conda-forge's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::conda::{self, Pin};

/// The programs that build and run one language.
pub struct Toolchain {
    /// Where it goes among the peers. The tests and `.ci/run` look there before they look on the `PATH`.
    folder: &'static str,
    needs: &'static [Need],
    packages: &'static [Pin],
}

/// A program, the argument that makes it print its version, and the oldest version that will do.
type Need = (&'static str, &'static str, [u32; 2]);

pub const GO: Toolchain =
    Toolchain { folder: "go", needs: &[("go", "version", [1, 26])], packages: &[("go-nocgo", "1.26.3")] };

pub const JAVA: Toolchain = Toolchain {
    folder: "java",
    needs: &[("javac", "--version", [17, 0]), ("mvn", "--version", [3, 8])],
    packages: &[("openjdk", "17.0.18"), ("maven", "3.9.16")],
};

pub const NODE: Toolchain = Toolchain {
    folder: "node",
    needs: &[("node", "--version", [22, 19]), ("npm", "--version", [10, 0])],
    packages: &[("nodejs", "22.21.1")],
};

impl Toolchain {
    /// Makes sure that there is one, and installs it under `peers` if need be.
    pub fn install(&self, peers: &Path) -> anyhow::Result<Tools> {
        let prefix = peers.join(self.folder);
        if !prefix.exists() && self.needs.iter().all(is_on_path) {
            return Ok(Tools { installed: None });
        }
        conda::install(&prefix, self.packages)?;
        Ok(Tools { installed: Some(prefix.join("bin")) })
    }
}

/// A toolchain that is ready for use.
pub struct Tools {
    installed: Option<PathBuf>,
}

impl Tools {
    /// One of its programs, which finds the others.
    pub fn command(&self, program: &str) -> anyhow::Result<Command> {
        let mut command = Command::new(program);
        if let Some(folder) = &self.installed {
            let path = env::var_os("PATH").unwrap_or_default();
            command.env("PATH", env::join_paths([folder.clone()].into_iter().chain(env::split_paths(&path)))?);
            // These would lead back to the machine's own toolchain.
            command.env_remove("GOROOT").env_remove("JAVA_HOME");
        }
        Ok(command)
    }
}

fn is_on_path(&(program, argument, oldest): &Need) -> bool {
    let Ok(output) = Command::new(program).arg(argument).output() else {
        return false;
    };
    version_in(&String::from_utf8_lossy(&output.stdout)).is_some_and(|version| version >= oldest)
}

/// The major and the minor number of the version that a program has printed.
fn version_in(text: &str) -> Option<[u32; 2]> {
    // Maven colours its first line, and the codes for that have digits too.
    let numbers = || text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let version = numbers().find(|word| word.contains('.')).or_else(|| numbers().find(|word| !word.is_empty()))?;

    let mut parts = version.split('.');
    Some([parts.next()?.parse().ok()?, parts.next().unwrap_or("0").parse().ok()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_programs_version_is_understood() {
        assert_eq!(version_in("go version go1.26.8 linux/amd64\n"), Some([1, 26]));
        assert_eq!(version_in("javac 25\n"), Some([25, 0]));
        assert_eq!(version_in("\u{1b}[1mApache Maven 3.8.7\u{1b}[m\nJava version: 17.0.15"), Some([3, 8]));
        assert_eq!(version_in("v20.20.2\n"), Some([20, 20]));
        assert_eq!(version_in(""), None);
    }
}
