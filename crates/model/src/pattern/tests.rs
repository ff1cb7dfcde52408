use super::Pattern;

/// Allows as much work as one rule may take.
fn find_all<'a>(pattern: &str, text: &'a str) -> Result<Vec<&'a str>, &'static str> {
    let mut left = 10_000_000usize;
    let mut toll = |steps| left.checked_sub(steps).map(|rest| left = rest).ok_or("too costly");
    let pattern = Pattern::new(pattern).unwrap();
    let found = pattern.find(text, usize::MAX, &mut toll)?;
    assert_eq!(pattern.is_match(text, &mut toll)?, !found.is_empty());
    Ok(found.into_iter().map(|hit| &text[hit]).collect())
}

#[test]
fn patterns_find_what_they_find_in_go() {
    for (pattern, text, expected) in [
        (r"\w+", "añb_1", &["a", "b_1"][..]),
        (r"\p{Greek}+|\pN", "aβγ日٣", &["βγ", "٣"]),
        (r"[\p{L}-_]+", "日-_ a", &["日-_", "a"]),
        (r"(?i)k|é", "KÉ\u{212a}", &["K", "É", "\u{212a}"]),
        (r"a(?i)b|c", "aB C AB", &["aB", "C"]),
        (r"a*", "baaé", &["", "aa", ""]),
        (r"\B", "aéa", &[]),
        (r"(?m)^.$", "a\nbc\n日", &["a", "日"]),
        (r"a$", "a\n", &[]),
        (r"(?U)a+|b+?", "aabb", &["a", "a", "bb"]),
        (r"{a}|x{,1}|y{01}", "{a}x{,1}y{01}", &["{a}", "x{,1}", "y{01}"]),
        (r"[]a[&&]+\Q.*\E\101", "][&.*A", &["][&.*A"]),
        (r"(?P<n>a)|(?<n>[\x{D800}-\x{DFFF}b])|\p{Cs}", "ab", &["a", "b"]),
    ] {
        assert_eq!(find_all(pattern, text).unwrap(), expected, "{pattern}");
    }
}

#[test]
fn refusals_have_the_words_of_go() {
    for (pattern, expected) in [
        (r"[\u0020]", r"invalid escape sequence: `\u`"),
        (r"(a)\1", r"invalid escape sequence: `\1`"),
        (r"\p{Alpha}", r"invalid character class range: `\p{Alpha}`"),
        ("[z-a]", "invalid character class range: `z-a`"),
        ("a++", "invalid nested repetition operator: `++`"),
        ("(?!a)", "invalid or unsupported Perl syntax: `(?!`"),
        ("(a{63}){0,127}", "invalid repeat count: `{0,127}`"),
        ("*a", "missing argument to repetition operator: `*`"),
        ("a[b", "missing closing ]: `[b`"),
        ("(a", "missing closing ): `(a`"),
        ("a)", "unexpected ): `a)`"),
    ] {
        assert_eq!(Pattern::new(pattern).unwrap_err().to_string(), format!("error parsing regexp: {expected}"));
    }
}

#[test]
fn long_runs_of_unicode_classes_stay_small() {
    let tag = r"^[\p{L}\p{Z}\p{N}_.:/=+\-@]{1,1000}$";
    assert!(Pattern::new(tag).unwrap().size < 20_000);
    assert_eq!(find_all(tag, &"Größe 日1:".repeat(100)).unwrap().len(), 1);
    assert_eq!(find_all(tag, &"é".repeat(1001)).unwrap().len(), 0);
}

#[test]
fn a_limit_refuses_the_pattern() {
    let nested = |depth| format!("{}a{}", "(".repeat(depth), ")*".repeat(depth));
    assert_eq!(find_all(&nested(249), "aa").unwrap(), ["aa"]);
    for (pattern, cause) in [
        (nested(10_000), "nests too deeply"),
        ("[a-z]{1000}".repeat(100), "too large"),
        (r"\pL".repeat(1000), "too large"),
        ("a".repeat(70_000), "too large"),
    ] {
        assert!(Pattern::new(&pattern).unwrap_err().to_string().contains(cause), "{pattern:.20}");
    }
}

#[test]
fn a_search_that_outgrows_its_memory_is_right_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |length| (0..length).map(|_| if random.bool() { 'a' } else { 'b' }).collect::<String>();
    let end = format!("a{}c", "b".repeat(100));
    assert_eq!(find_all("a[ab]{100}c", &(noise(50_000) + &end)).unwrap(), [&end]);
    assert_eq!(find_all("a[ab]{1000}c", &noise(1_000_000)), Err("too costly"));
}
