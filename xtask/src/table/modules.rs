//! Runs the Go program in `xtask/types` with the modules of one release.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::RELEASES;
use crate::programs::QUICK_GO;
use crate::stamp::{fingerprint, unless_current};
use crate::toolchain::{self, Tools};

const SOURCES: [&str; 2] = ["main.go", "structs.go"];
const MODULES: [&str; 5] = ["api", "apiextensions-apiserver", "apimachinery", "client-go", "kube-aggregator"];
const GENERATOR: &str = "k8s.io/kube-openapi/cmd/openapi-gen";

/// Hands the program what openapi-gen has written.
const LINK: &str =
    "package main\nimport \"types/openapi\"\nfunc init() { definitions = openapi.GetOpenAPIDefinitions }\n";

/// What the program prints for this version of the modules.
pub fn facts(root: &Path, version: &str) -> Result<Value> {
    let (source, workshop) = (root.join("xtask/types"), Workshop::open(root, version)?);
    let output = workshop.folder.join("facts.json");
    unless_current(&workshop.folder.join("built.txt"), &fingerprint(&source, &SOURCES)?, || {
        eprintln!("Reading k8s.io/api {version}, which takes a minute the first time");
        workshop.copy_program(&source, version)?;
        workshop.generate_openapi()?;
        Ok(fs::write(&output, workshop.run(".", &[])?)?)
    })?;
    Ok(serde_json::from_slice(&fs::read(output)?)?)
}

/// The folder of each release's `k8s.io/api`, oldest first.
pub fn api_modules(root: &Path) -> Result<Vec<PathBuf>> {
    let folder_of = |(_, version)| {
        let workshop = Workshop::open(root, version)?;
        let found = output(workshop.go()?.args(["mod", "download", "-json", &format!("k8s.io/api@{version}")]))?;
        Ok(super::text(&serde_json::from_str::<Value>(&found)?["Dir"]).into())
    };
    RELEASES.into_iter().map(folder_of).collect()
}

/// The folder under `target` in which the program is built for one release.
struct Workshop {
    folder: PathBuf,
    tools: Tools,
}

impl Workshop {
    fn open(root: &Path, version: &str) -> Result<Self> {
        let folder = root.join("target/types").join(version);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {folder:?}"))?;
        Ok(Self { folder, tools: toolchain::GO.install(&root.join("target/peers"))? })
    }

    fn go(&self) -> Result<Command> {
        let mut go = self.tools.command("go")?;
        go.current_dir(&self.folder).env("CGO_ENABLED", "0");
        Ok(go)
    }

    /// The `go.mod` is made anew, so that openapi-gen has the version that the release itself requires.
    fn copy_program(&self, source: &Path, version: &str) -> Result<()> {
        fs::remove_dir_all(&self.folder)?;
        fs::create_dir(&self.folder)?;
        for file in SOURCES {
            fs::copy(source.join(file), self.folder.join(file))?;
        }
        let required = MODULES.map(|module| format!("require k8s.io/{module} {version}\n")).concat();
        fs::write(self.folder.join("go.mod"), format!("module types\ngo 1.26\ntool {GENERATOR}\n{required}"))?;
        output(self.go()?.args(["mod", "tidy"])).map(drop)
    }

    fn generate_openapi(&self) -> Result<()> {
        let imported = output(self.go()?.args(["list", "-deps", "."]))?;
        let is_api = |package: &&str| {
            let is_stable_extension = package.contains("/pkg/apis/") && package.ends_with("/v1");
            is_stable_extension || (package.starts_with("k8s.io/api/") && !package.contains("alpha"))
        };
        let mut arguments = vec![
            "--output-dir=openapi",
            "--output-pkg=types/openapi",
            "--output-file=openapi.go",
            "--report-filename=report.txt",
        ];
        arguments.extend(imported.lines().filter(is_api));
        self.run(GENERATOR, &arguments)?;
        Ok(fs::write(self.folder.join("link.go"), LINK)?)
    }

    fn run(&self, package: &str, arguments: &[&str]) -> Result<String> {
        let flags = ["run", "-trimpath", "-buildvcs=false", "-gcflags=types/...=-N -l -dwarf=false"];
        output(self.go()?.args(flags).args(QUICK_GO).arg(package).args(arguments))
    }
}

fn output(command: &mut Command) -> Result<String> {
    let finished = command.stderr(Stdio::inherit()).output().context("cannot run go")?;
    ensure!(finished.status.success(), "{command:?} failed");
    Ok(String::from_utf8(finished.stdout)?)
}
