//! Rejects bracket expressions that are valid in both Rust's syntax and POSIX's, with different meanings.
//!
//! Inside POSIX brackets, `\`, `[`, `&&`, `--` and `~~` are ordinary characters, so `[^\/]` excludes the backslash in
//! `grep -E` but not in ripgrep. Each bracket expression is parsed both ways, and the two sets are compared. One that
//! uses syntax which only makes sense in Rust, such as `[\w\.]`, is not ambiguous.

use std::fmt::Write;

use forseti::{Error, Result};
use regex_syntax::ast::{self, Ast, ClassAsciiKind, ClassBracketed, ClassSet, ClassSetItem, LiteralKind};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// Fails for the first ambiguous bracket expression in `pattern`, with a spelling of each meaning.
pub(super) fn check_bracket_expressions(pattern: &[u8]) -> Result<()> {
    if !pattern.contains(&b'[') {
        return Ok(());
    }
    let source = String::from_utf8_lossy(pattern);
    let is_utf8 = str::from_utf8(pattern).is_ok();
    let checker = BracketChecker { source: &source, is_utf8 };
    (ast::parse::Parser::new().parse(&source).map_err(|error| error.kind().to_string()))
        .and_then(|ast| ast::visit(&ast, checker))
        .map_err(|reason| Error::setting(format_args!("pattern '{source}': {reason}")))
}

struct BracketChecker<'a> {
    source: &'a str,
    is_utf8: bool,
}

impl ast::Visitor for BracketChecker<'_> {
    type Output = ();
    type Err = String;

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), String> {
        let Ast::ClassBracketed(class) = ast else { return Ok(()) };
        let text = self.get_text(&class.span);
        if !self.is_utf8 && text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(r"a bracket expression contains invalid UTF-8; write bytes as in (?-u:[\xe9\xff])".into());
        }
        if is_named_class(text) {
            return Err(format!("{text} matches only the characters of its name; write [{text}] for the class"));
        }
        if has_rust_only_syntax(&class.kind) { Ok(()) } else { self.compare_meanings(class) }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), String> {
        // The parser reads an unknown class name as a nested set of characters.
        let text = self.get_text(item.span());
        if matches!(item, ClassSetItem::Bracketed(_)) && is_named_class(text) {
            return Err(format!("{text} is not a known character class"));
        }
        Ok(())
    }

    fn finish(self) -> Result<(), String> {
        Ok(())
    }
}

impl BracketChecker<'_> {
    fn get_text(&self, span: &ast::Span) -> &str {
        &self.source[span.start.offset..span.end.offset]
    }

    fn compare_meanings(&self, class: &ClassBracketed) -> Result<(), String> {
        let (rust_text, remaining_source) = (self.get_text(&class.span), &self.source[class.span.start.offset..]);
        let (Some((posix_set, posix_len)), Some(rust_set)) =
            (parse_posix_brackets(remaining_source), parse_rust_brackets(rust_text))
        else {
            return Ok(());
        };
        if posix_len == rust_text.len() && posix_set == rust_set {
            return Ok(());
        }
        // The two syntaxes can close the expression at different brackets.
        let text = &remaining_source[..posix_len.max(rust_text.len())];
        let (posix_suffix, rust_suffix) = (&text[posix_len..], &text[rust_text.len()..]);
        let rust_spelling = match &class.kind {
            ClassSet::BinaryOp(operation) if !operation.lhs.span().is_empty() && !operation.rhs.span().is_empty() => {
                let (left, right) = (operation.lhs.span(), operation.rhs.span());
                let operator = &self.source[left.end.offset..right.start.offset];
                let negation = if class.negated { "^" } else { "" };
                format!("[{negation}[{}]{operator}[{}]]", self.get_text(left), self.get_text(right))
            }
            _ => format_set(rust_set),
        };
        Err(format!(
            "{text} is ambiguous: write {}{posix_suffix} for what it means in grep -E, or \
             {rust_spelling}{rust_suffix} for what it means in ripgrep",
            format_set(posix_set)
        ))
    }
}

/// Whether `text` has the form `[:name:]`.
fn is_named_class(text: &str) -> bool {
    let name = text.strip_prefix("[:").and_then(|rest| rest.strip_suffix(":]"));
    name.is_some_and(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

/// Whether `set` has an escape such as `\d`, `\t` or `\x41`, or an operator with a bracketed operand.
fn has_rust_only_syntax(set: &ClassSet) -> bool {
    fn is_rust_only_item(item: &ClassSetItem) -> bool {
        let is_escape_sequence = |literal: &ast::Literal| {
            matches!(literal.kind, LiteralKind::Special(_) | LiteralKind::HexFixed(_) | LiteralKind::HexBrace(_))
        };
        match item {
            ClassSetItem::Empty(_) => false,
            ClassSetItem::Perl(_) | ClassSetItem::Unicode(_) => true,
            ClassSetItem::Ascii(class) => {
                class.negated || matches!(class.kind, ClassAsciiKind::Ascii | ClassAsciiKind::Word)
            }
            ClassSetItem::Literal(literal) => is_escape_sequence(literal),
            ClassSetItem::Range(range) => is_escape_sequence(&range.start) || is_escape_sequence(&range.end),
            ClassSetItem::Bracketed(class) => has_rust_only_syntax(&class.kind),
            ClassSetItem::Union(union) => union.items.iter().any(is_rust_only_item),
        }
    }
    match set {
        ClassSet::Item(item) => is_rust_only_item(item),
        ClassSet::BinaryOp(operation) => [&*operation.lhs, &*operation.rhs].into_iter().any(|operand| {
            matches!(operand, ClassSet::Item(ClassSetItem::Bracketed(_))) || has_rust_only_syntax(operand)
        }),
    }
}

fn parse_rust_brackets(text: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(text).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(set)) => Some(set),
        // The parser simplifies an empty set to a byte class, and a set of one character to a literal.
        HirKind::Class(Class::Bytes(set)) => set.to_unicode_class(),
        HirKind::Literal(literal) => {
            str::from_utf8(&literal.0).ok()?.chars().next().map(|only| build_range(only, only))
        }
        _ => None,
    }
}

/// Parses the POSIX bracket expression at the start of `text`. Returns its set and its length, or `None` if it is
/// invalid.
fn parse_posix_brackets(text: &str) -> Option<(ClassUnicode, usize)> {
    let is_negated = text.starts_with("[^");
    let mut rest = &text[1 + usize::from(is_negated)..];
    let mut set = ClassUnicode::empty();
    // A `]` in the first position is an ordinary character.
    while set.ranges().is_empty() || !rest.starts_with(']') {
        if rest.starts_with("[:") {
            let name;
            (name, rest) = rest.split_at(rest.find(":]")? + 2);
            set.union(&parse_rust_brackets(&format!("[{name}]"))?);
            continue;
        }
        let start = take_posix_character(&mut rest)?;
        let mut end = start;
        if let Some(after_hyphen) = rest.strip_prefix('-').filter(|after_hyphen| !after_hyphen.starts_with(']')) {
            rest = after_hyphen;
            end = take_posix_character(&mut rest).filter(|&end| end >= start)?;
        }
        set.union(&build_range(start, end));
    }
    if is_negated {
        set.negate();
    }
    Some((set, text.len() - rest.len() + 1))
}

/// Removes one character from the start of `text`. It may be written as `[.c.]` or `[=c=]`.
fn take_posix_character(text: &mut &str) -> Option<char> {
    let mut characters = text.chars();
    let mut character = characters.next()?;
    if let Some(delimiter) = characters.clone().next().filter(|next| character == '[' && matches!(next, '.' | '=')) {
        character = characters.nth(1)?;
        characters = characters.as_str().strip_prefix(delimiter)?.strip_prefix(']')?.chars();
    }
    *text = characters.as_str();
    Some(character)
}

fn build_range(start: char, end: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(start, end)])
}

/// Formats `set` as a bracket expression that is not ambiguous.
fn format_set(mut set: ClassUnicode) -> String {
    let is_negated = set.ranges().last().is_some_and(|range| range.end() == char::MAX);
    if is_negated {
        set.negate();
    }
    if set.ranges().is_empty() {
        return if is_negated { r"[\s\S]" } else { r"[^\s\S]" }.into();
    }
    let (mut body, mut has_hyphen) = (String::new(), false);
    let push_escaped = |body: &mut String, character: char| {
        if character.is_ascii_control() || r"[\]^-".contains(character) {
            write!(body, r"\x{:02X}", u32::from(character)).expect("writing to a String cannot fail");
        } else {
            body.push(character);
        }
    };
    for range in set.iter() {
        if range.len() > 3 {
            push_escaped(&mut body, range.start());
            body.push('-');
            push_escaped(&mut body, range.end());
            continue;
        }
        for character in range.start()..=range.end() {
            match character {
                ']' => body.insert(0, ']'),
                '-' => has_hyphen = true,
                '\\' => body.push_str(r"\\"),
                '^' if !body.is_empty() => body.push('^'),
                _ => push_escaped(&mut body, character),
            }
        }
    }
    format!("[{}{body}{}]", if is_negated { "^" } else { "" }, if has_hyphen { "-" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_error(pattern: impl AsRef<[u8]>) -> Option<String> {
        check_bracket_expressions(pattern.as_ref()).err().map(|error| error.to_string())
    }

    #[test]
    fn ambiguous_brackets_are_rejected_with_both_spellings() {
        for (brackets, posix_spelling, rust_spelling) in [
            (r"[^\/]", r"[^/\\]", "[^/]"),
            (r"[\.]", r"[.\\]", "[.]"),
            (r"[^\]]", r"[^\\]]", "[^]]"),
            (r"[\[(]", r"[(\x5B\\]", r"[(\x5B]"),
            (r"[a\-z]", r"[\x5C-z]", "[az-]"),
            (r"[[:digit:]\,]", r"[,0-9\\]", "[,0-9]"),
            ("[x&&y]", "[&xy]", "[[x]&&[y]]"),
            ("[^a-c~~b]", "[^abc~]", "[^[a-c]~~[b]]"),
            ("[+--]", "[+,-]", "[+]"),
            ("[--9]", r"[\x2D-9]", "[9-]"),
            ("[a[b]]", r"[\x5Bab]]", "[ab]"),
            ("[[=a=]]", "[a]", "[=a]"),
        ] {
            let expected = format!(
                "pattern 'x{brackets}+': {brackets} is ambiguous: write {posix_spelling} for what it means in grep -E, \
                 or {rust_spelling} for what it means in ripgrep"
            );
            assert_eq!(get_error(format!("x{brackets}+")), Some(expected));
        }
    }

    #[test]
    fn brackets_with_one_meaning_are_accepted() {
        let portable = ["[a-z]", "[]a-]", "[^]]", r"[\\/]", r"[\\\/]", "[[:alpha:]_]", "[a&b]", "[:]", r"\[\.\]"];
        let rust_only = [r"[\w\.]", r"[^\t\/]", r"[\x00-\x1f]", r"[\p{Greek}\-]", "[a-z&&[^aeiou]]", "[[:^word:]]"];
        for pattern in portable.into_iter().chain(rust_only) {
            assert_eq!(get_error(pattern), None);
        }
    }

    #[test]
    fn misplaced_class_names_and_raw_bytes_are_rejected() {
        assert!(get_error("[:space:]").unwrap().contains("write [[:space:]]"));
        assert!(get_error("[[:spcae:]]").unwrap().contains("[:spcae:] is not a known character class"));
        assert!(get_error(b"[a\xe9]").unwrap().contains("invalid UTF-8"));
        assert_eq!(get_error(b"[a]\xe9"), None);
    }

    #[test]
    fn formatted_set_is_accepted_and_parses_to_the_same_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        let tokens = [r"\[", r"\]", r"\\", r"\^", r"\-", r"\&", r"\~", ":", ".", "a-z", "!-/", r"\t", "^"];
        for _ in 0..500 {
            let body: String = (0..rng.usize(1..6)).map(|_| rng.choice(tokens).unwrap()).collect();
            let Some(set) = parse_rust_brackets(&format!("[{body}]")) else { continue };
            let spelling = format_set(set.clone());
            assert_eq!((get_error(&spelling), parse_rust_brackets(&spelling)), (None, Some(set)), "{spelling}");
        }
    }
}
