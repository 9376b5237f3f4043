//! Reading skills and Pi extensions.

use std::{
    fs::{self, File},
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixListener,
    },
};

use agentflow::Problems;

use super::{Folder, SKILL, assert_refused};

const SCRIPT: &str = "export default () => {}";

fn folder_with(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for (name, text) in files {
        folder.write(&format!("x/{name}"), text);
    }
    folder
}

fn entries(folder: &Folder, path: &str) -> Result<Vec<String>, Problems> {
    let profile = folder.load("pi", &format!("extensions = ['{path}']"))?;
    Ok(profile.spec().extensions[0]
        .entries
        .iter()
        .map(ToString::to_string)
        .collect())
}

fn package(entries: &str) -> String {
    format!(r#"{{ "name": "x", "pi": {{ "extensions": {entries} }} }}"#)
}

#[test]
fn each_form_of_extension_yields_its_entries() {
    let single = folder_with(&[("tool.ts", "import { Type } from 'typebox'")]);
    assert_eq!(entries(&single, "x/tool.ts").unwrap(), ["tool.ts"]);

    let files = [
        ("index.js", "import './lib/a.js'"),
        ("lib/a.js", ""),
        ("package.json", "{}"),
    ];
    let indexed = folder_with(&files);
    indexed.write("x/.git/index", b"\xff");
    assert_eq!(entries(&indexed, "x/").unwrap(), ["index.js"]);

    let manifest = format!(
        "\u{feff}{}",
        package(r#"["./src/main.ts", "more/", "src/main.ts"]"#)
    );
    let scripts = [
        "index.ts",
        "src/main.ts",
        "more/a.js",
        "more/b/index.ts",
        "more/b/util.ts",
    ];
    let packaged = folder_with(&scripts.map(|name| (name, SCRIPT)));
    packaged.write("x/package.json", manifest);
    assert_eq!(
        entries(&packaged, "x").unwrap(),
        ["src/main.ts", "more/a.js", "more/b/index.ts"]
    );
}

#[test]
fn an_extension_that_pi_could_not_load_is_refused() {
    let refused = |files: &[(&str, &str)], path, reason| {
        assert_refused(entries(&folder_with(files), path), "extensions[0]", reason);
    };
    refused(&[], "absent.js", "can't read it");
    refused(
        &[("notes.md", "")],
        "x/notes.md",
        "must be a .js or .ts file",
    );
    refused(
        &[("a.js", "import b from './b.js'"), ("b.js", "")],
        "x/a.js",
        r#"imports "./b.js""#,
    );
    refused(&[("main.js", SCRIPT)], "x", "it has no entry");
    for (declared, reason) in [
        (r#"["absent.js"]"#, "does not exist"),
        (r#"["../p.toml"]"#, "leaves the directory"),
        (r#"["/index.js"]"#, "leaves the directory"),
        (r#""index.js""#, "not valid"),
    ] {
        refused(
            &[("index.js", SCRIPT), ("package.json", &package(declared))],
            "x",
            reason,
        );
    }
}

#[test]
fn links_special_files_and_binary_files_are_refused() {
    let refused = |add: &dyn Fn(&Folder), path, reason| {
        let folder = folder_with(&[("index.js", SCRIPT)]);
        add(&folder);
        assert_refused(entries(&folder, path), "extensions[0]", reason);
    };
    let link = |target, name| move |folder: &Folder| symlink(target, folder.path(name)).unwrap();
    refused(&link("index.js", "x/a.js"), "x", "symbolic link");
    refused(&link("index.js", "x/a.js"), "x/a.js", "symbolic link");
    refused(&link("x", "y"), "y/", "symbolic link");
    let socket = |folder: &Folder| drop(UnixListener::bind(folder.path("x/socket")).unwrap());
    refused(&socket, "x", "not a regular file");
    refused(
        &|folder| drop(folder.write("x/logo.png", b"\x89PNG")),
        "x",
        "not UTF-8",
    );
}

#[test]
fn the_limits_are_256_files_and_8_mib() {
    let many = folder_with(&[("index.js", SCRIPT)]);
    (1..256).for_each(|n| drop(many.write(&format!("x/{}/{n}.js", n % 7), "")));
    entries(&many, "x").unwrap();
    many.write("x/one-more.js", "");
    assert_refused(entries(&many, "x"), "extensions[0]", "more than 256 files");

    let large = folder_with(&[("index.js", SCRIPT)]);
    let data = large.write("x/data.txt", vec![b'a'; (8 << 20) - SCRIPT.len()]);
    entries(&large, "x").unwrap();
    // The second is sparse, and far more than could be read.
    for length in [(8 << 20) - SCRIPT.len() as u64 + 1, 1 << 40] {
        File::options()
            .write(true)
            .open(&data)
            .unwrap()
            .set_len(length)
            .unwrap();
        assert_refused(entries(&large, "x"), "extensions[0]", "more than 8 MiB");
    }
}

#[test]
fn a_skill_keeps_its_binary_and_executable_files() {
    let folder = folder_with(&[("SKILL.md", SKILL), ("bin/run", "#!/bin/sh")]);
    fs::set_permissions(folder.path("x/bin/run"), PermissionsExt::from_mode(0o755)).unwrap();
    folder.write("x/logo.png", b"\x89PNG");
    let profile = folder.load("codex", "skills = ['x']").unwrap();
    let json = serde_json::to_string(&profile).unwrap();
    let restored: agentflow::AgentProfile = serde_json::from_str(&json).unwrap();
    assert_eq!(restored.spec(), profile.spec());
    let files = &restored.spec().skills[0].files;
    assert!(files["bin/run"].executable && !files["SKILL.md"].executable);
    assert_eq!(files["logo.png"].bytes, b"\x89PNG");
}

#[test]
fn a_skill_that_agents_would_skip_is_refused() {
    for (name, text, reason) in [
        ("skill.md", SKILL, "no SKILL.md"),
        ("SKILL.md", "# Review", "must start with front matter"),
        (
            "SKILL.md",
            "---\nname: a\ndescription: b\n",
            "must start with front matter",
        ),
        ("SKILL.md", "---\nname: a\n---\n", "description"),
        (
            "SKILL.md",
            "---\nname: a\ndescription: Use when: asked\n---\n",
            "line 3",
        ),
        (
            "SKILL.md",
            "---\nname: ../a\ndescription: b\n---\n",
            "`name` must be",
        ),
    ] {
        let result = folder_with(&[(name, text)]).load("codex", "skills = ['x']");
        assert_refused(result, "skills[0]", reason);
    }
    let twins = folder_with(&[("a/SKILL.md", SKILL), ("b/SKILL.md", SKILL)]);
    assert_refused(
        twins.load("codex", "skills = ['x/a', 'x/b']"),
        "skills[1]",
        "same `name`",
    );
}
