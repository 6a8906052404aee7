//! Compiles the built-in jobs again, outside the crate, which proves that they need nothing private.

#[allow(dead_code, unused_imports)]
#[path = "../../jobs/mod.rs"]
mod jobs;

#[test]
fn a_copy_of_a_built_in_job_runs_on_the_public_api() {
    let input = forseti::Input::bytes("in.txt", "b a b");
    let counts = forseti::Engine::global().run(&jobs::WordCount::default(), &input).unwrap();
    assert_eq!(counts.select(Default::default()).unwrap(), [(b"b".to_vec(), 2), (b"a".to_vec(), 1)]);
}
