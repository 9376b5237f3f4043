use super::*;

const REPOSITORY: &str = "git init -qb main; echo 1 > a; git add a; git commit -qm first";

#[test]
fn git_works_in_a_copy_wherever_it_is_moved() {
    let bench = Bench::new(&format!(
        "{REPOSITORY}; git tag -am v1 v1; git branch side; echo 2 > a"
    ));
    let before = listing(&bench.source);
    let copies = bench.copies();
    let after = node(
        &copies,
        copies.start(),
        "echo 3 > a; git commit -qam mine; touch b",
    );
    let checkout = copies.checkout(after, false).unwrap();
    assert_eq!(listing(&bench.source), before);

    fs::remove_dir_all(&bench.source).unwrap();
    sh(checkout.path(), "cp -R . ../../moved");
    let git = |script| sh(&bench.path("moved"), script);
    assert_eq!(
        git("git log --format='%s %D'"),
        "first HEAD -> main, tag: v1, side\n"
    );
    assert!(git("git diff").ends_with("-1\n+3\n"));
    assert_eq!(git("git fsck; git status --short"), " M a\n?? b\n");
}

#[test]
fn a_copy_holds_no_credentials_stashes_or_tampering() {
    let bench = Bench::new(&format!(
        "{REPOSITORY}; git remote add origin https://user:hunter2@example.invalid/repo
         echo hunter2 > a; git stash -q"
    ));
    let copies = bench.copies();
    let fresh = listing(copies.checkout(copies.start(), false).unwrap().path());
    for tampering in [
        "git cat-file --batch-all-objects --batch > ../objects; test -z \"$(grep -r hunter2 . ../objects)\"",
        "git config core.fsmonitor x; mkdir .git/hooks; echo > .git/HEAD; chmod 0 .git/objects",
        "for pack in .git/objects/pack/*; do echo x >> $pack; done",
        "rm -rf .git; ln -s ../../source/.git .git",
    ] {
        assert_eq!(node(&copies, copies.start(), tampering), copies.start());
        change(&copies, copies.start(), |copy| {
            assert_eq!(listing(copy), fresh, "{tampering}")
        });
    }
    assert_eq!(sh(&bench.source, "git stash list | wc -l").trim(), "1");
}

#[test]
fn no_hook_or_filter_runs_and_no_byte_is_converted() {
    let configure = r#"ran="$(cd .. && pwd)/ran"; mkdir -p .git/hooks
        printf '#!/bin/sh\ntouch %s\n' "$ran" > .git/hooks/post-index-change; chmod +x .git/hooks/*
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.command merge.x.driver
        do git config $key "touch $ran"; done; git config core.autocrlf true"#;
    let bench = Bench::new(&format!(
        r"{REPOSITORY}; {configure}; echo '* text eol=lf ident filter=x diff=x merge=x' > .gitattributes
          printf '$Id$\r\n' > a"
    ));
    let copies = bench.copies();
    let heads = ["b", "c"].map(|name| {
        node(
            &copies,
            copies.start(),
            &format!("{configure}; cp a {name}"),
        )
    });
    let merged = copies.merge(&heads).unwrap();
    bench.snapshots.diff(copies.start(), merged).unwrap();
    bench
        .snapshots
        .apply(copies.start(), merged, &bench.source)
        .unwrap();
    assert_eq!(sh(&bench.source, "cat a b c"), "$Id$\r\n".repeat(3));
    assert!(!bench.path("ran").exists() && !bench.path("scratch/ran").exists());
}

#[test]
fn a_snapshot_has_the_files_that_git_would_list() {
    let bench = Bench::new(
        "git init -q; printf '*.log\nvendor\n' > .gitignore; mkdir -p vendor .git/info
         echo .env > .git/info/exclude; touch .env x.log forced.log vendor/forced vendor/other new
         git add -f forced.log vendor/forced",
    );
    let expected = [".gitignore", "forced.log", "new", "vendor", "vendor/forced"];
    assert_eq!(bench.names(bench.copies().start()), expected);
}

#[test]
fn submodules_and_nested_repositories_are_plain_files() {
    let bench = Bench::new(&format!(
        "(mkdir ../library; cd ../library; {REPOSITORY}); (mkdir nested; cd nested; {REPOSITORY})
         git init -q; git -c protocol.file.allow=always submodule -q add ../library; git commit -qm x"
    ));
    let copies = bench.copies();
    let after = node(
        &copies,
        copies.start(),
        "git diff --quiet; echo 2 > library/a; git init -q new",
    );
    let expected = [".gitmodules", "library", "library/a", "nested", "nested/a"];
    assert_eq!(bench.names(after), expected);
    assert_eq!(bench.text(after, "library/a"), "2\n");
}

#[test]
fn every_kind_of_checkout_has_its_history() {
    let bench = Bench::new(&format!(
        "{REPOSITORY}; echo 2 > a; git commit -qam second; git config uploadpack.allowFilter true
         git worktree add -q ../linked; git worktree add -q --detach ../detached HEAD~
         git clone -q --depth 1 file://$PWD ../shallow; git clone -q --shared . ../shared
         git clone -q --filter=blob:none file://$PWD ../partial
         git init -q --object-format=sha256 ../wide; git -C ../wide commit -qm wide --allow-empty"
    ));
    for name in ["linked", "detached", "shallow", "shared", "partial", "wide"] {
        let copies = bench.copies_of(&Workspace::dir(bench.path(name)));
        let checkout = copies.checkout(copies.start(), true).unwrap();
        let script = "git log --oneline; git status --short";
        assert_eq!(
            sh(checkout.path(), script),
            sh(&bench.path(name), script),
            "{name}"
        );
    }
}

#[test]
fn a_part_of_a_repository_follows_its_rules_unless_it_is_ignored_itself() {
    let bench = Bench::new(
        "git init -q; printf '/part/top\n*.log\n/tmp/*\n' > .gitignore; mkdir -p part tmp/other
         touch part/a part/top part/x.log tmp/other/x.log",
    );
    let copies = bench.copies_of(&Workspace::dir(bench.source.join("part")));
    assert_eq!(
        bench.names(node(&copies, copies.start(), "test ! -e .git; touch y.log")),
        ["a"]
    );
    let copies = bench.copies_of(&Workspace::dir(bench.source.join("tmp/other")));
    assert_eq!(bench.names(copies.start()), ["x.log"]);
}

#[test]
fn a_broken_repository_is_found_in_preflight() {
    let bench = Bench::new("echo 'gitdir: ../gone' > .git");
    let problem = bench.workspace().check().remove(0).to_string();
    assert!(
        problem.contains("can't read the git repository"),
        "{problem}"
    );
}

#[test]
fn a_secret_file_that_was_ever_committed_is_refused() {
    let bench = Bench::new(&format!(
        "{REPOSITORY}; git mv a b; git commit -qm moved; touch a key"
    ));
    let open = |secret| {
        let (secret, scratch) = (bench.source.join(secret), bench.path("scratch"));
        Copies::new(
            bench.snapshots.clone(),
            &bench.workspace(),
            &[&secret],
            &scratch,
        )
    };
    assert!(matches!(open("a"), Err(WorkspaceError::Committed(path)) if path.ends_with("a")));
    assert_eq!(bench.names(open("key").unwrap().start()), ["a", "b"]);
}
