use super::*;

/// Merges what each script makes of the same start.
fn merge(start: &str, scripts: &[&str]) -> (Bench, Result<SnapshotId>) {
    let bench = Bench::new(start);
    let copies = bench.copies();
    let heads = Vec::from_iter(
        scripts
            .iter()
            .map(|script| node(&copies, copies.start(), script)),
    );
    (bench, copies.merge(&heads))
}

#[test]
fn lines_and_modes_merge() {
    let (bench, merged) = merge(
        r"printf 'a\r\nb\r\nc\377\r\nd\r\ne' > f",
        &[
            r"printf 'A\r\nb\r\nc\377\r\nd\r\ne' > f",
            r"printf 'a\r\nb\r\nc\377\r\nd\r\nE' > f",
            "chmod 755 f",
        ],
    );
    let expected = (0o100_755, b"A\r\nb\r\nc\xff\r\nd\r\nE".into());
    assert_eq!(bench.listing(merged.unwrap())[Path::new("f")], expected);
}

#[test]
fn a_conflict_names_every_file() {
    let (_bench, merged) = merge(
        r"mkdir d; echo 0 | tee line gone d/edited; printf '1\n\0\n3\n' > binary; ln -s a link",
        &[
            r"echo 1 | tee line gone added same d/edited; printf 'x\n\0\n3\n' > binary
              ln -sf b link; touch kind",
            r"echo 2 | tee line added; echo 1 > same; rm -r gone d; printf '1\n\0\nx\n' > binary
              ln -sf c link; mkdir kind",
        ],
    );
    let failure = crate::NodeFailure::from(merged.unwrap_err());
    assert_eq!(failure.class, crate::trace::FailureClass::Conflict);
    let files = r#"changed "added", "binary", "d/edited", "gone", "kind", "line", "link" in"#;
    assert!(failure.message.contains(files), "{failure}");
}

#[test]
fn a_new_file_survives_the_removal_of_its_directory() {
    let (bench, merged) = merge("mkdir d; touch d/old", &["rm -r d", "touch d/new"]);
    assert_eq!(bench.names(merged.unwrap()), ["d", "d/new"]);
}

#[test]
fn ancestors_among_the_heads_change_nothing() {
    let bench = Bench::new("echo 0 > f");
    let copies = bench.copies();
    let first = node(&copies, copies.start(), "echo 1 > f");
    let undone = node(&copies, first, "echo 0 > f");
    assert_eq!(
        copies
            .merge(&[first, undone, copies.start(), undone])
            .unwrap(),
        undone
    );

    let side = node(&copies, first, "touch g");
    let merged = copies.merge(&[first, side, undone]).unwrap();
    assert_eq!(merged, copies.merge(&[undone, side]).unwrap());
    assert_eq!(bench.text(merged, "f"), "0\n");
}

#[test]
fn crossed_histories_merge_against_all_that_they_share() {
    let bench = Bench::new("echo 0 | tee a b");
    let copies = bench.copies();
    let [a, b] = ["echo 1 > a", "echo 1 > b"].map(|script| node(&copies, copies.start(), script));
    let cross = |own, other, script| {
        let own = node(&copies, own, script);
        copies.merge(&[own, other]).unwrap()
    };
    let heads = [cross(a, b, "echo 0 > a"), cross(b, a, "echo 2 > b")];
    let merged = copies.merge(&heads).unwrap();
    assert_eq!(
        [bench.text(merged, "a"), bench.text(merged, "b")],
        ["0\n", "2\n"]
    );
}

#[test]
fn fifty_writers_share_one_file() {
    let lines = |edited: &dyn Fn(usize) -> bool| -> String {
        let line = |n| format!("{} {n}\n\n", if edited(n) { "new" } else { "old" });
        (0..50).map(line).collect()
    };
    let bench = Bench::new("");
    fs::write(bench.source.join("shared"), lines(&|_| false)).unwrap();
    let copies = bench.copies();
    let write = |writer: usize| {
        change(&copies, copies.start(), |copy| {
            fs::write(copy.join("shared"), lines(&|n| n == writer)).unwrap();
            fs::write(copy.join(writer.to_string()), "").unwrap();
        })
    };
    let heads: Vec<_> = std::thread::scope(|scope| {
        let writers = Vec::from_iter((0..50).map(|writer| scope.spawn(move || write(writer))));
        writers
            .into_iter()
            .map(|writer| writer.join().unwrap())
            .collect()
    });
    let merged = copies.merge(&heads).unwrap();
    assert_eq!(bench.text(merged, "shared"), lines(&|_| true));
    assert_eq!(bench.names(merged).len(), 51);
}
