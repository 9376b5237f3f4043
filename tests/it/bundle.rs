//! Instruction bundles: identity, and the tree that `materialize` writes.

use std::{collections::HashMap, fs, os::unix::fs::PermissionsExt, path::Path};

use agentflow::{Digest, InstructionBundle, actor::BundleError};
use proptest::{prelude::*, test_runner::RngSeed};

/// Lets the temporary directory be removed by a user who is not root.
fn unlock(directory: &Path) {
    assert!(
        std::process::Command::new("chmod")
            .arg("-R")
            .arg("u+w")
            .arg(directory)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn the_identity_is_the_hash_of_canonical_json() {
    // RFC 8785 sorts keys by UTF-16 code units, which puts the emoji before U+FB33.
    let bundle = InstructionBundle::new("é\n\"")
        .resource("\u{fb33}", "b")
        .resource("😀", "a");
    let canonical = "{\"resources\":{\"😀\":\"a\",\"\u{fb33}\":\"b\"},\"text\":\"é\\n\\\"\"}";
    assert_eq!(bundle.digest(), Digest::of(canonical));
    assert_eq!(
        Digest::of("abc").to_string(),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
}

#[test]
fn materialize_writes_a_read_only_tree() {
    let parent = tempfile::tempdir().unwrap();
    let root = parent.path().join("new/bundle");
    let bundle = InstructionBundle::new("Write.").resource("guides/deep/style.md", "Be brief.");
    let digest = bundle.materialize(&root).unwrap();

    assert_eq!(digest, bundle.digest());
    assert_eq!(
        Digest::of(fs::read(root.join("bundle.json")).unwrap()),
        digest
    );
    assert_eq!(
        fs::read_to_string(root.join("instructions.md")).unwrap(),
        "Write."
    );
    assert_eq!(
        fs::read_to_string(root.join("guides/deep/style.md")).unwrap(),
        "Be brief."
    );
    for path in [
        "",
        "guides",
        "guides/deep",
        "guides/deep/style.md",
        "instructions.md",
        "bundle.json",
    ] {
        assert_eq!(
            fs::metadata(root.join(path)).unwrap().permissions().mode() & 0o222,
            0,
            "{path}"
        );
    }
    unlock(&root);
}

#[test]
fn materialize_refuses_what_exists_and_leaves_nothing() {
    let parent = tempfile::tempdir().unwrap();
    fs::create_dir(parent.path().join("empty")).unwrap();
    std::os::unix::fs::symlink("nowhere", parent.path().join("dangling")).unwrap();
    for name in ["empty", "dangling"] {
        let error = InstructionBundle::new("x")
            .resource("a/b", "")
            .materialize(parent.path().join(name))
            .unwrap_err();
        assert!(matches!(error, BundleError::Exists(_)), "{error}");
    }
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 2);
    assert_eq!(
        fs::read_dir(parent.path().join("empty")).unwrap().count(),
        0
    );
}

#[test]
fn bad_resource_names_are_refused_before_anything_is_written() {
    let cases: [(&[&str], &str); 10] = [
        (&["../x"], "would leave the directory"),
        (&["/etc/x"], "must be relative"),
        (&["a\\..\\x"], "separate its parts"),
        (&[""], "it is empty"),
        (&["instructions.md"], "reserved"),
        (&["Bundle.JSON"], "reserved"),
        (&["bundle.json/x"], "reserved"),
        (&["a", "a"], "collide"),
        (&["a.md", "A.md"], "collide"),
        (&["A", "a/b"], "collide"),
    ];
    let parent = tempfile::tempdir().unwrap();
    for (names, reason) in cases {
        let bundle = names
            .iter()
            .fold(InstructionBundle::new("x"), |bundle, &name| {
                bundle.resource(name, "")
            });
        let error = bundle
            .materialize(parent.path().join("bundle"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(reason), "{names:?}: {error}");
    }
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn digests_do_not_depend_on_map_order(
        (entries, shuffled) in prop::collection::btree_map(".{1,6}", ".{0,6}", 1..12)
            .prop_map(Vec::from_iter)
            .prop_flat_map(|entries| (Just(entries.clone()), Just(entries).prop_shuffle())),
    ) {
        let bundle = |entries: &[(String, String)]| {
            entries.iter().fold(InstructionBundle::new("text"), |bundle, (name, text)| bundle.resource(name, text)).digest()
        };
        let nested = |entries: &[(String, String)]| Digest::of_json(&[HashMap::<_, _>::from_iter(entries.to_vec())]).unwrap();
        prop_assert_eq!(bundle(&entries), bundle(&shuffled));
        prop_assert_eq!(nested(&entries), nested(&shuffled));
        prop_assert_ne!(bundle(&entries), bundle(&shuffled[1..]));
        prop_assert_ne!(nested(&entries), nested(&shuffled[1..]));
    }
}
