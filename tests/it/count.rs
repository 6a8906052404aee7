//! `forseti count`, against the standard library's splitting.

use crate::support::{TestDirectory, assert_stdout_all_configs, gzip};

#[test]
fn count_agrees_with_splitting() {
    let mut rng = fastrand::Rng::with_seed(4);
    let text = String::from_iter((0..3000).map(|_| rng.choice(["a", "é", "word", " ", "\t", "\n", "\r\n"]).unwrap()));
    let (lines, words, bytes) = (text.matches('\n').count(), text.split_ascii_whitespace().count(), text.len());
    assert_stdout_all_configs(format!("{lines}\t{words}\t{bytes}\n"), &["count"], "in.txt", &text);
    assert_stdout_all_configs(format!("{lines}\t{bytes}\n"), &["count", "-c", "-l"], "in.txt", &text);
    assert_stdout_all_configs(format!("{bytes}\n"), &["count", "-c"], "in.txt", format!("\u{feff}{text}"));
}

#[test]
fn count_names_several_files_and_prints_their_total() {
    let directory = TestDirectory::new();
    directory.write_file("d/a", "one two\nthree");
    directory.write_file("d/b", "");
    directory.write_file("d/c.gz", gzip("\u{feff}four\n"));
    directory.run(&["count", "d"]).assert_stdout("1\t3\t13\td/a\n0\t0\t0\td/b\n1\t1\t5\td/c.gz\n2\t4\t18\ttotal\n");
    directory.run(&["count", "-w", "--format=jsonl", "d/a"]).assert_stdout("{\"words\":3}\n");
    directory.run(&["count", "-c", "--shard=1/13", "d/a"]).assert_stdout("1\n");
}
