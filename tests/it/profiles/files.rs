//! The TOML form: its messages and its host paths.

use std::os::unix::fs::symlink;

use agentflow::{AgentProfile, profile::ProfileFile};

use super::{Folder, SKILL, assert_refused};

#[test]
fn a_mistake_names_the_file_the_key_and_the_next_step() {
    let folder = Folder::new();
    let problems = folder
        .load("codex", "modle = 'm'\ntimeout_seconds = '60'")
        .unwrap_err();
    let file = folder.path("p.toml").display().to_string();
    assert_eq!(
        problems.to_string().replace(&file, "p.toml"),
        "2 problems:\n  \
         - p.toml: modle: unknown key; did you mean `model`?\n  \
         - p.toml: timeout_seconds: expected a positive whole number with no quotes, found this string"
    );

    let stdio = "[[mcps]]\nname = 's'\ntransport = 'stdio'\n";
    for (keys, key, reason) in [
        ("Model = 'm'", "Model", "did you mean `model`?"),
        ("model =\u{a0}'m'", "line 3, column 8", "retype the U+00A0"),
        ("model = “m”", "line 3, column 9", "retype the U+201C"),
        ("zzz = 1", "zzz", "the keys here are name, agent, model"),
        (
            "temperature = 1",
            "temperature",
            "move it under [model_settings]",
        ),
        (
            "[model_settings]\ntools = 'read_only'",
            "model_settings.tools",
            "top of the file",
        ),
        (
            "[model_settings]\nmax_turn = 1",
            "model_settings.max_turn",
            "`max_turns`",
        ),
        (
            "tools = 'readonly'",
            "tools",
            "expected `read_only` or `read_write`",
        ),
        ("skills = 'a'", "skills", "a list of strings"),
        ("[mcps]\nname = 's'", "mcps", "[[mcps]]"),
        (stdio, "mcps[0].command", "missing"),
        (
            &format!("{stdio}command = 's'\nurl = 'u'"),
            "mcps[0].url",
            "unknown key",
        ),
        (
            "[[mcps]]\nname = 's'\ntransport = 'sse'\nurl = 'u'",
            "mcps[0].transport",
            "`stdio`",
        ),
        (
            "[provider]\nname = 'p'\nbase_url = 'http://p'",
            "provider.wire_api",
            "missing",
        ),
    ] {
        assert_refused(folder.load("codex", keys), key, reason);
    }
    assert_refused(folder.load("Claude", ""), "agent", "did you mean `claude`?");
}

#[test]
fn a_file_that_is_no_profile_is_named() {
    let folder = Folder::new();
    for (path, reason) in [
        (folder.path("absent.toml"), "can't read it"),
        (
            folder.write("utf16.toml", b"\xff\xfen\0"),
            "save it as UTF-8",
        ),
        (
            folder.write("huge.toml", vec![b'#'; 2 << 20]),
            "larger than 1 MiB",
        ),
    ] {
        assert_refused(AgentProfile::load(&path), path.to_str().unwrap(), reason);
    }
}

#[test]
fn a_path_outside_the_directory_needs_approval() {
    let folder = Folder::new();
    folder.write("profiles-shared/review/SKILL.md", SKILL);
    let outside = folder.path("profiles-shared/review");
    folder.write("profiles/.keep", "");
    symlink(&outside, folder.path("profiles/link")).unwrap();
    symlink(
        folder.path("profiles-shared"),
        folder.path("profiles/parent"),
    )
    .unwrap();

    for spelling in [
        "../profiles-shared/review",
        outside.to_str().unwrap(),
        "link",
        "parent/review",
    ] {
        let text = format!("name = 'p'\nagent = 'pi'\nskills = ['{spelling}']");
        let file = ProfileFile::open(folder.write("profiles/p.toml", text)).unwrap();
        assert_eq!(file.host_paths(), std::slice::from_ref(&outside));
        assert_refused(
            file.clone().load(),
            "skills[0]",
            "outside the profile's directory",
        );
        let profile = file.approve(folder.path("profiles-shared")).load().unwrap();
        assert_eq!(profile.spec().skills[0].name, "review");
    }
}

#[test]
fn nothing_is_read_until_every_path_is_approved() {
    let folder = Folder::new();
    folder.write("broken/SKILL.md", "no front matter");
    let result = folder.load("pi", "skills = ['broken']\nextensions = ['../absent.js']");
    assert_refused(result, "extensions[0]", "outside the profile's directory");
}
