use super::*;

#[test]
fn a_cache_has_one_user_at_a_time_and_outlives_the_run() {
    let bench = Bench::new("mkdir target; touch target/users");
    let workspace = bench.workspace().cache("build", "target");
    let [one, other] = [(); 2].map(|()| bench.copies_of(&workspace));
    let [mut first, second] = [&one, &other].map(|run| run.checkout(run.start(), false).unwrap());
    let host = first.caches().remove(0).host;
    assert_ne!(host, second.caches()[0].host);
    assert_eq!(sh(first.path(), "find ."), ".\n./target\n");
    sh(&host, "echo built > app");
    assert!(
        first
            .open_artifact(&artifact("target/app"))
            .unwrap()
            .is_some()
    );
    one.commit(&mut first, &[], &Mask::default()).unwrap();
    drop((first, second, one, other));

    let later = bench.copies_of(&workspace);
    let checkout = later.checkout(later.start(), false).unwrap();
    assert_eq!(sh(&checkout.caches()[0].host, "cat app"), "built\n");
}

#[test]
fn sources_that_differ_from_the_cached_build_are_newer_than_it() {
    let bench = Bench::new("echo 0 | tee edited same");
    let copies = bench.copies_of(&bench.workspace().cache("build", "target"));
    let mut first = copies.checkout(copies.start(), false).unwrap();
    let modified = |path: PathBuf| path.metadata().unwrap().modified().unwrap();
    let untouched = modified(first.path().join("same"));
    sh(
        first.path(),
        "echo 1 > edited; touch -t 200001010000 edited",
    );
    let cache = first.caches().remove(0).host;
    sh(&cache, "touch built");
    copies.commit(&mut first, &[], &Mask::default()).unwrap();
    first.recycle();

    let second = copies.checkout(copies.start(), false).unwrap();
    assert_eq!(second.caches()[0].host, cache);
    assert!(modified(second.path().join("edited")) >= modified(cache.join("built")));
    assert_eq!(modified(second.path().join("same")), untouched);
}

#[test]
fn the_way_to_a_cache_is_no_change() {
    let bench = Bench::new("");
    let copies = bench.copies_of(&bench.workspace().cache("build", "web/out"));
    for script in ["test -d web/out", "rmdir web/out"] {
        assert_eq!(node(&copies, copies.start(), script), copies.start());
    }
}

#[test]
fn a_cache_that_was_never_scrubbed_starts_afresh() {
    let bench = Bench::new("");
    let workspace = bench.workspace().cache("build", "target");
    let attempt = |script, finishes| {
        let copies = bench.copies_of(&workspace);
        let mut checkout = copies.checkout(copies.start(), false).unwrap();
        let printed = sh(&checkout.caches()[0].host, script);
        if finishes {
            copies.commit(&mut checkout, &[], &Mask::default()).unwrap();
        }
        printed
    };
    attempt("touch built; chmod 0 .", true);
    assert_eq!(attempt("ls; touch unchecked", false), "built\n");
    assert_eq!(attempt("ls", true), "");
}
