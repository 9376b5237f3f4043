//! Files in, files out.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use agentflow::{
    RelativePath,
    profile::FileContent,
    target::{Invocation, SharedDirectory},
};

use super::{Harness, Rig, rig::names, run, sh};

fn path(path: &str) -> RelativePath {
    path.parse().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Changes, deletions, modes and symlinks all come back.
pub async fn the_workspace_goes_in_and_comes_out(harness: impl Harness) {
    let rig = Rig::new(harness);
    let spec = rig.spec().await;
    let at = |name| spec.workspace.join(name);
    fs::write(at("changed"), "old ").unwrap();
    fs::write(at("deleted"), "").unwrap();
    let script = "pwd; echo new >> changed && rm deleted && mkdir d && echo made > 'd/a é' \
                  && chmod 755 changed && ln -s changed link";
    let directory = rig.runner.layout(&spec).workspace;
    assert_eq!(rig.stdout(&spec, script).await.trim_end(), directory);
    assert_eq!(names(&spec.workspace), ["changed", "d/a é", "link"]);
    assert_eq!(read(at("changed")), "old new\n");
    let mode = at("changed").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o100, 0o100);
    assert_eq!(at("link").read_link().unwrap(), Path::new("changed"));
    rig.close().await;
}

/// A repair turn finds the first turn's home, and its own files in place of the earlier ones.
pub async fn runtime_files_last_from_turn_to_turn(harness: impl Harness) {
    let rig = Rig::new(harness);
    let spec = rig.agent_spec().await;
    let layout = rig.runner.layout(&spec);
    let mut sandbox = rig.open(&spec).await;
    let turn = |script: &str| {
        let mut invocation = Invocation::new(layout.runtime_path("bin/turn"));
        let file = FileContent {
            bytes: format!("#!/bin/sh\n{script}").into(),
            executable: true,
        };
        invocation.files.insert(path("bin/turn"), file);
        invocation
    };
    let first = turn(r#"echo "$HOME"; echo remembered > ~/session"#);
    let home = run(&mut *sandbox, &first).await.success();
    assert_eq!(home.trim_end(), layout.home());
    let second = turn(&format!("cat ~/session {}/notes/style.md", layout.bundle));
    let printed = run(&mut *sandbox, &second).await.success();
    assert_eq!(printed, "remembered\nBe brief.");
    drop(sandbox);
    rig.close().await;
}

/// It appears in the workspace, and is no part of what is collected.
pub async fn a_cache_outlives_the_attempt(harness: impl Harness) {
    let rig = Rig::new(harness);
    let cache = SharedDirectory {
        host: rig.directory(),
        path: path("app/target"),
    };
    for expected in ["built\n", "built\nbuilt\n"] {
        let mut spec = rig.spec().await;
        spec.caches.push(cache.clone());
        let script = "echo built >> app/target/log; cat app/target/log";
        assert_eq!(rig.stdout(&spec, script).await, expected);
        assert_eq!(names(&spec.workspace), [""; 0]);
    }
    rig.close().await;
}

/// A path that doesn't exist is passed over.
pub async fn export_keeps_what_is_asked_for(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.agent_spec().await).await;
    let script = "cd; mkdir -p logs/day; echo a > logs/day/a; echo b > b; echo c > logs2";
    let ran = run(&mut *sandbox, &sh(script)).await;
    let wanted = ["home/logs", "home/b", "absent"].map(path);
    for (paths, expected) in [
        (Some(&wanted[..]), &["home/b", "home/logs/day/a"][..]),
        (None, &["home/b", "home/logs/day/a", "home/logs2"]),
    ] {
        let kept = rig.directory().join("kept");
        sandbox.export(paths, &kept, &ran.mask).await.unwrap();
        assert_eq!(names(&kept), expected);
        assert_eq!(read(kept.join("home/logs/day/a")), "a\n");
    }
    drop(sandbox);
    rig.close().await;
}

/// Symlinks, FIFOs, locked directories and a huge file don't fool, hang or fill the host.
pub async fn nothing_in_the_runtime_directory_leads_out_of_it(harness: impl Harness) {
    let rig = Rig::new(harness);
    let outside = rig.directory();
    fs::write(outside.join("file"), "untouched").unwrap();
    let mut sandbox = rig.open(&rig.agent_spec().await).await;
    let mut plant = sh(r#"set -e; cd ~/..
        ln -s "$0" directory; ln -s "$0/file" file; ln -s "$0/file" .stdin; ln -s "$0" home/link
        mkfifo pipe home/pipe; mkdir -p full/inner
        dd if=/dev/null of=home/huge bs=1048576 seek=300 2>/dev/null
        mkdir -p home/locked/inner; echo kept > home/locked/inner/file
        chmod 000 home/locked/inner/file home/locked/inner home/locked"#);
    plant.args.push(outside.to_str().unwrap().into());
    run(&mut *sandbox, &plant).await.success();

    let mut repair = sh("cd ~/..; cat - directory/file file pipe full");
    repair.stdin = "0".into();
    for (name, text) in [
        ("directory/file", "1"),
        ("file", "2"),
        ("pipe", "3"),
        ("full", "4"),
    ] {
        repair.files.insert(path(name), text.into());
    }
    let ran = run(&mut *sandbox, &repair).await;
    assert_eq!(ran.success(), "01234");
    assert_eq!(read(outside.join("file")), "untouched");

    let kept = rig.directory();
    let paths = ["home", "home/link/file"].map(path);
    sandbox
        .export(Some(&paths), &kept, &ran.mask)
        .await
        .unwrap();
    assert_eq!(names(&kept), ["home/locked/inner/file", "left-out.txt"]);
    assert!(read(kept.join("left-out.txt")).contains("home/huge"));

    run(&mut *sandbox, &sh("chmod 000 ~/locked ~/..")).await;
    drop(sandbox);
    rig.runner.shutdown().await.unwrap();
    assert_eq!(names(&outside), ["file"]);
    rig.close().await;
}
