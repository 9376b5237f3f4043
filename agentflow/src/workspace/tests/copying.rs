use super::*;
use crate::trace::FailureClass;

const SECRET: &str = "sk-test-0123456789abcdef";

#[test]
fn an_empty_workspace_never_opens_the_database() {
    let bench = Bench::new("");
    let copies = bench.copies_of(&Workspace::empty());
    assert!(copies.is_trivial(copies.start()));
    assert_eq!(node(&copies, copies.start(), "true"), SnapshotId::empty());
    assert!(!bench.path("store/objects.db").exists());

    let checkout = copies.checkout(copies.start(), false).unwrap();
    assert!(checkout.is_trivial());
    sh(checkout.path(), "touch file");
    assert!(!checkout.is_trivial());
}

#[test]
fn ids_depend_only_on_the_start_and_the_changes() {
    let run = || {
        let bench = Bench::new("echo one > a");
        let copies = bench.copies();
        assert_eq!(
            node(&copies, copies.start(), "touch a; echo one > a"),
            copies.start()
        );
        [
            copies.start(),
            node(&copies, copies.start(), "echo two > b"),
        ]
    };
    let ids = run();
    assert_eq!(ids, run());
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn a_checkout_can_be_committed_again() {
    let bench = Bench::new("echo one > a");
    let copies = bench.copies();
    let mut checkout = copies.checkout(copies.start(), false).unwrap();
    let mut commit = |script| {
        sh(checkout.path(), script);
        copies.commit(&mut checkout, &[], &Mask::default()).unwrap()
    };
    commit("echo two > a");
    assert_eq!(
        commit("echo new > b"),
        node(&copies, copies.start(), "echo two > a; echo new > b")
    );
    assert_eq!(commit("echo one > a; rm b"), copies.start());
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    let bench = Bench::new("echo one > a");
    let copies = bench.copies();
    let script = "touch -r a time; echo two > a; touch -r time a; rm time";
    assert_eq!(
        bench.text(node(&copies, copies.start(), script), "a"),
        "two\n"
    );
}

#[test]
fn a_recycled_copy_keeps_nothing_of_the_last_node() {
    let bench =
        Bench::new("mkdir d e; echo junk > .gitignore; echo 1 > a; echo 1 > b; echo 2 > d/c");
    let copies = bench.copies();
    let mut used = PathBuf::new();
    let after = change(&copies, copies.start(), |copy| {
        used = copy.into();
        sh(
            copy,
            "mkdir -p junk/in d/.git; touch junk/in/x; mkfifo pipe; ln -f a b",
        );
        sh(copy, "chmod 4644 a; chmod 1755 e; chmod 0 junk/in junk .");
    });
    assert_eq!(after, copies.start());

    let next = copies.checkout(after, false).unwrap();
    assert_eq!(next.path(), used);
    assert_eq!(listing(next.path()), listing(&bench.source));
    assert_eq!(sh(next.path(), "echo 3 > a; cat b"), "1\n");
}

#[test]
fn files_that_shut_their_owner_out_are_kept() {
    let bench = Bench::new("");
    let copies = bench.copies();
    let after = node(
        &copies,
        copies.start(),
        "mkdir d; echo x > d/f; chmod 0 d/f d",
    );
    assert_eq!(
        bench.listing(after)[Path::new("d/f")],
        (0o100_400, b"x\n".into())
    );
}

#[test]
fn no_copy_is_left_behind() {
    let bench = Bench::new("git init -q; echo 1 > a");
    let copies = bench.copies();
    let failed = copies.checkout(copies.start(), false).unwrap();
    node(&copies, copies.start(), "true");
    sh(failed.path(), "mkdir -p x/y; chmod 0 x/y x .");
    drop((failed, copies));
    assert_eq!(listing(&bench.path("scratch")), Listing::new());
}

#[test]
fn input_past_a_limit_is_refused_and_removed() {
    let bench = Bench::new("");
    let copies = bench.copies();
    let nest = |copy: &Path| {
        let root = dir::Dir::open(copy).unwrap();
        (0..3000).fold(root, |dir, _| dir.create_dir("d".as_ref(), 0o755).unwrap());
    };
    let inflate = |copy: &Path| {
        fs::File::create(copy.join("big"))
            .unwrap()
            .set_len(1 << 40)
            .unwrap()
    };
    for (work, limit) in [(nest as fn(&Path), "128 directories"), (inflate, "16 GiB")] {
        let mut checkout = copies.checkout(copies.start(), false).unwrap();
        work(checkout.path());
        let failure = copies
            .commit(&mut checkout, &[], &Mask::default())
            .unwrap_err();
        assert_eq!(failure.class, FailureClass::Limit);
        assert!(failure.message.contains(limit), "{failure}");
        sh(checkout.path(), "touch small");
        let rest = copies.commit_without_secrets(&mut checkout, &[], &Mask::default());
        assert_eq!(bench.names(rest.unwrap()).last().unwrap(), "small");
        drop(checkout);
        assert_eq!(listing(&bench.path("scratch")), Listing::new());
    }
}

#[test]
fn readers_of_one_snapshot_share_a_copy() {
    let bench = Bench::new("echo 1 > a");
    let copies = bench.copies();
    let other = node(&copies, copies.start(), "echo 2 > a");
    let [first, mut second] = [(); 2].map(|()| copies.checkout(copies.start(), true).unwrap());
    assert_eq!(first.path(), second.path());
    assert_ne!(copies.checkout(other, true).unwrap().path(), first.path());
    assert_ne!(
        copies.checkout(copies.start(), false).unwrap().path(),
        first.path()
    );
    drop(first);
    assert_eq!(sh(second.path(), "cat a"), "1\n");
    assert_eq!(
        copies.commit(&mut second, &[], &Mask::default()),
        Ok(copies.start())
    );
}

#[test]
fn ignored_files_stay_out_unless_included_or_declared() {
    let bench = Bench::new(
        r"printf '\357\273\277*.log\r\nout/\r\nmodules\r\n{a,b}\r\n' > .gitignore
          mkdir modules sub only; echo '!keep.log' > sub/.gitignore
          touch a x.log only/x.log modules/m.log sub/keep.log sub/y.log",
    );
    let copies = bench.copies_of(&bench.workspace().include("./modules/"));
    let start = [
        ".gitignore",
        "a",
        "modules",
        "modules/m.log",
        "sub",
        "sub/.gitignore",
        "sub/keep.log",
    ];
    assert_eq!(bench.names(copies.start()), start);

    let mut checkout = copies.checkout(copies.start(), false).unwrap();
    sh(
        checkout.path(),
        "mkdir out; touch out/report out/junk z.log modules/n.log",
    );
    let kept = copies.commit(&mut checkout, &[artifact("out/report")], &Mask::default());
    let after = node(
        &copies,
        kept.unwrap(),
        "echo more > out/report; touch out/junk",
    );
    let diff = bench.snapshots.diff(copies.start(), after).unwrap();
    let added = Vec::from_iter(diff.files.iter().map(|file| &file.path));
    assert_eq!(added, ["modules/n.log", "out/report"]);
    assert_eq!(bench.text(after, "out/report"), "more\n");
}

#[test]
fn the_store_and_secret_files_are_in_no_snapshot() {
    let bench = Bench::new("mkdir .store; touch .store/db key a; ln -s source ../link");
    let private = ["link/.store", "source/key", "source/later"].map(|path| bench.path(path));
    let private = private.each_ref().map(PathBuf::as_path);
    let open = |private| {
        Copies::new(
            bench.snapshots.clone(),
            &bench.workspace(),
            private,
            &bench.path("scratch"),
        )
    };
    let copies = open(&private).unwrap();
    let after = node(
        &copies,
        copies.start(),
        "mkdir .store; touch .store/db key later",
    );
    assert_eq!(bench.names(after), ["a"]);

    let source = [bench.source.as_path()];
    let refusal = open(&source).err().unwrap().to_string();
    assert!(
        refusal.contains("keep that outside the workspace"),
        "{refusal}"
    );
}

#[test]
fn a_secret_fails_the_commit_and_is_not_stored() {
    let bench = Bench::new("echo old > config");
    let copies = bench.copies_of(&bench.workspace().cache("build", "target"));
    let mask = Mask::new([SECRET]);
    let mut checkout = copies.checkout(copies.start(), false).unwrap();
    let script = format!(
        "echo {SECRET} > config; ln -s {SECRET} link; touch named-{SECRET}; echo fine > other
         head -c 3000000 /dev/zero > large; echo {SECRET} >> large"
    );
    sh(checkout.path(), &script);
    sh(&checkout.caches()[0].host, &format!("echo {SECRET} > env"));

    let failure = copies.commit(&mut checkout, &[], &mask).unwrap_err();
    assert_eq!(failure.class, FailureClass::Secret);
    let named = r#""config", "large", "link", "named-[masked]", "target/env""#;
    assert!(failure.message.contains(named), "{failure}");

    let rest = copies
        .commit_without_secrets(&mut checkout, &[], &mask)
        .unwrap();
    assert_eq!(bench.names(rest), ["config", "other"]);
    assert_eq!(bench.text(rest, "config"), "old\n");
    for (path, (_, bytes)) in listing(&bench.path("store")) {
        assert!(!mask.finds(bytes.as_slice()).unwrap(), "{path:?}");
    }
}

#[test]
fn an_artifact_is_a_regular_file_inside_the_copy() {
    let bench = Bench::new("mkdir ../outside; echo private > ../outside/file");
    let copies = bench.copies();
    let checkout = copies.checkout(copies.start(), false).unwrap();
    let script = "mkdir d; touch d/real; mkfifo pipe; ln -s ../../outside out; ln -s out/file link";
    sh(checkout.path(), script);
    let is_present = |path| checkout.open_artifact(&artifact(path)).unwrap().is_some();
    assert!(is_present("d/real"));
    for path in ["d", "pipe", "link", "out/file", "missing/file", "d/real/x"] {
        assert!(!is_present(path), "{path}");
    }
}

#[test]
fn a_link_in_place_of_a_directory_is_never_followed() {
    let bench = Bench::new("mkdir d ../outside; touch d/f; echo private > ../outside/f");
    let before = listing(&bench.path("outside"));
    let copies = bench.copies();
    let linked = node(&copies, copies.start(), "rm -r d; ln -s ../../outside d");
    assert_eq!(bench.names(linked), ["d"]);
    node(&copies, copies.start(), "test ! -L d; test -f d/f");

    let cached = bench.copies_of(&bench.workspace().cache("build", "d/target"));
    assert!(cached.checkout(linked, false).is_err());
    assert_eq!(listing(&bench.path("outside")), before);
}

#[test]
fn a_live_directory_is_used_in_place() {
    let bench = Bench::new("");
    let copies = bench.copies_of(&Workspace::live(&bench.source));
    assert_eq!(node(&copies, copies.start(), "echo 1 > a"), copies.start());
    assert_ne!(copies.start(), SnapshotId::empty());
    drop(copies);
    assert_eq!(sh(&bench.source, "cat a"), "1\n");
}

#[test]
fn preflight_names_every_mistake() {
    let workspace = Workspace::dir("no/such/directory")
        .include("../up")
        .include("target/keep")
        .cache("a b", "target")
        .cache("a b", "target/debug")
        .cache("git", ".git");
    let problems = crate::Problems::check(workspace.check())
        .unwrap_err()
        .to_string();
    for part in [
        r#"can't read the directory "no/such/directory""#,
        "`..` would leave the directory",
        r#""a b" is not a valid cache name"#,
        "two caches are named",
        r#""target" overlaps "target/keep""#,
        r#""target/debug" overlaps "target""#,
        "`.git` is not part of a workspace",
    ] {
        assert!(problems.contains(part), "{part} is not in {problems}");
    }
    assert_eq!(Workspace::live(".").include("x").check().len(), 1);
}

#[test]
fn a_live_directory_that_holds_the_store_or_a_secret_is_refused() {
    let bench = Bench::new("");
    let (live, key) = (
        Workspace::live(&bench.source),
        bench.source.join("keys/later"),
    );
    let opened = Copies::new(
        bench.snapshots.clone(),
        &live,
        &[&key],
        &bench.path("scratch"),
    );
    assert!(matches!(opened, Err(WorkspaceError::Exposed(path)) if path.ends_with("keys/later")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_through_a_memory_map_is_seen_on_tmpfs_too() {
    let bench = Bench::new("echo old > a; seq 2000 | sed s/^/later/ | xargs touch");
    let script = r#"python3 -c 'import mmap
file = open("a", "r+b"); map = mmap.mmap(file.fileno(), 0); map[0]; map[:3] = b"new"'"#;
    for scratch in [tempfile::tempdir(), tempfile::tempdir_in("/dev/shm")].map(Result::unwrap) {
        let copies = Copies::new(
            bench.snapshots.clone(),
            &bench.workspace(),
            &[],
            scratch.path(),
        );
        let copies = copies.unwrap();
        let after = node(&copies, copies.start(), script);
        node(&copies, after, "grep new a");
        node(&copies, copies.start(), "grep old a");
    }
}

#[test]
fn a_spare_copy_holds_no_build_output() {
    let bench = Bench::new("mkdir d; echo out > .gitignore");
    let copies = bench.copies();
    node(&copies, copies.start(), "touch out d/out");
    assert_eq!(sh(&bench.path("scratch"), "find . -name out"), "");
}
