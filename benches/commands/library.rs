//! Runs a row's job through the library with its defaults. Unlike the command, it reads files instead of mapping them.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::path::PathBuf;

use clap::Parser;
use forseti::fields::{self, Field, Fields};
use forseti::input::Shard;
use forseti::jobs;
use forseti::jobs::paper::{self, Centroid};
use forseti::output::{AlignedWriter, Format, Style};
use forseti::query::{Aggregated, Aggregates, KeyColumns, Provenance, SortOrder, TableOptions};
use forseti::query::{Bucket, Condition, Dedup, Length, Select, SelectOrder, Split, Substitution, WordSink};
use forseti::scan::{Tokenizer, WordRule};
use forseti::{Engine, Input};
use regex::bytes::Regex;

use crate::error::Result;

/// The subset of the command's arguments that the rows use.
#[derive(Parser)]
struct LibraryArgs {
    job: String,
    input: PathBuf,
    #[arg(last = true)]
    program: Vec<String>,
    #[arg(short)]
    ignore_case: bool,
    #[arg(long = "words")]
    rule: Option<String>,
    #[arg(long, default_value = "1")]
    ngram: NonZeroUsize,
    #[arg(long)]
    stop_words: Option<PathBuf>,
    #[arg(long)]
    once_per_record: bool,
    #[arg(long)]
    top: Option<usize>,
    #[arg(long, default_value_t = 0)]
    min_count: u64,
    #[arg(long)]
    sort: Option<String>,
    #[arg(long)]
    format: Option<String>,
    #[arg(long, value_parser = forseti::units::parse_size)]
    memory: Option<u64>,
    #[arg(long, default_value = "1/1")]
    shard: Shard,
    #[arg(short)]
    fields: Option<String>,
    #[arg(short)]
    group: Option<String>,
    #[arg(short, default_value = "count,min,mean,max")]
    aggregates: String,
    #[arg(short)]
    delimiter: Option<char>,
    #[arg(long)]
    header: bool,
    #[arg(long)]
    log: bool,
    #[arg(long)]
    logfmt: bool,
    #[arg(short = 'e')]
    regex: Option<Regex>,
    #[arg(long = "match")]
    matching: Vec<fields::Pattern>,
    #[arg(long)]
    split: Vec<Split>,
    #[arg(long, num_args = 3)]
    sub: Vec<String>,
    #[arg(long)]
    length: Vec<Length>,
    #[arg(long = "where")]
    conditions: Vec<Condition>,
    #[arg(long)]
    bucket: Vec<Bucket>,
    #[arg(short)]
    words: bool,
    #[arg(short)]
    lines: bool,
    #[arg(short)]
    count: bool,
    #[arg(long)]
    unordered: bool,
    #[arg(long)]
    centroids: Option<PathBuf>,
    #[arg(long, default_value_t = 1)]
    iterations: u32,
}

pub fn run(args: &[String]) -> Result<()> {
    let library_args = LibraryArgs::try_parse_from(args)?;
    let engine = match library_args.memory {
        Some(bytes) => Engine::builder().memory(bytes).build()?,
        None => Engine::new(),
    };
    let input = Input::paths([&library_args.input])?.shard(library_args.shard);
    Ok(library_args.run(&engine, &input, &mut open_stdout()?)?)
}

/// Returns standard output without the line buffering of `Stdout`.
pub fn open_stdout() -> std::io::Result<File> {
    Ok(File::from(std::io::stdout().as_fd().try_clone_to_owned()?))
}

impl LibraryArgs {
    fn run(&self, engine: &Engine, input: &Input, out: &mut File) -> forseti::Result<()> {
        let format = match self.format.as_deref() {
            Some("csv") => Format::Csv,
            Some("jsonl") => Format::Jsonl,
            Some("table") => Format::Table,
            _ => Format::Tsv,
        };
        let style = Style { format, terminal: false };
        let mut options = TableOptions::default();
        (options.top, options.min_count) = (self.top, self.min_count);
        options.sort = self.sort.as_deref().map(SortOrder::parse);
        let mut print = |table: Aggregated| {
            engine.install(|| match self.format.as_deref() {
                Some("partial") => table.write_partial(&Provenance::new(self.job.clone(), options.clone(), input), out),
                Some("table") => {
                    let mut aligned = AlignedWriter::new(&mut *out, None);
                    table.write(&options, style, &mut aligned)?;
                    Ok(aligned.finish().map(drop)?)
                }
                _ => table.write(&options, style, out),
            })
        };
        match self.job.as_str() {
            "wordcount" => {
                let job = self.build_word_count()?;
                let counts = match &self.fields {
                    Some(list) => {
                        let query = WordSink::build_query(Field::list(list)?, job.tokenizer, self.build_options()?)?;
                        engine.run(&query, input)?.0
                    }
                    None => engine.run(&job, input)?,
                };
                print(Aggregated::from_counts(counts, KeyColumns::Verbatim("word".to_owned())))
            }
            "merge" => print(engine.run(&jobs::Merge::new(input, None), input)?.table),
            "freq" => {
                let job = jobs::Freq { fields: self.build_fields(&self.fields, &None)? };
                print(engine.run(&job.into_query(), input)?.0)
            }
            "stats" => {
                let fields = self.build_fields(&self.group, &self.fields)?;
                let aggregates = Aggregates::parse(&self.aggregates, &fields.columns().numbers)?;
                let job =
                    jobs::Stats { keys: fields.columns().keys.clone(), aggregates, options: fields.options().clone() };
                print(engine.run(&job.into_query()?, input)?.0)
            }
            "select" => {
                let fields = self.build_fields(&self.fields, &None)?;
                let (keys, options) = (fields.columns().keys.clone(), fields.options().clone());
                let select = match &self.sort {
                    Some(field) => {
                        let order = SelectOrder { field: field.parse()?, is_ascending: false, limit: self.top };
                        Select::sorted(keys, order, options)?
                    }
                    None => Select::new(keys, options)?,
                };
                select.run(engine, input, style, out).map(drop)
            }
            "dedup" => {
                Dedup::new(parse_field_list(&self.fields)?, self.build_options()?)?.run(engine, input, out).map(drop)
            }
            "count" => {
                let size = jobs::Count::new(input, self.lines, self.words).run(engine, input)?[0];
                Ok(writeln!(out, "{}", if self.count { size.bytes } else { size.lines + size.words })?)
            }
            "pipe" => {
                let mut pipe = jobs::Pipe::new(&self.program[0], &self.program[1..]);
                pipe.ordered = !self.unordered;
                pipe.run(engine, input, out)
            }
            _ => self.run_paper_job(engine, input, style, out),
        }
    }

    fn run_paper_job(&self, engine: &Engine, input: &Input, style: Style, out: &mut File) -> forseti::Result<()> {
        let centroids = match &self.centroids {
            Some(path) => Centroid::parse_all(&std::fs::read_to_string(path)?)?,
            None => Vec::new(),
        };
        match self.job.as_str() {
            "wordmean" => engine.run(&paper::WordMean, input)?.write(style, out),
            "histogram-ratings" => engine.run(&paper::HistogramRatings, input)?.write(style, out),
            "termvector" => {
                let terms = engine.run(&paper::TermVector::new(input, 10), input)?;
                engine.install(|| terms.write(style, out))
            }
            "classification" => {
                let clusters = engine.run(&paper::Classification::new(&centroids), input)?;
                engine.install(|| clusters.write(style, out))
            }
            "adjacency-list" => {
                let graph = engine.run(&paper::AdjacencyList, input)?;
                engine.install(|| graph.write(style, out))
            }
            _ => {
                let final_centroids = paper::run_kmeans(engine, input, centroids, self.iterations)?;
                let rows = final_centroids.iter().enumerate().map(|(slot, centroid)| format!("{slot}\t{centroid}\n"));
                Ok(out.write_all(rows.collect::<String>().as_bytes())?)
            }
        }
    }

    fn build_word_count(&self) -> forseti::Result<jobs::WordCount> {
        let rule = match self.rule.as_deref() {
            Some("letters") => WordRule::Letters,
            Some(_) => WordRule::Unicode,
            None => WordRule::Whitespace,
        };
        let mut tokenizer = Tokenizer::new(rule).lowercase(self.ignore_case).ngram(self.ngram);
        if let Some(path) = &self.stop_words {
            tokenizer = tokenizer.with_stop_words(&std::fs::read(path)?);
        }
        Ok(jobs::WordCount { tokenizer })
    }

    fn build_fields(&self, keys: &Option<String>, numbers: &Option<String>) -> forseti::Result<Fields> {
        Fields::new(parse_field_list(keys)?, parse_field_list(numbers)?, self.build_options()?)
    }

    fn build_options(&self) -> forseti::Result<fields::Options> {
        let syntax = match &self.regex {
            Some(regex) => fields::Syntax::Patterns(vec![regex.as_str().parse()?]),
            None if self.log => fields::Syntax::Log,
            None if self.logfmt => fields::Syntax::Logfmt,
            None => fields::Syntax::ByName,
        };
        let mut format = fields::FormatOptions::default();
        format.syntax = syntax;
        format.separator = self.delimiter.map(|delimiter| delimiter as u8);
        format.header = self.header.then_some(true);
        let mut options = fields::Options::default();
        options.format = format;
        options.lowercase = self.ignore_case;
        options.once_per_record = self.once_per_record;
        options.matching = self.matching.clone();
        options.steps.splits = self.split.clone();
        for [field, pattern, replacement] in self.sub.as_chunks().0 {
            options.steps.substitutions.push(Substitution::new(field.parse()?, pattern.parse()?, replacement)?);
        }
        options.steps.lengths = self.length.clone();
        options.steps.conditions = self.conditions.clone();
        options.steps.buckets = self.bucket.clone();
        Ok(options)
    }
}

fn parse_field_list(list: &Option<String>) -> forseti::Result<Vec<Field>> {
    list.as_deref().map_or(Ok(Vec::new()), Field::list)
}
