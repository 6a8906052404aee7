//! Compares each scanner, at every SIMD level, with a reference implementation on edge-case text.

use std::convert::Infallible;

use bstr::ByteSlice;
use unicode_properties::{GeneralCategoryGroup as Group, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::simd::SimdLevel;
use super::{Span, Tokenizer, WordRule, append_lowercase, edges, lines, words};
use crate::fuzz::{check_property, choose_one, concat_random_tokens, repeat_randomly};

const RULES: [WordRule; 3] = [WordRule::Whitespace, WordRule::Letters, WordRule::Unicode];
const ASCII: &str = "aabZ19__  \n\n\r\t\x0b\x0c\0.,;:'\"-";
const COMMON: &str = "éÉяЯ中文。’ —";
const RARE: &str = "ΣσİȺẞǅאב\u{301}\u{200d}\u{ad}\u{93e}कカーｶ\u{ff9e}ひ٣，·\u{a0}\u{2028}\u{3000}‿👍🇫🇷𐐀ก²Ⅷ";

fn generate_edge_case_text(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let alphabet: Vec<char> = [ASCII, COMMON, RARE][..rng.usize(1..=3)].concat().chars().collect();
    let has_invalid_utf8 = rng.u8(..4) == 0;
    let mut text = Vec::new();
    while text.len() < len {
        let character = rng.choice(&alphabet).unwrap().to_string();
        match rng.u16(..1000) {
            0 => text.extend(character.repeat(rng.usize(..5000)).bytes()),
            1..50 if has_invalid_utf8 => text.push(rng.u8(0x80..)),
            _ => text.extend(character.bytes()),
        }
    }
    text
}

fn collect_spans(output: &mut Vec<Vec<u8>>) -> impl FnMut(&[u8], &[Span]) -> Result<(), Infallible> {
    |text, spans| {
        output.extend(spans.iter().map(|span| span.of(text).to_vec()));
        Ok(())
    }
}

fn lowercase_reference(word: &[u8]) -> Vec<u8> {
    word.utf8_chunks().flat_map(|chunk| [chunk.valid().to_lowercase().as_bytes(), chunk.invalid()].concat()).collect()
}

fn split_words_reference(text: &[u8], rule: WordRule) -> Vec<&[u8]> {
    let is_in_groups = |groups: [Group; 2]| move |c: char| groups.contains(&c.general_category_group());
    let valid = text.utf8_chunks().map(|chunk| chunk.valid());
    let mut words: Vec<&[u8]> = match rule {
        WordRule::Whitespace => text.split(|byte| b" \t\n\x0b\x0c\r".contains(byte)).collect(),
        WordRule::Letters => {
            let runs = valid.flat_map(|text| text.split(|c| !is_in_groups([Group::Letter, Group::Mark])(c)));
            runs.map(|run| run.trim_start_matches(is_in_groups([Group::Mark; 2])).as_bytes()).collect()
        }
        WordRule::Unicode => valid
            .flat_map(str::split_word_bounds)
            .filter(|word| word.contains(|c| is_in_groups([Group::Letter, Group::Number])(c) && !"ﾞﾟ".contains(c)))
            .map(str::as_bytes)
            .collect(),
    };
    words.retain(|word| !word.is_empty());
    words
}

fn tokenize_reference(text: &[u8], rule: WordRule, lowercase: bool, ngram_len: usize) -> Vec<Vec<u8>> {
    let mut tokens = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let words: Vec<Vec<u8>> = split_words_reference(line, rule)
            .iter()
            .map(|word| if lowercase { lowercase_reference(word) } else { word.to_vec() })
            .collect();
        tokens.extend(words.windows(ngram_len).map(|words| words.join(&b' ')));
    }
    tokens
}

fn check_tokens(text: &[u8], rule: WordRule, lowercase: bool, ngram_len: usize) {
    let expected = tokenize_reference(text, rule, lowercase, ngram_len);
    for level in SimdLevel::list_available() {
        let mut tokenizer = Tokenizer::new(rule).lowercase(lowercase).ngram(ngram_len.try_into().unwrap());
        tokenizer.level = level;
        let mut actual = Vec::new();
        tokenizer.split(b"left over", collect_spans(&mut Vec::new()));
        tokenizer.split(text, collect_spans(&mut actual));
        let common_len = actual.iter().zip(&expected).take_while(|(a, b)| a == b).count();
        let get_first_differences = |tokens: &[Vec<u8>]| {
            tokens[common_len..].iter().take(3).map(|t| bstr::BString::from(&t[..])).collect::<Vec<_>>()
        };
        assert_eq!(
            get_first_differences(&actual),
            get_first_differences(&expected),
            "{level:?} {rule:?}, lowercase {lowercase}, ngram {ngram_len}"
        );
    }
}

#[test]
fn any_text_gives_the_reference_tokens() {
    let generate = |rng: &mut fastrand::Rng| {
        let len = if rng.u8(..30) == 0 { 20_000 } else { 600 };
        generate_edge_case_text(rng, len)
    };
    check_property(300, generate, |rng, text| {
        check_tokens(&repeat_randomly(rng, text), choose_one(rng, &RULES), rng.bool(), rng.usize(1..4))
    });
}

#[test]
fn every_script_gives_the_reference_tokens() {
    let mut rng = fastrand::Rng::with_seed(3);
    let neighbours: Vec<char> = "a1_.,:'\" я中カא\u{301}".chars().collect();
    let mut text = String::new();
    for character in ('\u{80}'..'\u{1FBFF}').step_by(37) {
        text.extend((0..8).map(|_| if rng.bool() { character } else { *rng.choice(&neighbours).unwrap() }));
    }
    check_tokens(text.as_bytes(), WordRule::Letters, true, 1);
    check_tokens(text.as_bytes(), WordRule::Unicode, false, 1);
}

#[test]
fn tokens_are_right_at_every_alignment_and_ending() {
    let text = "it's 3.14, é.a 中文 𐐀b x_y\r\nא\"ב' Z".as_bytes();
    for shift in (0..64).chain(4096 - 64..4096) {
        let shifted = [&vec![b' '; shift], text].concat();
        RULES.into_iter().for_each(|rule| check_tokens(&shifted, rule, false, 1 + shift % 2));
    }
    let long = text.repeat(4);
    for end in 0..long.len() {
        RULES.into_iter().for_each(|rule| check_tokens(&long[..end], rule, true, 1));
    }
}

#[test]
fn any_text_gives_the_reference_lines_and_word_count() {
    let generate = |rng: &mut fastrand::Rng| {
        let len = rng.usize(..200);
        generate_edge_case_text(rng, len)
    };
    check_property(200, generate, |rng, text| {
        let text = repeat_randomly(rng, text);
        for level in SimdLevel::list_available() {
            let mut actual = Vec::new();
            lines::split_lines(level, &text, collect_spans(&mut actual));
            assert_eq!(actual, text.lines().collect::<Vec<_>>());
            assert_eq!(
                level.run(words::CountWords(&text)),
                split_words_reference(&text, WordRule::Whitespace).len() as u64
            );
        }
    });
}

#[test]
fn any_edge_is_two_names_around_a_comma_or_else_blanks() {
    let generate = |rng: &mut fastrand::Rng| {
        concat_random_tokens(rng, &["1", "1024", "é", ",", " ", " ", "\t", "\r", "#"], 7).into()
    };
    check_property(1000, generate, |_, line| {
        let names: Vec<&[u8]> = match line.contains(&b',') {
            true => line.split_str(",").map(<[u8]>::trim_ascii).collect(),
            false => line.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).collect(),
        };
        let expected = match names[..] {
            [] | [[b'#', ..], ..] => Some(None),
            [a, b] if names.iter().all(|name| !name.is_empty() && !name.contains(&b'\t')) => Some(Some([a, b])),
            _ => None,
        };
        assert_eq!(edges::parse_edge(line).ok(), expected);
    });
}

#[test]
fn every_character_is_lowercased_as_the_standard_library_does() {
    for character in '\0'..'\u{1F000}' {
        let text = format!("A{character}Σ{character} {character}Σ");
        let mut actual = Vec::new();
        append_lowercase(text.as_bytes(), &mut actual);
        assert_eq!(actual, text.to_lowercase().as_bytes());
    }
}
