//! The mistakes that `cargo check` catches, and the words that it uses for them.
//!
//! After a change to a message, rewrite the `.stderr` files with `TRYBUILD=overwrite` and read them.

use std::{fs, path::PathBuf};

#[test]
fn each_mistake_has_its_message() {
    trybuild::TestCases::new().compile_fail("errors/*/*.rs");
}

fn expected_messages() -> Vec<PathBuf> {
    let entries = |directory| {
        fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let files = entries(PathBuf::from("errors")).flat_map(entries);
    files
        .filter(|file| file.extension().unwrap() == "stderr")
        .collect()
}

/// A case marks each line that must have an error with `// here`.
#[test]
fn each_mistake_is_shown_once_on_its_own_line() {
    let files = expected_messages();
    assert!(files.len() >= 40);
    for file in files {
        let case = file.with_extension("rs");
        let source = fs::read_to_string(&case).unwrap();
        let marked = (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.ends_with("// here"));
        let marked: Vec<_> = marked
            .map(|(line, _)| format!("{}:{line}", case.display()))
            .collect();

        let messages = fs::read_to_string(&file).unwrap();
        let mut shown = Vec::new();
        let mut lines = messages.lines();
        while lines.any(|line| line.starts_with("error") || line.starts_with("warning")) {
            let place = lines
                .find_map(|line| line.trim().strip_prefix("--> "))
                .unwrap();
            shown.push(place.rsplit_once(':').unwrap().0);
        }
        shown.sort_by_key(|place| (place.len(), *place));
        assert_eq!(shown, marked, "{messages}");
    }
}
