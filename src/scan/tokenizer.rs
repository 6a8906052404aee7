//! Splits text into words by any rule, lowercased or not, alone or as n-grams.

use std::convert::Infallible;
use std::fmt;
use std::num::NonZeroUsize;
use std::ops::Range;

use bstr::ByteSlice;

use super::combining_marks::strip_leading_marks;
use super::letters::LetterBytes;
use super::ngrams::Ngrams;
use super::simd::SimdLevel;
use super::span::Span;
use super::stop_words::StopWordFilter;
use super::unicode_words::{self, WordCandidateBytes};
use super::word_rule::WordRule;
use super::words::NonWhitespaceBytes;
use super::{case, runs};
use crate::Error;

/// The number of bytes that are lowercased at a time, so that the copy stays in the L1 cache.
const LOWERCASE_CHUNK_SIZE: usize = 8 << 10;

/// Splits text into words or n-grams. It has buffers, so each worker needs its own clone.
///
/// It is displayed as its settings.
///
/// ```
/// use forseti::scan::{Tokenizer, WordRule};
///
/// let mut tokens = Vec::new();
/// Tokenizer::new(WordRule::Letters).lowercase(true).split(b"Don't!", |text, words| {
///     tokens.extend(words.iter().map(|word| word.of(text).to_vec()));
///     forseti::Result::<()>::Ok(())
/// })?;
/// assert_eq!(tokens, [&b"don"[..], b"t"]);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tokenizer {
    pub(super) level: SimdLevel,
    rule: WordRule,
    lowercase: bool,
    ngram: NonZeroUsize,
    allows_invalid_utf8: bool,
    stop_words: Option<StopWordFilter>,
    lowercase_buffer: Vec<u8>,
    word_buffer: Vec<Span>,
    ngrams: Ngrams,
}

impl Default for Tokenizer {
    fn default() -> Tokenizer {
        Tokenizer::new(WordRule::default())
    }
}

impl Tokenizer {
    /// A tokenizer of single words, as they are written.
    pub fn new(rule: WordRule) -> Tokenizer {
        Tokenizer {
            level: SimdLevel::get_active(),
            rule,
            lowercase: false,
            ngram: NonZeroUsize::MIN,
            allows_invalid_utf8: false,
            stop_words: None,
            lowercase_buffer: Vec::new(),
            word_buffer: Vec::new(),
            ngrams: Ngrams::default(),
        }
    }

    /// Sets whether each word is [lowercased](super::append_lowercase).
    #[must_use]
    pub fn lowercase(self, lowercase: bool) -> Tokenizer {
        Tokenizer { lowercase, ..self }
    }

    /// Yields each `ngram` consecutive words of a line, joined by spaces.
    #[must_use]
    pub fn ngram(self, ngram: NonZeroUsize) -> Tokenizer {
        Tokenizer { ngram, ..self }
    }

    /// Sets whether [`check_encoding`](Tokenizer::check_encoding) accepts invalid UTF-8, which then separates words.
    #[must_use]
    pub fn allow_invalid_utf8(self, allows_invalid_utf8: bool) -> Tokenizer {
        Tokenizer { allows_invalid_utf8, ..self }
    }

    /// Drops the whitespace-separated words of `list`, and every n-gram that contains one. The list is lowercased if
    /// [`lowercase`](Tokenizer::lowercase) has been set.
    #[must_use]
    pub fn with_stop_words(self, list: &[u8]) -> Tokenizer {
        let mut words = Vec::new();
        let Ok(()) = Tokenizer::default().lowercase(self.lowercase).split::<Infallible>(list, |text, spans| {
            words.extend(spans.iter().map(|span| span.of(text).into()));
            Ok(())
        });
        Tokenizer { stop_words: Some(StopWordFilter::new(words)), ..self }
    }

    /// What a word is.
    pub fn rule(&self) -> WordRule {
        self.rule
    }

    /// Whether text must be split a whole line at a time. If not, it may be divided between any two words.
    pub fn needs_lines(&self) -> bool {
        self.ngram.get() > 1
    }

    /// Fails, with the offset of the first invalid byte, if the rule needs UTF-8 and `text` is not.
    pub fn check_encoding(&self, text: &[u8]) -> Result<(), (usize, Error)> {
        if self.rule == WordRule::Whitespace || self.allows_invalid_utf8 {
            return Ok(());
        }
        simdutf8::compat::from_utf8(text).map(drop).map_err(|error| {
            let offset = error.valid_up_to();
            let error = Error::input(format_args!("byte {:#04X} is not valid UTF-8", text[offset]));
            (
                offset,
                error.with_hint("`encoding` names the text's encoding; `skip_bad` treats such bytes as separators"),
            )
        })
    }

    /// Calls `sink` with the tokens of `text` in order, a few hundred at a time, until it fails.
    /// The spans index the slice that comes with them.
    pub fn split<E>(
        &mut self,
        mut text: &[u8],
        mut sink: impl FnMut(&[u8], &[Span]) -> Result<(), E>,
    ) -> Result<(), E> {
        let Tokenizer { level, rule, lowercase, ngram, stop_words, lowercase_buffer, word_buffer, ngrams, .. } = self;
        ngrams.restart();
        let mut emit = |text: &[u8], scanned_len: usize, words: &[Span]| {
            let (text, tokens) = match ngram.get() {
                1 => (text, words),
                word_count => ngrams.extend(word_count, &text[..scanned_len], words),
            };
            sink(text, stop_words.as_mut().map_or(tokens, |filter| filter.filter_tokens(text, tokens, ngram.get())))
        };
        if !*lowercase {
            return scan_words(*level, *rule, text, word_buffer, &mut emit);
        }
        while !text.is_empty() {
            let excess_len = text.iter().skip(LOWERCASE_CHUNK_SIZE).position(u8::is_ascii_whitespace);
            let chunk;
            (chunk, text) = text.split_at(excess_len.map_or(text.len(), |len| LOWERCASE_CHUNK_SIZE + len));
            lowercase_buffer.clear();
            // Whether a sigma is final depends on where its word ends, so the words must be found first.
            if *rule != WordRule::Whitespace && !chunk.is_ascii() && chunk.contains_str("Σ") {
                lowercase_each_word(*level, *rule, chunk, word_buffer, lowercase_buffer);
            } else {
                case::append_lowercase(chunk, lowercase_buffer);
            }
            scan_words(*level, *rule, lowercase_buffer, word_buffer, &mut emit)?;
        }
        Ok(())
    }
}

impl fmt::Display for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "words {:?}, lowercase {}, ngram {}", self.rule, self.lowercase, self.ngram)?;
        match &self.stop_words {
            Some(filter) => write!(f, ", stop words {:?}", filter.list_words().join(&b' ').as_bstr()),
            None => Ok(()),
        }
    }
}

/// Receives some text, the length of its prefix that has been scanned, and the words in that prefix.
type EmitWords<'a, E> = dyn FnMut(&[u8], usize, &[Span]) -> Result<(), E> + 'a;

fn scan_words<E>(
    level: SimdLevel,
    rule: WordRule,
    text: &[u8],
    word_buffer: &mut Vec<Span>,
    emit: &mut EmitWords<'_, E>,
) -> Result<(), E> {
    let sink = |window: Range<usize>, runs: &[Span]| {
        let text = &text[window.start..];
        let words = match rule {
            WordRule::Whitespace => runs,
            WordRule::Letters if text[..window.len()].is_ascii() => runs,
            WordRule::Letters => strip_leading_marks(text, runs, word_buffer),
            WordRule::Unicode => unicode_words::refine_candidates(text, runs, word_buffer),
        };
        emit(text, window.len(), words)
    };
    match rule {
        WordRule::Whitespace => runs::for_each_run(level, NonWhitespaceBytes, text, sink),
        WordRule::Letters => runs::for_each_run(level, LetterBytes, text, sink),
        WordRule::Unicode => runs::for_each_run(level, WordCandidateBytes, text, sink),
    }
}

/// Appends `text` with each word lowercased separately, and the bytes between words unchanged.
fn lowercase_each_word(level: SimdLevel, rule: WordRule, text: &[u8], word_buffer: &mut Vec<Span>, out: &mut Vec<u8>) {
    let Ok(()) = scan_words::<Infallible>(level, rule, text, word_buffer, &mut |text, scanned_len, words| {
        let mut copied_len = 0;
        for word in words {
            out.extend_from_slice(&text[copied_len..word.start as usize]);
            case::append_lowercase(word.of(text), out);
            copied_len = word.end as usize;
        }
        out.extend_from_slice(&text[copied_len..scanned_len]);
        Ok(())
    });
}
