//! The baseline word count: idiomatic Rust with rayon and hashbrown, on a mapped file.

#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::fs::File;
use std::hash::Hash;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bstr::ByteSlice;
use hashbrown::HashMap;
use memmap2::Mmap;
use rayon::prelude::*;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use crate::error::Result;

const CHUNK_SIZE: usize = 1 << 20;

type WordCounts<K> = HashMap<K, u64>;

/// Runs `[OPTION] FILE`, where the option is one of `wordcount`'s, or `merge_counts` for that job.
pub fn run(args: &[String]) -> Result<()> {
    let (path, options) = args.split_last().ok_or("expected a file argument")?;
    // SAFETY: nothing changes a benchmark's input while it runs.
    let text = Box::leak(Box::new(unsafe { Mmap::map(&File::open(path)?)? }));
    let is_lf = |byte: &u8| *byte == b'\n';
    Ok(match options.first().map_or("", String::as_str) {
        "" => print_counts(count_in_parallel(text, is_blank, count_words), usize::MAX),
        "--top=10" => print_counts(count_in_parallel(text, is_blank, count_words), 10),
        "-i" => print_counts(count_in_parallel(text, is_blank, count_lowercase_words), usize::MAX),
        "--words=letters" => print_counts(count_in_parallel(text, is_blank, count_letter_runs), usize::MAX),
        "--words=unicode" => print_counts(count_in_parallel(text, is_lf, count_unicode_words), usize::MAX),
        "--ngram=2" => print_counts(count_in_parallel(text, is_lf, count_word_pairs), usize::MAX),
        "merge" => print_counts(count_in_parallel(text, is_lf, add_count_rows), usize::MAX),
        other => return Err(format!("unsupported option {other}").into()),
    }?)
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn split_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(is_blank).filter(|word| !word.is_empty())
}

fn decode_utf8(chunk: &[u8]) -> &str {
    simdutf8::basic::from_utf8(chunk).expect("the inputs are UTF-8")
}

fn count_words<'a>(chunk: &'a [u8], counts: &mut WordCounts<&'a [u8]>) {
    for word in split_words(chunk) {
        *counts.entry(word).or_default() += 1;
    }
}

fn count_lowercase_words(chunk: &[u8], counts: &mut WordCounts<Vec<u8>>) {
    for word in split_words(decode_utf8(chunk).to_lowercase().as_bytes()) {
        *counts.entry_ref(word).or_default() += 1;
    }
}

fn count_letter_runs<'a>(chunk: &'a [u8], counts: &mut WordCounts<&'a [u8]>) {
    let is_separator = |c: char| match c {
        ..='\x7F' => !c.is_ascii_alphabetic(),
        _ => !matches!(c.general_category_group(), GeneralCategoryGroup::Letter | GeneralCategoryGroup::Mark),
    };
    for word in decode_utf8(chunk).split(is_separator).filter(|word| !word.is_empty()) {
        *counts.entry(word.as_bytes()).or_default() += 1;
    }
}

fn count_unicode_words<'a>(chunk: &'a [u8], counts: &mut WordCounts<&'a [u8]>) {
    // A line at a time, since the crate has a fast path for text that is all ASCII.
    for word in decode_utf8(chunk).lines().flat_map(str::unicode_words) {
        *counts.entry(word.as_bytes()).or_default() += 1;
    }
}

fn count_word_pairs(chunk: &[u8], counts: &mut WordCounts<Vec<u8>>) {
    let mut pair = Vec::new();
    for line in chunk.lines() {
        split_words(line).reduce(|first, second| {
            pair.clear();
            [first, b" ", second].iter().for_each(|part| pair.extend_from_slice(part));
            *counts.entry_ref(pair.as_slice()).or_default() += 1;
            second
        });
    }
}

fn add_count_rows<'a>(chunk: &'a [u8], counts: &mut WordCounts<&'a [u8]>) {
    for (count, key) in decode_utf8(chunk).lines().filter_map(|line| line.split_once('\t')) {
        *counts.entry(key.as_bytes()).or_default() += count.parse::<u64>().expect("a count");
    }
}

/// Calls `count_chunk` on each chunk of `text`, split at bytes for which `is_boundary` holds, and merges the per-thread tables.
fn count_in_parallel<'a, K: Eq + Hash + Send>(
    text: &'a [u8],
    is_boundary: impl Fn(&u8) -> bool + Sync,
    count_chunk: impl Fn(&'a [u8], &mut WordCounts<K>) + Sync,
) -> WordCounts<K> {
    let find_boundary = |offset: usize| match offset {
        0 => 0,
        _ => (offset..text.len()).find(|&offset| is_boundary(&text[offset])).unwrap_or(text.len()),
    };
    let cursor = AtomicUsize::new(0);
    let tables = rayon::broadcast(|_| {
        let mut counts = WordCounts::new();
        while let start = cursor.fetch_add(CHUNK_SIZE, Relaxed)
            && start < text.len()
        {
            count_chunk(&text[find_boundary(start)..find_boundary(start + CHUNK_SIZE)], &mut counts);
        }
        counts
    });
    tables.into_par_iter().reduce_with(merge_counts).unwrap_or_default()
}

fn merge_counts<K: Eq + Hash>(a: WordCounts<K>, b: WordCounts<K>) -> WordCounts<K> {
    let (mut larger, smaller) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    for (word, count) in smaller {
        *larger.entry(word).or_default() += count;
    }
    larger
}

fn print_counts<K: AsRef<[u8]> + Ord + Send>(counts: WordCounts<K>, top: usize) -> io::Result<()> {
    let order = |a: &(K, u64), b: &(K, u64)| -> Ordering { b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)) };
    let mut rows = Vec::from_iter(counts).leak();
    if top < rows.len() {
        rows = rows.select_nth_unstable_by(top, order).0;
    }
    rows.par_sort_unstable_by(order);

    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    for (word, count) in rows {
        out.write_all(itoa::Buffer::new().format(*count).as_bytes())?;
        out.write_all(b"\t")?;
        out.write_all(word.as_ref())?;
        out.write_all(b"\n")?;
    }
    out.flush()
}
