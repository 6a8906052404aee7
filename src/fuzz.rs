//! Checks a property of a parser: on seeded texts under `cargo test`, and on libFuzzer's mutations of those texts under
//! `.ci/fuzz`, which runs the tests whose names begin with `any_`.
//!
//! A *case* is four bytes of seed and then the text. A property draws its options from the seed, so that they stay fixed
//! while the text mutates.

use bstr::ByteSlice;
use fastrand::Rng;

/// Runs `property` on `case_count` generated texts.
pub(crate) fn check_property(
    case_count: u32,
    generate: impl Fn(&mut Rng) -> Vec<u8>,
    property: impl Fn(&mut Rng, &[u8]),
) {
    let cases = (0..case_count)
        .map(|seed| [&seed.to_le_bytes()[..], &generate(&mut Rng::with_seed(!u64::from(seed)))].concat());
    let run = |case: &[u8]| {
        if let Some((seed, text)) = case.split_first_chunk() {
            let _guard = PrintInputIfPanic(text);
            property(&mut Rng::with_seed(u32::from_le_bytes(*seed).into()), text);
        }
    };
    cfg_select! {
        fuzzing => libfuzzer::run_fuzzer(cases, &run),
        _ => cases.for_each(|case| run(&case)),
    }
}

/// Prints the text for which a property fails.
struct PrintInputIfPanic<'a>(&'a [u8]);

impl Drop for PrintInputIfPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the text was {:?}", self.0.as_bstr());
        }
    }
}

pub(crate) fn choose_one<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Concatenates fewer than `max_count` random `tokens`.
pub(crate) fn concat_random_tokens(rng: &mut Rng, tokens: &[&str], max_count: usize) -> String {
    (0..rng.usize(..max_count)).map(|_| choose_one(rng, tokens)).collect()
}

/// Replaces up to two ranges of `text` with a few of `bytes`.
pub(crate) fn corrupt_bytes(rng: &mut Rng, text: impl Into<Vec<u8>>, bytes: &[u8]) -> Vec<u8> {
    let mut text = text.into();
    for _ in 0..rng.u8(..3) {
        let start = rng.usize(..=text.len());
        let end = text.len().min(start + choose_one(rng, &[0, 1, 1, 5, 10_000]));
        text.splice(start..end, (0..rng.u8(..3)).map(|_| choose_one(rng, bytes)));
    }
    text
}

/// Returns `text`, or in 1 of 32 calls enough copies of it to cross the boundaries of a scanner's windows.
pub(crate) fn repeat_randomly(rng: &mut Rng, text: &[u8]) -> Vec<u8> {
    let len = if rng.u8(..32) == 0 { rng.usize(..20_000) } else { 0 };
    text.repeat(1 + len / text.len().max(1))
}

#[cfg(fuzzing)]
#[allow(unsafe_code)]
mod libfuzzer {
    use std::cell::Cell;
    use std::ffi::{CString, c_char, c_int};
    use std::panic::{AssertUnwindSafe, catch_unwind};

    type CaseFn<'a> = dyn Fn(&[u8]) + 'a;

    unsafe extern "C" {
        fn LLVMFuzzerRunDriver(
            argc: &mut c_int,
            argv: &mut *const *const c_char,
            run: unsafe extern "C" fn(*const u8, usize) -> c_int,
        ) -> c_int;
    }

    thread_local! {
        /// libFuzzer's callback has no argument for a closure.
        static CASE_FN: Cell<Option<&'static CaseFn<'static>>> = const { Cell::new(None) };
    }

    /// Adds `cases` to the directory `corpus` and fuzzes from there, with the flags in `FUZZ_FLAGS`, until the process ends.
    pub(super) fn run_fuzzer(cases: impl Iterator<Item = Vec<u8>>, run: &CaseFn<'_>) -> ! {
        for (index, case) in cases.enumerate() {
            std::fs::write(format!("corpus/seeded-{index}"), case).unwrap();
        }
        let command_line = format!("fuzz corpus {}", std::env::var("FUZZ_FLAGS").unwrap_or_default());
        let args: Vec<CString> = command_line.split_whitespace().map(|arg| CString::new(arg).unwrap()).collect();
        let argv: Vec<*const c_char> = args.iter().map(|arg| arg.as_ptr()).collect();
        // SAFETY: this function neither returns nor unwinds from here on, so `run` and the arguments live for ever.
        let status = unsafe {
            CASE_FN.set(Some(std::mem::transmute::<&CaseFn<'_>, &'static CaseFn<'static>>(run)));
            LLVMFuzzerRunDriver(&mut (argv.len() as c_int), &mut argv.as_ptr(), run_case)
        };
        std::process::exit(status)
    }

    unsafe extern "C" fn run_case(bytes: *const u8, len: usize) -> c_int {
        // SAFETY: libFuzzer keeps `len` bytes valid during the call.
        let case = unsafe { std::slice::from_raw_parts(bytes, len) };
        // libFuzzer saves the case when the process aborts.
        catch_unwind(AssertUnwindSafe(|| CASE_FN.get().unwrap()(case))).map_or_else(|_| std::process::abort(), |()| 0)
    }
}
