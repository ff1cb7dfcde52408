//! Running a pattern over a text.
//!
//! A lazy DFA reads a byte in constant time, within a fixed amount of memory. Where that memory is too small, the search
//! falls back on the NFA, which takes time in proportion to its size for each byte, and has to be paid for.

use std::ops::Range;
use std::sync::Mutex;

use regex_automata::Input;
use regex_automata::MatchKind;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::hybrid::regex::{Cache, Regex};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Compiler, NFA, WhichCaptures};

use super::Toll;
use super::alphabet::{Alphabet, Reduced};

const DFA_BYTES: usize = 1024 * 1024;
/// The NFA is charged a step for so many states at each byte, since few of them are live at once.
const STATES_PER_STEP: usize = 16;
/// The DFA reads so many bytes in a step.
const BYTES_PER_STEP: usize = 32;
const STEPS_PER_MATCH: usize = 10;

pub(super) struct Searcher {
    alphabet: Alphabet,
    dfa: Regex,
    nfa: PikeVM,
    /// The states that the DFA has built, for as many searches as have run at once.
    caches: Mutex<Vec<Cache>>,
}

impl Searcher {
    pub fn new(Reduced { hir, alphabet, .. }: Reduced) -> Self {
        const SIZED: &str = "the pattern is within our limits, which are far below the library's";
        let nfa = |is_reversed: bool| {
            let captures = if is_reversed { WhichCaptures::None } else { WhichCaptures::Implicit };
            let config = NFA::config().utf8(false).reverse(is_reversed).which_captures(captures).nfa_size_limit(None);
            Compiler::new().configure(config).build_from_hir(&hir).expect(SIZED)
        };
        let dfa = |nfa: NFA, kind: MatchKind| {
            let config = DFA::config().match_kind(kind).cache_capacity(DFA_BYTES).skip_cache_capacity_check(true);
            DFA::builder().configure(config.minimum_cache_clear_count(Some(1))).build_from_nfa(nfa).expect(SIZED)
        };
        let forward = nfa(false);
        let ends = dfa(forward.clone(), MatchKind::LeftmostFirst);
        let starts = dfa(nfa(true), MatchKind::All);
        Self {
            alphabet,
            dfa: Regex::builder().build_from_dfas(ends, starts),
            nfa: PikeVM::new_from_nfa(forward).expect(SIZED),
            caches: Mutex::default(),
        }
    }

    pub fn is_match<E>(&self, text: &str, toll: Toll<'_, E>) -> Result<bool, E> {
        Ok(self.next_match(&self.alphabet.respell(text), 0, toll)?.is_some())
    }

    pub fn find<E>(&self, text: &str, most: usize, toll: Toll<'_, E>) -> Result<Vec<Range<usize>>, E> {
        let symbols = self.alphabet.respell(text);
        let mut found = Vec::<Range<usize>>::new();
        let mut from = 0;
        while found.len() < most
            && let Some(hit) = self.next_match(&symbols, from, toll)?
        {
            from = if hit.is_empty() { hit.end + 1 } else { hit.end };
            // An empty match right after another does not count.
            if found.last().is_none_or(|last| last.end < hit.end) {
                found.push(hit);
            }
        }

        // A symbol and its character may differ in length.
        let mut in_symbols = 0;
        let mut in_text = 0;
        for offset in found.iter_mut().flat_map(|hit| [&mut hit.start, &mut hit.end]) {
            let characters = symbols[in_symbols..*offset].chars().count();
            in_text += text[in_text..].chars().take(characters).map(char::len_utf8).sum::<usize>();
            in_symbols = std::mem::replace(offset, in_text);
        }
        Ok(found)
    }

    fn next_match<E>(&self, symbols: &str, mut from: usize, toll: Toll<'_, E>) -> Result<Option<Range<usize>>, E> {
        while from <= symbols.len() {
            if from > 0 {
                // Each search may read all the rest of the text before it settles on a short match.
                toll(STEPS_PER_MATCH + (symbols.len() - from) / BYTES_PER_STEP)?;
            }
            match self.search(Input::new(symbols).range(from..), toll)? {
                // The automata read bytes, so they find empty matches inside a character too.
                Some(hit) if !symbols.is_char_boundary(hit.end) => from = hit.end + 1,
                hit => return Ok(hit),
            }
        }
        Ok(None)
    }

    fn search<E>(&self, input: Input<'_>, toll: Toll<'_, E>) -> Result<Option<Range<usize>>, E> {
        let spare = self.caches.lock().ok().and_then(|mut caches| caches.pop());
        let mut cache = spare.unwrap_or_else(|| self.dfa.create_cache());
        if let Ok(hit) = self.dfa.try_search(&mut cache, &input) {
            if let Ok(mut caches) = self.caches.lock() {
                caches.push(cache);
            }
            return Ok(hit.map(|hit| hit.range()));
        }
        let steps = input.get_span().len().saturating_mul(self.nfa.get_nfa().states().len()) / STATES_PER_STEP;
        toll(steps.saturating_add(DFA_BYTES / STATES_PER_STEP))?;
        crate::effort::spend(steps.saturating_add(DFA_BYTES));
        Ok(self.nfa.find(&mut self.nfa.create_cache(), input).map(|hit| hit.range()))
    }
}
