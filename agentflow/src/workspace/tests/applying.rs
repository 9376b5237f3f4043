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
