use bstr::ByteSlice;
use fastrand::Rng;

use super::*;
use crate::format::options::{FormatOptions, TableFormat};
use crate::fuzz::{check_property, choose_one, concat_random_tokens};
use HeaderRule::{Absent, ByName, ByNumber, First, Likeliest};
use TableFormat::{Blanks, Csv, Delimited, Tsv};

/// Formats a decision as `SEPARATOR HEADER_CELLS FIRST_DATA_LINE`, or as its error.
fn describe(text: &HeadText<'_>, format: TableFormat, options: &FormatOptions, rule: HeaderRule<'_>) -> String {
    let layout = match decide_layout(text, format, options, rule) {
        Ok(layout) => layout,
        Err(error) => return format!("{error} ({})", error.hint().unwrap_or_default()),
    };
    let separator = layout.dialect.map_or("blanks".to_owned(), |dialect| {
        format!("{}{}", if dialect.has_quoting { "csv" } else { "" }, dialect.separator.escape_ascii())
    });
    let names = layout.header.map(|header| bstr::join("/", header.names)).unwrap_or_default();
    format!("{separator} [{}] {}", names.as_bstr(), text.count_lines_before(layout.header_range.end) + 1)
}

#[track_caller]
fn assert_decisions(options: &FormatOptions, cases: &[(TableFormat, HeaderRule<'_>, &str, &str)]) {
    for &(format, rule, text, expected) in cases {
        let actual = describe(&HeadText::new(text.as_bytes()), format, options, rule);
        assert!(actual.contains(expected), "{text:?} under {rule:?}: expected {expected:?}, got {actual:?}");
    }
}

#[test]
fn header_by_name_is_the_last_widening_row_with_all_names() {
    let twenty_titles = "Title\n".repeat(20) + "a,b\n";
    let too_many_titles = "Title\n".repeat(21) + "a,b\n";
    assert_decisions(
        &FormatOptions::default(),
        &[
            (Csv, ByName(&["b"]), "a,b\n1,2\n", "csv, [a/b] 2"),
            (Csv, ByName(&["b"]), "Report\n\n,,\n\"A, B\",\n A ; B \n1;2\n", "csv; [ A / B ] 6"),
            (Csv, ByName(&["city"]), "City,Rome,,\nid,temp,city,rain\n1,2,3,4\n", "[id/temp/city/rain] 3"),
            (Csv, ByName(&["a"]), "a,b\na,c\n", "[a/b] 2"),
            (Csv, ByName(&["b"]), &twenty_titles, "[a/b] 22"),
            (Csv, ByName(&["b"]), &too_many_titles, "[Title] 2"),
            (Csv, ByName(&["user"]), ",name,kind\n0,Bob,user\n", "line 2 has the requested names"),
            (Csv, ByName(&["kind"]), ",Staff\n,name,kind\n0,Bob,user\n", "[/name/kind] 3"),
            (Csv, ByName(&["tmp"]), "Title\ncity;temp\nA;1|2|3\n", "csv; [city/temp] 3"),
            (Blanks, ByName(&["a"]), "a b\na b c\n", "blanks [a/b] 2"),
            (Csv, ByName(&["a"]), "a,\"b\n1,2\n", "line 1: a quote in the header is never closed"),
            (Csv, ByName(&["a"]), "\n \n", "csv, [] 1"),
        ],
    );
}

#[test]
fn header_by_number_is_the_first_row_unless_it_may_be_a_title() {
    assert_decisions(
        &FormatOptions::default(),
        &[
            (Csv, ByNumber, "\na;b\n1;2\n", "csv; [a/b] 3"),
            (Csv, ByNumber, "\"\",\"year\"\n\"1\",1999\n", "[/year] 2"),
            (Csv, ByNumber, "Report,\nk,v\n", "line 1: the row has one filled cell"),
            (Csv, ByNumber, "Report\nk;v\n1;2\n", "`skip_lines`"),
            (Csv, ByNumber, "note\nx; y\nz\n", "csv, [note] 2"),
            (Csv, ByNumber, "#id,n\n#1,2\n#3,4\n", "[#id/n] 2"),
            (Csv, ByNumber, "#id,n\n#1,2\n3,4\n", "line 1: the header may be this line or line 2"),
            (Csv, First, "#id,n\n#1,2\n3,4\n", "[#id/n] 2"),
            (Csv, ByNumber, "# made today\nk,v\n1,2\n", "[k/v] 3"),
            (Csv, ByNumber, "# made today\n#k,v\n1,2\n", "[#k/v] 3"),
        ],
    );
}

#[test]
fn comments_may_be_the_header_and_may_begin_with_a_mark() {
    let zeek = "#separator x\n#fields\tts\tuid\n#types\ttime\tstring\n1\tC\n";
    assert_decisions(
        &FormatOptions::default(),
        &[
            (Blanks, ByName(&["energy"]), "# run 7\n# step energy\n1 -5\n", "blanks [step/energy] 3"),
            (Blanks, ByName(&["name"]), "# name\n1 Ada\n", "[#/name] 2"),
            (Blanks, ByName(&["c-ip"]), "#Fields: date c-ip\r\n2024 ::1\r\n", "[date/c-ip] 2"),
            (Blanks, ByName(&["uid"]), zeek, "\\t [ts/uid] 3"),
            (Blanks, ByNumber, zeek, "\\t [ts/uid] 3"),
            (Blanks, ByName(&["CHROM"]), "##format\n#CHROM\tPOS\n1\t2\n", "[#CHROM/POS] 3"),
            (Csv, ByName(&["date"]), "#Fields: date,ip\n1,2\n", "[date/ip] 2"),
            (Csv, ByName(&["year"]), "# year,ppm\n2020,414\n", "[# year/ppm] 2"),
            (Csv, ByName(&["ppm"]), "# it's \"open; ppm\nyear,ppm\n", "csv, [year/ppm] 3"),
            (Csv, Absent, "#1;2\n3;4\n", "csv; [] 1"),
        ],
    );
}

#[test]
fn separator_is_declared_or_is_the_only_one_that_fits() {
    assert_decisions(
        &FormatOptions::default(),
        &[
            (Csv, ByNumber, "sep=;\r\na,b;c\r\n", "csv; [a,b/c] 3"),
            (Csv, Absent, "\"sep=|\"\na,b|c\n", "csv| [] 2"),
            (Csv, Absent, "a,b;c\n", "could be ',' or ';'"),
            (Csv, Absent, "x,\"a;b\"\n", "csv, [] 1"),
            (Csv, Absent, "a\n", "csv, [] 1"),
            (Csv, ByName(&["temp"]), "temp, 2024\ncity;temp\n", "could be ',' or ';'"),
            (Csv, ByName(&["tags"]), "id,tags\n1,a|tags|b\n", "csv, [id/tags] 2"),
            (Csv, ByName(&["title"]), "title\nx\nTitle|Sub\nq\n", "csv, [title] 2"),
            (Csv, ByName(&["city"]), "City\ncity;n\nOslo;1\n", "csv; [city/n] 3"),
            (Blanks, ByName(&["reads"]), "sample id\treads\n", "\\t [sample id/reads] 2"),
            (Blanks, Absent, "a b\tc\n", "blanks [] 1"),
            (Tsv, ByName(&["a"]), "\"\"\t\"a\"\t\"b\tc\"\n", "csv\\t [/a/b\tc] 2"),
            (Tsv, ByName(&["a"]), "a\t\"b\tc\"\n", "\\t [a/\"b/c\"] 2"),
            (Delimited, ByName(&["b"]), "a\tb\r1\t2\r", "\\t [a/b] 2"),
        ],
    );
    assert_decisions(
        &FormatOptions { decimal_comma: true, ..FormatOptions::default() },
        &[(Csv, Absent, "12,5\n", "csv; [] 1"), (Csv, ByName(&["b"]), "a,b\n", "csv, [a/b] 2")],
    );
}

#[test]
fn skip_lines_pins_the_header() {
    assert_decisions(
        &FormatOptions { skip_lines: Some(1), ..FormatOptions::default() },
        &[
            (Csv, ByName(&["a"]), "a,x,y\na,b\na,b,c\n", "[a/b] 3"),
            (Csv, ByNumber, "x\nReport\nk,v\n", "[Report] 3"),
            (Csv, ByNumber, "sep=;\n#a;b\n#c;d\n1;2\n", "[#a/b] 3"),
            (Csv, Absent, "a;b\n1,2\n", "csv, [] 2"),
        ],
    );
}

#[test]
fn likeliest_header_is_below_titles_and_above_data() {
    assert_decisions(
        &FormatOptions::default(),
        &[
            (Csv, Likeliest, "Report, 2024\na;b;c\n1;2;3\n", "csv; [a/b/c] 3"),
            (Csv, Likeliest, "Report, March\nx;2024;\"a, b\"\n1;2;3\n", "csv; [x/2024/a, b] 3"),
            (Csv, Likeliest, "a,,c\n1,2,3\n4,5,6\n", "[a//c] 2"),
            (Csv, Likeliest, "title,tags\nUp,a|b|c\nIt,d|e|f\n", "csv, [title/tags] 2"),
        ],
    );
}

#[test]
fn headerless_file_of_hash_lines_is_not_read_to_its_end() {
    let bytes = "#ff0000,red\n".repeat(100);
    for format in [Blanks, Csv, Delimited] {
        let text = HeadText::new(bytes.as_bytes());
        assert!(describe(&text, format, &FormatOptions::default(), Absent).ends_with("[] 1") && !text.is_exhausted());
    }
}

#[test]
fn any_prefix_that_is_not_exhausted_gives_the_decision_of_the_whole_text() {
    let tokens = ["a", "b", ",", ";", "\t", " ", "\"", "\n", "\n", "\n\n", "\r", "#", "\n#", "#Fields:", "sep=;\n"];
    let generate = |rng: &mut Rng| concat_random_tokens(rng, &tokens, 150).into();
    check_property(1500, generate, |rng, bytes| {
        let format = choose_one(rng, &[Blanks, Csv, Csv, Tsv, Delimited]);
        let rule = choose_one(rng, &[Absent, ByNumber, ByName(&["a"]), ByName(&["a", "b"]), Likeliest]);
        let options = FormatOptions { skip_lines: rng.bool().then(|| rng.usize(..3)), ..FormatOptions::default() };
        let prefix = HeadText::new(&bytes[..rng.usize(..=bytes.len())]);
        let (actual, expected) =
            (describe(&prefix, format, &options, rule), describe(&HeadText::new(bytes), format, &options, rule));
        assert!(prefix.is_exhausted() || actual == expected, "{format:?} {rule:?}: {actual} differs from {expected}");
    });
}
