//! Seeded random directories and edits.

use std::{
    ffi::OsStr,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
};

use fastrand::Rng;

use super::*;

const NAMES: &[&[u8]] = &[
    b"a",
    b"a.b",
    b"-rf",
    b" two words ",
    b"line\nbreak",
    b"back\\slash\"*",
    "żółw".as_bytes(),
    // Only Linux's file systems take any bytes as a name.
    #[cfg(target_os = "linux")]
    b"\xff\xfe",
];

/// Adds, replaces, removes or changes the mode of a few things.
fn edit(rng: &mut Rng, root: &Path) {
    for _ in 0..rng.u8(1..8) {
        let directories = listing(root)
            .into_iter()
            .filter(|(_, (mode, _))| mode >> 12 == 4);
        let mut parents = Vec::from_iter(directories.map(|(path, _)| root.join(path)));
        parents.push(root.into());
        let path = rng
            .choice(parents)
            .unwrap()
            .join(OsStr::from_bytes(rng.choice(NAMES).unwrap()));
        let action = rng.u8(0..10);
        match path.symlink_metadata() {
            Ok(_) if action == 0 => {}
            Ok(found) if found.is_file() && action > 6 => {}
            Ok(found) if found.is_dir() => fs::remove_dir_all(&path).unwrap(),
            Ok(_) => fs::remove_file(&path).unwrap(),
            Err(_) => {}
        }
        match action {
            0 | 1 => {}
            2 | 3 => fs::create_dir(&path).unwrap(),
            4 => symlink(rng.choice(["a", "..", "/no/such/file"]).unwrap(), &path).unwrap(),
            _ => {
                let mut bytes = vec![
                    0;
                    if rng.u8(..60) == 0 {
                        1_100_000
                    } else {
                        rng.usize(..4)
                    }
                ];
                rng.fill(&mut bytes);
                fs::write(&path, bytes).unwrap();
            }
        }
        if let Ok(found) = path.symlink_metadata()
            && !found.is_symlink()
        {
            let owner = if found.is_dir() { 0o700 } else { 0o600 };
            fs::set_permissions(&path, fs::Permissions::from_mode(owner | rng.u32(..0o1000)))
                .unwrap();
        }
    }
}

#[test]
fn any_directory_survives_snapshots_copies_and_apply() {
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let bench = Bench::new("");
        (0..3).for_each(|_| edit(rng, &bench.source));
        let copies = bench.copies();
        let mut known = vec![(copies.start(), listing(&bench.source))];
        for _ in 0..6 {
            let (from, mut files) = rng.choice(&known).unwrap().clone();
            let id = change(&copies, from, |copy| {
                assert!(listing(copy) == files, "seed {seed}: the copy differs");
                edit(rng, copy);
                files = listing(copy);
            });
            assert!(
                bench.listing(id) == files,
                "seed {seed}: the snapshot differs"
            );
            known.push((id, files));
        }
        for step in known.windows(2) {
            for _twice in 0..2 {
                bench
                    .snapshots
                    .apply(step[0].0, step[1].0, &bench.source)
                    .unwrap();
                assert!(
                    listing(&bench.source) == step[1].1,
                    "seed {seed}: apply differs"
                );
            }
        }
    }
}

/// In a random graph, each node rewrites the lines that it alone may write: those that no node
/// other than its ancestors has written. Every merge must then hold each line's newest text.
#[test]
fn a_node_sees_the_newest_change_of_every_ancestor() {
    const LINES: usize = 12;
    let text = |writers: &[usize; LINES]| -> String {
        let line = |(line, writer)| format!("line {line} by {writer}\n--- {line}\n");
        writers.iter().enumerate().map(line).collect()
    };
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let bench = Bench::new("");
        fs::write(bench.source.join("f"), text(&[0; LINES])).unwrap();
        let copies = bench.copies();
        let mut nodes = vec![(copies.start(), [0; LINES])];
        let mut last_writer = [0; LINES];
        for number in 1..25 {
            let parents = Vec::from_iter((0..rng.u8(1..5)).map(|_| *rng.choice(&nodes).unwrap()));
            let newest = |line| parents.iter().map(|(_, seen)| seen[line]).max().unwrap();
            let mut writers: [usize; LINES] = std::array::from_fn(newest);
            let merged = copies
                .merge(&Vec::from_iter(parents.iter().map(|(id, _)| *id)))
                .unwrap();
            let id = change(&copies, merged, |copy| {
                let file = copy.join("f");
                assert_eq!(
                    fs::read_to_string(&file).unwrap(),
                    text(&writers),
                    "seed {seed}"
                );
                for line in [rng.usize(..LINES), rng.usize(..LINES)] {
                    if writers[line] == last_writer[line] {
                        (writers[line], last_writer[line]) = (number, number);
                    }
                }
                fs::write(file, text(&writers)).unwrap();
            });
            nodes.push((id, writers));
        }
    }
}
