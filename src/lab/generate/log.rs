//! A day of a web server's log, in the combined format.

use std::io::Write;

use fastrand::Rng;

use super::generator::{Generator, sample_zipf};

const METHODS: [&str; 4] = ["GET", "POST", "PUT", "HEAD"];
const DIRECTORIES: [&str; 7] = ["api/items", "static/img", "blog", "api/users", "docs/guide", "search", "downloads"];
const STATUSES: [u16; 7] = [200, 304, 404, 302, 206, 403, 500];
const AGENTS: [&str; 5] = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "curl/8.5.0",
    "ExampleBot/2.1 (\\\"crawler\\\"; +https://example.org/bot)",
];

/// Requests from Zipf-distributed clients. One in 200 is malformed, which shifts blank-separated fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct Log;

impl Generator for Log {
    fn append_record(&mut self, rng: &mut Rng, progress: f64, out: &mut Vec<u8>) {
        // The addresses are in the range reserved for benchmarks, 198.18.0.0/15.
        let [.., b, c, d] = (sample_zipf(rng, 100_000) * 40_503 % (1 << 17)).to_be_bytes();
        let second = (progress * 86_400.0) as u32;
        let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
        let (request, status, bytes) = if rng.u8(..200) == 0 {
            ("-".to_owned(), 400, 0)
        } else {
            let (method, directory) = (choose_mostly_first(rng, &METHODS), choose_by_rank(rng, &DIRECTORIES));
            let request = format!("{method} /{directory}/{} HTTP/1.1", sample_zipf(rng, 5000));
            (request, choose_mostly_first(rng, &STATUSES), 200 + sample_zipf(rng, 1 << 20) as u32)
        };
        let referer = if rng.bool() {
            format!("https://example.com/{}/", choose_by_rank(rng, &DIRECTORIES))
        } else {
            "-".to_owned()
        };
        writeln!(
            out,
            "198.{}.{c}.{d} - - [15/Jan/2026:{hour:02}:{minute:02}:{second:02} +0000] \"{request}\" {status} {bytes} \
             \"{referer}\" \"{}\"",
            18 + b,
            choose_by_rank(rng, &AGENTS),
        )
        .expect("writing to a Vec cannot fail");
    }
}

/// One of `choices`, Zipf-distributed by index.
fn choose_by_rank<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[sample_zipf(rng, choices.len() as u64) as usize - 1]
}

fn choose_mostly_first<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    if rng.u8(..4) > 0 { choices[0] } else { choose_by_rank(rng, choices) }
}
