//! Lists as Go prints them, for the messages that tests quote.

/// `["a" "b"]`
pub(crate) fn quoted_list(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| format!("{:?}", word.as_ref())).collect();
    format!("[{}]", quoted.join(" "))
}

/// One failure as it is, and several as `[one, another]`.
pub(crate) fn aggregate(failures: &[String]) -> String {
    match failures {
        [only] => only.clone(),
        several => format!("[{}]", several.join(", ")),
    }
}
