//! `forseti compare`.

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZero;
use std::ops::Range;

use clap::{CommandFactory, Parser};
use forseti::lab::{BusyCpu, DEFAULT_RUN_COUNT, PolicyBenchmark, PolicyComparison, Report, Sweep, SweepKey};
use forseti::schedule::policy;
use forseti::{Engine, Error, Pin, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::jobs::JobCommand;
use crate::args::policy::PolicyArgs;
use crate::args::report::{ReportFiles, format_command_line};
use crate::args::speed::SpeedArgs;
use crate::args::sweep::SweepArgs;
use crate::args::values::Switch;
use crate::job::Status;
use crate::output::{Output, check_distinct};
use crate::session::Session;
use crate::usage::parse_args;

#[derive(Debug, clap::Args)]
#[command(override_usage = "forseti compare [OPTIONS] -- <JOB>...")]
pub struct CompareArgs {
    /// The job and its own options, such as -j, --cpus and --pin; under --sweep, {KEY} stands for each value
    #[arg(value_name = "JOB", required = true, trailing_var_arg = true)]
    job: Vec<OsString>,

    #[command(flatten)]
    policies: PolicyArgs,

    /// Slow a real CPU with N threads that spin on it; may be repeated
    #[arg(long = "busy", value_name = "CPU:N", value_parser = parse_busy_cpu, value_delimiter = ',')]
    busy_cpus: Vec<BusyCpu>,

    /// Run N copies of the job at once, and report their mean time
    #[arg(long = "concurrent", value_name = "N", default_value = "1")]
    copy_count: NonZero<u8>,

    #[command(flatten)]
    sweep: SweepArgs,

    #[command(flatten)]
    reports: ReportFiles,

    #[command(flatten)]
    speeds: SpeedArgs,
}

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, bin_name = "forseti compare --")]
struct JobLine {
    #[command(subcommand)]
    job: JobCommand,
}

impl CompareArgs {
    pub fn run(&self) -> Result<Status> {
        check_distinct(&self.reports.paths)?;
        let report = match self.sweep.get_sweep()? {
            Some(sweep) => Report::from_sweep(sweep, &self.run_sweep(sweep)?),
            None => {
                let job = parse_job(&self.job)?;
                Report::from_comparison(&self.run_benchmark(&self.build_benchmark(&job)?, &job, 0.0..1.0)?)
            }
        };
        self.reports.save_and_print(report)?;
        Ok(Status::Success)
    }

    fn run_sweep(&self, sweep: &Sweep) -> Result<Vec<PolicyComparison>> {
        let name = sweep.key.get_name();
        let placeholder = format!("{{{name}}}");
        let has_placeholder = self.job.iter().any(|word| word.to_str().is_some_and(|word| word.contains(&placeholder)));
        if matches!(sweep.key, SweepKey::Handover | SweepKey::Size) && !has_placeholder {
            let message = format!(
                "the {name} of a live run belongs to its job, so the job's arguments must contain {placeholder}"
            );
            return Err(Error::setting(message));
        }
        let parse_job_with = |value: &str| {
            let substitute =
                |word: &OsString| word.to_str().map_or(word.clone(), |text| text.replace(&placeholder, value).into());
            parse_job(&Vec::from_iter(self.job.iter().map(substitute)))
        };
        let jobs: Vec<_> = sweep.points.iter().map(|point| parse_job_with(&point.label)).collect::<Result<_>>()?;
        let benchmarks = self.build_benchmark(&jobs[0])?.expand_sweep(sweep)?;
        let get_fraction = |index: usize| index as f64 / jobs.len() as f64;
        (0..jobs.len())
            .map(|index| {
                self.run_benchmark(&benchmarks[index], &jobs[index], get_fraction(index)..get_fraction(index + 1))
            })
            .collect()
    }

    fn build_benchmark(&self, job: &JobCommand) -> Result<PolicyBenchmark> {
        let (job, common) = job.get_args();
        let mut names = self.policies.list_policy_specs();
        if names.is_empty() {
            names.extend(policy::list_names().map(String::from));
        }
        let mut benchmark = PolicyBenchmark::new(names.iter().map(|name| policy::parse(name)).collect::<Result<_>>()?);
        benchmark.engine = common.engine.create_builder()?;
        // The system would migrate an unpinned worker away from the spinners.
        if !self.busy_cpus.is_empty() && common.engine.pin == Switch::Auto {
            benchmark.engine = benchmark.engine.pin(Pin::On);
        }
        benchmark.scenario = self.speeds.get_scenario().or(common.engine.speeds.get_scenario()).cloned();
        benchmark.links = self.speeds.parse_links()?.or(common.engine.speeds.parse_links()?).unwrap_or_default();
        benchmark.busy_cpus.clone_from(&self.busy_cpus);
        benchmark.run_count = self.policies.get_run_count().unwrap_or(DEFAULT_RUN_COUNT);
        benchmark.copy_count = self.copy_count.get().into();
        benchmark.is_unordered = job.is_unordered();
        Ok(benchmark)
    }

    /// Runs `benchmark`, while the progress bar moves through the fractions in `progress_range`.
    fn run_benchmark(
        &self,
        benchmark: &PolicyBenchmark,
        job: &JobCommand,
        progress_range: Range<f64>,
    ) -> Result<PolicyComparison> {
        let (job, common) = job.get_args();
        let run_job = |engine: &Engine, writer: Box<dyn Write + Send>| {
            let session = Session { engine: engine.clone(), is_pin_requested: false, is_quiet: true };
            let mut out = Output::to_writer(writer).with_report_paths(&self.reports.paths);
            job.run(&session, &mut out)?;
            out.finish()
        };
        let bar = if common.progress == Switch::Off { ProgressBar::hidden() } else { ProgressBar::new(100) }
            .with_style(ProgressStyle::with_template("{percent:>3}% {wide_bar}").expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        let Range { start, end } = progress_range;
        benchmark.run(&format_command_line(), &run_job, |fraction| {
            bar.set_position((100.0 * (start + (end - start) * fraction)) as u64);
        })
    }
}

fn parse_job(arguments: &[OsString]) -> Result<JobCommand> {
    let JobLine { job } = parse_args(JobLine::command(), arguments)?;
    let (_, common) = job.get_args();
    if !common.output.is_empty() || common.report.is_enabled() || common.engine.policy.is_some() {
        return Err(Error::setting(
            "a compared job takes no --output or --summary, and --policy and --report go before its name",
        ));
    }
    Ok(job)
}

fn parse_busy_cpu(text: &str) -> Result<BusyCpu, &'static str> {
    text.split_once(':')
        .and_then(|(cpu, count)| {
            Some(BusyCpu { cpu: cpu.trim().parse().ok()?, spinner_count: count.trim().parse().ok()? })
        })
        .ok_or("expected a CPU and up to 255 spinners, such as 0:3")
}
