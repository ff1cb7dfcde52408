use std::collections::BTreeSet;

use super::written::{BINARY_SUFFIXES, DECIMAL_SUFFIXES};
use super::*;

fn read(text: &str) -> Quantity {
    Quantity::parse(text).unwrap()
}

#[test]
fn spellings_become_canonical() {
    for (text, canonical) in [
        ("0.5", "500m"),
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("0.5Ki", "512"),
        ("1.1Ki", "1126400m"),
        ("1500000k", "1500M"),
        ("12e6", "12e6"),
        ("1e1", "10"),
        ("1e-2", "10e-3"),
        ("-0.0000000001", "-1n"),
        ("0Gi", "0"),
        ("100Ei", "9223372036854775807"),
    ] {
        assert_eq!(read(text).to_string(), canonical, "{text}");
    }
}

#[test]
fn other_text_is_refused() {
    for text in ["", "1GB", "one", "1 Gi", "1.2.3", "1e1.5"] {
        assert_eq!(Quantity::parse(text), Err(QuantityError::Form), "{text}");
    }
    for text in ["1K", "1e", "1mi", "--1"] {
        assert_eq!(Quantity::parse(text), Err(QuantityError::Suffix), "{text}");
    }
    assert_eq!(Quantity::parse(&"9".repeat(5000)), Err(QuantityError::Number));
}

#[test]
fn stored_spellings_lose_no_digit() {
    let long = "1234567890".repeat(6) + "1";
    for text in ["1e30", "1e300", "1000E", "1.125", "+1", "1E3", &long] {
        assert_eq!(Quantity::respell(text).unwrap(), text);
    }
    assert_eq!(Quantity::respell("1.5e101").unwrap(), "150e99");
}

#[test]
fn large_amounts_are_compared_and_added() {
    assert!(read("1e30") < read("2e30") && read("-1e40") < read("-2e30"));
    assert_eq!((read("1e30") + read("1") - read("1e30")).to_string(), "1");
    assert!(read("10P").is_whole() && read("1e40").is_whole() && !read("10000000000000000.5").is_whole());

    let exact = |text| ExactQuantity::parse(text).unwrap();
    let sum = exact("1e100").checked_add(&exact("1n")).unwrap();
    assert!(sum > exact("1e100") && exact("-1e2000000000") < sum);
    assert_eq!(sum.checked_sub(&exact("1e100")), Some(exact("1n")));
    assert_eq!(exact("1e2000000000").checked_add(&exact("1")), None);
    assert_eq!(["1Gi", "1.5Gi", "1000m", "1e30"].map(|text| exact(text).as_int()), [Some(1 << 30), None, None, None]);
}

#[test]
fn extremes_take_no_time() {
    assert!(read("1e2000000000") > read("1000E"));
    assert_eq!(read("1e-2000000000"), read("1n"));
    assert_eq!(read(&"9".repeat(500)).units(), i64::MAX);
    assert_eq!(read(&format!("{}Ei", "9".repeat(500))).units(), i64::MAX);
}

#[test]
fn arithmetic_is_exact() {
    assert_eq!((Quantity::ZERO + read("1Gi") - read("512Mi")).to_string(), "512Mi");
    assert_eq!([read("1001m").units(), read("1500u").millis()], [2, 2]);
    assert_eq!(read("1k"), read("1e3"));
}

#[test]
fn what_is_plainly_canonical_prints_as_it_is_read() {
    let suffixes = DECIMAL_SUFFIXES.iter().chain(&BINARY_SUFFIXES);
    let texts =
        suffixes.flat_map(|suffix| (0..1100).flat_map(move |n| [format!("{n}{suffix}"), format!("0{n}{suffix}")]));
    let plain: BTreeSet<_> = texts.filter(|text| Quantity::is_plainly_canonical(text)).collect();
    assert_eq!(plain.len(), 9 * 999);
    for text in plain {
        assert_eq!(Quantity::parse(&text).unwrap().to_string(), text);
    }
}
