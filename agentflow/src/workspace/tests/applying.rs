use super::*;

/// A run whose one node runs `script`, and a way to apply it.
fn run(start: &str, script: &str) -> (Bench, impl Fn() -> Result<()>) {
    let bench = Bench::new(start);
    let copies = bench.copies();
    let (from, to) = (copies.start(), node(&copies, copies.start(), script));
    let (snapshots, source) = (bench.snapshots.clone(), bench.source.clone());
    (bench, move || snapshots.apply(from, to, &source))
}

#[test]
fn the_users_other_changes_stay() {
    let (bench, apply) = run(
        "mkdir d e; echo junk > .gitignore; echo 0 | tee a b d/f d/junk e/f",
        "echo 1 > a; rm -r d e/f",
    );
    sh(&bench.source, "echo mine | tee b c; rm -r e");
    apply().unwrap();
    assert_eq!(
        sh(&bench.source, "cat a b c; ls . d"),
        "1\nmine\nmine\n.:\na\nb\nc\nd\n\nd:\njunk\n"
    );
}

#[test]
fn nothing_is_written_if_the_user_would_lose_something() {
    let (bench, apply) = run(
        "mkdir -p dir/in; echo 0 | tee clean edited removed deleted mode",
        "echo 1 | tee clean edited removed added mode; rm -r deleted dir; touch dir",
    );
    sh(
        &bench.source,
        "echo mine | tee edited added deleted dir/in/f; rm removed; chmod 600 mode",
    );
    let before = listing(&bench.source);
    let refusal = apply().unwrap_err().to_string();
    let files = r#"because "added", "deleted", "dir/in", "edited", "mode", "removed" changed"#;
    assert!(refusal.contains(files), "{refusal}");
    assert_eq!(listing(&bench.source), before);
}

#[test]
fn a_link_that_leaves_the_directory_is_not_followed() {
    let (bench, apply) = run("mkdir d ../outside", "touch d/new");
    sh(&bench.source, "rmdir d; ln -s ../outside d");
    assert!(matches!(apply(), Err(WorkspaceError::Modified(paths)) if paths == [Path::new("d")]));

    let (other, apply) = run(
        "mkdir ../outside; ln -s ../outside d",
        "rm d; mkdir d; touch d/new",
    );
    apply().unwrap();
    sh(&other.source, "test ! -L d; test -f d/new");
    for bench in [bench, other] {
        assert_eq!(listing(&bench.path("outside")), Listing::new());
    }
}

#[test]
fn an_interrupted_change_of_type_is_finished() {
    let (bench, apply) = run("mkdir a; touch a/f b", "rm -r a b; mkdir b; touch a b/f");
    sh(&bench.source, "rm -r a b");
    apply().unwrap();
    sh(&bench.source, "test -f a; test -f b/f");
}

#[test]
fn git_can_apply_a_diff() {
    let bench =
        Bench::new(r"seq 20 > edited; printf 'a\rb\r\nend' > raw; touch mode kind; echo x > gone");
    let copies = bench.copies();
    let script = r#"seq 2 21 > edited; printf 'a\rc\r\nEND' > raw; chmod 755 mode; rm gone kind
        ln -s edited kind; mkdir d; echo new > 'd/with space'; echo odd > "$(printf 'q"\t\033é')""#;
    let after = node(&copies, copies.start(), script);
    let diff = bench.snapshots.diff(copies.start(), after).unwrap();
    let files = Vec::from_iter(
        diff.files
            .iter()
            .map(|file| (file.path.as_str(), file.kind)),
    );
    use ChangeKind::*;
    let expected = [
        ("d/with space", Added),
        ("edited", Modified),
        ("gone", Deleted),
        ("kind", Modified),
        ("mode", Modified),
        (r#""q\"\t\033\303\251""#, Added),
        ("raw", Modified),
    ];
    assert_eq!(files, expected);

    fs::write(bench.path("patch"), diff.to_string()).unwrap();
    sh(&bench.source, "git apply ../patch");
    assert_eq!(listing(&bench.source), bench.listing(after));
}

#[test]
fn a_diff_is_bounded() {
    let bench = Bench::new("");
    let copies = bench.copies();
    let after = change(&copies, copies.start(), |copy| {
        fs::write(copy.join("a"), [0]).unwrap();
        for name in ["b", "c"] {
            fs::write(copy.join(name), name.repeat(5 << 20)).unwrap();
        }
    });
    let diff = bench.snapshots.diff(copies.start(), after).unwrap();
    assert!(diff.truncated);
    assert!(
        diff.files[0]
            .patch
            .ends_with("Binary files /dev/null and b/a differ\n")
    );
    assert!(diff.files[1].patch.len() > 5 << 20);
    assert!(diff.files[2].patch.ends_with("the diff is too long)\n"));
}

#[test]
fn a_read_only_directory_stops_all_or_nothing() {
    let (bench, apply) = run("mkdir d; touch gone", "rm gone; touch d/new");
    sh(&bench.source, "chmod 555 d");
    // Root may write there all the same.
    let is_root = rustix::process::geteuid().is_root();
    assert_eq!(apply().is_ok(), is_root);
    assert_eq!(bench.source.join("gone").exists(), !is_root);
}

/// `APPLY_TEST_DIRECTORY` can name a directory on a file system that ignores case.
#[test]
fn a_rename_that_changes_only_case_keeps_the_files() {
    let bench = Bench::new("mkdir Utils; echo 1 | tee Readme lower Utils/f; chmod -R 755 .");
    let copies = bench.copies();
    let script = "mv Readme README; mv lower Lower; mv Utils utils";
    let (from, to) = (copies.start(), node(&copies, copies.start(), script));
    let place = std::env::var_os("APPLY_TEST_DIRECTORY")
        .map_or_else(tempfile::tempdir, tempfile::tempdir_in)
        .unwrap();
    let directory = place.path().join("project");
    bench.snapshots.export(from, &directory).unwrap();
    for _twice in 0..2 {
        bench.snapshots.apply(from, to, &directory).unwrap();
        assert_eq!(listing(&directory), bench.listing(to));
    }

    let twin = node(&copies, to, "echo 2 > readme");
    let applied = bench.snapshots.apply(to, twin, &directory);
    assert_eq!(
        listing(&directory),
        bench.listing(if applied.is_ok() { twin } else { to })
    );
}
