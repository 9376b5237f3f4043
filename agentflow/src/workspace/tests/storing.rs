use super::*;

const LARGE: &str = "head -c 2000000 /dev/urandom >";

#[test]
fn collecting_keeps_just_what_the_roots_reach() {
    let bench = Bench::new("mkdir d; echo 1 > d/a");
    let copies = bench.copies();
    let start = copies.start();
    let kept = node(&copies, start, &format!("rm d/a; {LARGE} kept"));
    let dropped = node(&copies, start, &format!("{LARGE} dropped"));
    let expected = [start, kept].map(|id| bench.listing(id));

    let collect = || bench.snapshots.collect(|| Ok(vec![kept]));
    assert!(matches!(collect(), Err(WorkspaceError::InUse)));
    drop(copies);
    collect().unwrap();

    let snapshots = Snapshots::open(bench.path("store")).unwrap();
    let bench = Bench { snapshots, ..bench };
    assert_eq!([start, kept].map(|id| bench.listing(id)), expected);
    assert!(matches!(
        bench.snapshots.diff(start, dropped),
        Err(WorkspaceError::Damaged(_))
    ));
    assert_eq!(listing(&bench.path("store/large")).len(), 1);
}

#[test]
fn damage_is_reported_and_nothing_is_exported() {
    let bench = Bench::new(&format!("{LARGE} file"));
    let start = bench.copies().start();
    sh(
        &bench.path("store/large"),
        "for file in *; do echo x >> $file; done",
    );
    let exported = bench.snapshots.export(start, &bench.path("out"));
    assert!(matches!(exported, Err(WorkspaceError::Damaged(_))));
    assert!(!bench.path("out").exists());
}

#[test]
fn an_export_refuses_a_directory_that_exists() {
    let bench = Bench::new("touch mine");
    assert!(
        bench
            .snapshots
            .export(SnapshotId::empty(), &bench.source)
            .is_err()
    );
    assert!(bench.source.join("mine").exists());
}

#[test]
fn many_owners_can_start_one_store_together() {
    let bench = Bench::new("echo 1 > a");
    let run = |number: u8| {
        let snapshots = Snapshots::open(bench.path("store")).unwrap();
        let copies =
            Copies::new(snapshots, &bench.workspace(), &[], &bench.path("scratch")).unwrap();
        let id = node(&copies, copies.start(), &format!("printf {number} > b"));
        assert_eq!(bench.text(id, "b"), number.to_string());
    };
    std::thread::scope(|scope| (0..8).for_each(|number| drop(scope.spawn(move || run(number)))));
}

#[test]
fn a_collected_merge_is_made_again() {
    let bench = Bench::new("");
    let copies = bench.copies();
    let heads = ["touch a", "touch b"].map(|script| node(&copies, copies.start(), script));
    let merged = copies.merge(&heads).unwrap();
    drop(copies);
    let roots = || Ok::<_, WorkspaceError>(heads.into());
    bench.snapshots.collect(roots).unwrap();
    assert_eq!(bench.snapshots.merge(&heads).unwrap(), merged);
    assert_eq!(bench.names(merged), ["a", "b"]);
}

#[test]
fn a_file_is_read_whole_although_its_size_has_changed() {
    let bench = Bench::new(&format!("echo small > small; {LARGE} large"));
    for (name, size_before) in [("small", 2), ("small", 1 << 30), ("large", 2)] {
        let path = bench.source.join(name);
        let content = objects::Content::of_file(fs::File::open(&path).unwrap(), size_before);
        assert_eq!(
            content.unwrap().digest,
            crate::Digest::of(fs::read(path).unwrap())
        );
    }
}
