//! The README and the pages of `docs/`.

use std::{fs, path::PathBuf};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = fs::read_dir("../docs")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().unwrap() == "md");
    pages
        .chain(["../README.md".into()])
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn every_page_with_rust_is_among_the_doctests() {
    let doctests = include_str!("../../examples/src/manual.rs");
    for (path, _) in pages().filter(|(_, text)| text.contains("```rust")) {
        assert!(doctests.contains(path.to_str().unwrap()), "{path:?}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor_of = |line: &str| {
        let heading = line
            .strip_prefix('#')?
            .trim_start_matches('#')
            .trim()
            .to_lowercase();
        Some(
            heading
                .replace(' ', "-")
                .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""),
        )
    };
    for (page, text) in pages() {
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(file.exists(), "{page:?}: {link}");
            if !anchor.is_empty() {
                let text = fs::read_to_string(file).unwrap();
                assert!(
                    text.lines().filter_map(anchor_of).any(|own| own == anchor),
                    "{page:?}: {link}"
                );
            }
        }
    }
}
