//! The entry point of libFuzzer: `cargo xtask fuzz`.

#![no_main]

libfuzzer_sys::fuzz_target!(init: plant(), |input: &[u8]| {
    roadstead_fuzz::check(input);
});

fn plant() {
    std::fs::create_dir_all("corpus").expect("the corpus can be made");
    for (index, seed) in roadstead_fuzz::seeds().iter().enumerate() {
        std::fs::write(format!("corpus/seed-{index}"), seed).expect("the corpus can be written");
    }
}
