//! Has the linker follow `layout.ld`, which keeps about 2 MiB of code out of a server's memory.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    let setting = |name| env::var(name).unwrap_or_default();
    // lld and GNU ld read the script. Not every linker that one may choose instead does.
    let has_usual_linker = setting("RUSTC_LINKER").is_empty() && !setting("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if setting("PROFILE") == "release" && setting("CARGO_CFG_TARGET_OS") == "linux" && has_usual_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", setting("CARGO_MANIFEST_DIR"));
    }
}
