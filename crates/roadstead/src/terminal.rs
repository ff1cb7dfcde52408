//! Text for a terminal or a shell. What came from a server or a file stays text in both.

use std::fmt::Display;
use std::io::{BufRead, Read, Write};
use std::process::ExitCode;

/// The widest that a column gets. A longer cell does not widen the other rows.
const MAX_COLUMN: usize = 120;
const MIN_COLUMN: usize = 3;

/// Prints a line. Nobody needs to be reading.
pub fn say(line: impl Display) {
    writeln!(std::io::stdout(), "{}", printable(line)).ok();
}

/// Makes the caller's `eval` fail. An `eval` of nothing succeeds, and the script would go on with its variables from before.
pub fn fail_eval() {
    say("false");
}

/// Prints a line to standard error.
pub fn remark(line: impl Display) {
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}

/// Asks on standard error, and fails unless the next line of standard input is a yes.
pub fn confirm(question: impl Display) -> anyhow::Result<()> {
    write!(std::io::stderr(), "{} [y/N] ", printable(question))?;
    let mut answer = String::new();
    if std::io::stdin().lock().take(80).read_line(&mut answer)? == 0 {
        remark("");
        anyhow::bail!("there was no answer, so nothing is changed; --yes answers beforehand");
    }
    anyhow::ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing is changed");
    Ok(())
}

/// Prints rows in columns, as kubectl does.
pub fn table(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) {
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.into_iter().map(printable).collect()).collect();
    let mut widths = vec![MIN_COLUMN; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, MAX_COLUMN);
        }
    }
    for row in &rows {
        let cells: Vec<_> =
            row.iter().zip(widths.iter().copied()).map(|(cell, width)| format!("{cell:width$}")).collect();
        say(cells.join("   ").trim_end());
    }
}

/// Prints why a command has failed, and returns the code to exit with.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    format!("error: {error:#}").lines().for_each(remark);
    ExitCode::FAILURE
}

/// One line, with the characters that would steer a terminal spelled out.
pub fn printable(text: impl Display) -> String {
    let mut line = String::new();
    for c in text.to_string().chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// One word of a POSIX shell.
pub fn shell_word(text: &[u8]) -> Vec<u8> {
    let is_plain = text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte));
    let quote: &[u8] = if is_plain && !text.is_empty() { b"" } else { b"'" };
    let escaped = text.split(|byte| *byte == b'\'').collect::<Vec<_>>().join(&br"'\''"[..]);
    [quote, &escaped, quote].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_text_in_the_shell() {
        for (text, word) in [("/a/b.c", "/a/b.c"), ("/a b/$(c)", "'/a b/$(c)'"), ("/it's", r"'/it'\''s'"), ("", "''")] {
            assert_eq!(shell_word(text.as_bytes()), word.as_bytes());
        }
    }

    #[test]
    fn a_message_stays_one_line_of_text() {
        assert_eq!(printable("é\x1b[2J\r\nok"), r"é\u{1b}[2J\r\nok");
    }
}
