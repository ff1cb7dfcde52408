//! Sets of characters that have names: `\d`, `[:alpha:]` and `\p{Greek}`.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// What Go calls a script. Its lookup finds none of those whose names have two words, such as `Old_Italic`.
const SCRIPTS: &str = "adlam ahom arabic armenian avestan balinese bamum batak bengali bhaiksuki bopomofo brahmi braille \
    buginese buhid carian chakma cham cherokee chorasmian common coptic cuneiform cypriot cyrillic deseret devanagari dogra \
    duployan elbasan elymaic ethiopic georgian glagolitic gothic grantha greek gujarati gurmukhi han hangul hanunoo hatran \
    hebrew hiragana inherited javanese kaithi kannada katakana kawi kharoshthi khmer khojki khudawadi lao latin lepcha limbu \
    lisu lycian lydian mahajani makasar malayalam mandaic manichaean marchen medefaidrin miao modi mongolian mro multani \
    myanmar nabataean nandinagari newa nko nushu ogham oriya osage osmanya palmyrene phoenician rejang runic samaritan \
    saurashtra sharada shavian siddham sinhala sogdian soyombo sundanese syriac tagalog tagbanwa takri tamil tangsa tangut \
    telugu thaana thai tibetan tifinagh tirhuta toto ugaritic vai vithkuqi wancho yezidi yi";

/// The characters of the edition of Unicode that Go's tables are from.
static KNOWN: LazyLock<ClassUnicode> = LazyLock::new(|| property("Age=15.0").expect("regex-syntax has the ages"));

/// The characters that have another case.
static CASED: LazyLock<ClassUnicode> = LazyLock::new(|| {
    let mut cased = property("Changes_When_Casemapped").expect("regex-syntax has the binary properties");
    cased.intersect(&KNOWN);
    cased
});

/// The code points from `first` to `last`, but for surrogates, which no text holds.
pub(super) fn span(first: u32, last: u32) -> Option<ClassUnicodeRange> {
    let first = char::from_u32(first).unwrap_or('\u{e000}');
    let last = char::from_u32(last).unwrap_or('\u{d7ff}');
    (first <= last).then(|| ClassUnicodeRange::new(first, last))
}

/// From the ends of its ranges, two by two.
fn ascii(ends: &str) -> ClassUnicode {
    ClassUnicode::new(ends.as_bytes().chunks(2).map(|pair| ClassUnicodeRange::new(pair[0].into(), pair[1].into())))
}

/// `\d`, `\s` or `\w`, by its letter in either case.
pub(super) fn perl(letter: char) -> Option<ClassUnicode> {
    match letter.to_ascii_lowercase() {
        'd' => posix("digit"),
        's' => Some(ascii("\t\n\x0c\r  ")),
        'w' => posix("word"),
        _ => None,
    }
}

pub(super) fn posix(name: &str) -> Option<ClassUnicode> {
    Some(ascii(match name {
        "alnum" => "09AZaz",
        "alpha" => "AZaz",
        "ascii" => "\0\x7f",
        "blank" => "\t\t  ",
        "cntrl" => "\0\x1f\x7f\x7f",
        "digit" => "09",
        "graph" => "!~",
        "lower" => "az",
        "print" => " ~",
        "punct" => "!/:@[`{~",
        "space" => "\t\r  ",
        "upper" => "AZ",
        "word" => "09AZ__az",
        "xdigit" => "09AFaf",
        _ => return None,
    }))
}

/// A general category or a script. Case, blanks, `_` and `-` in its name do not count.
pub(super) fn unicode(name: &str, ignores_case: bool) -> Option<ClassUnicode> {
    let name = name.replace([' ', '_', '-'], "").to_ascii_lowercase();
    // `regex-syntax` would overlook such a prefix.
    if name.starts_with("is") || !name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    let is_script = SCRIPTS.split(' ').any(|script| script == name);
    let mut class = match name.as_str() {
        "cs" | "surrogate" => return Some(ClassUnicode::empty()),
        _ if is_script => property(&format!("sc={name}"))?,
        _ => property(&format!("gc={name}"))?,
    };
    if matches!(name.as_str(), "any" | "c" | "other" | "cn" | "unassigned") {
        let mut newer = KNOWN.clone();
        newer.negate();
        class.union(&newer);
    } else {
        class.intersect(&KNOWN);
    }
    if ignores_case && !matches!(name.as_str(), "lc" | "casedletter") {
        add_other_cases(&mut class);
    }
    Some(class)
}

pub(super) fn add_other_cases(class: &mut ClassUnicode) {
    if class.is_ascii() {
        return class.case_fold_simple();
    }
    // Folding visits every character of a range, and a range may have a million.
    let mut cased = class.clone();
    cased.intersect(&CASED);
    cased.case_fold_simple();
    cased.intersect(&KNOWN);
    class.union(&cased);
}

fn property(query: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(&format!(r"\p{{{query}}}")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => {
            let only = str::from_utf8(&only.0).ok()?.chars();
            Some(ClassUnicode::new(only.map(|character| ClassUnicodeRange::new(character, character))))
        }
        _ => None,
    }
}
