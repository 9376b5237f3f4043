//! Reads a skill from the host.
//!
//! Agents skip a malformed skill in silence, so whatever they need of one is checked here.

use std::path::Path;

use serde::Deserialize;

use super::{
    Skill,
    check::Verdict,
    tree::{self, refuse},
};
use crate::{
    Problem,
    name::{check_word, require},
};

const MANIFEST: &str = "SKILL.md";

#[derive(Deserialize)]
struct FrontMatter {
    name: String,
    description: String,
}

impl Skill {
    pub(super) fn read(directory: &Path) -> Result<Self, Problem> {
        let source = (directory.canonicalize())
            .map_err(|error| refuse(directory, format_args!("can't read it: {error}")))?;
        if !source.is_dir() {
            let reason = "it is a file; name the directory that holds SKILL.md";
            return Err(refuse(directory, reason));
        }
        let mut files = tree::read(&source)?;
        let Some(manifest) = files.get_mut(MANIFEST) else {
            let reason = "it has no SKILL.md; add one, spelled in that letter case";
            return Err(refuse(directory, reason));
        };
        let path = directory.join(MANIFEST);
        // Not every agent finds front matter behind a byte-order mark or with other line endings.
        let text = tree::text(&path, &manifest.bytes)?
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let name = name_in(&text).map_err(|reason| refuse(&path, reason))?;
        *manifest = text.into();
        Ok(Self {
            name,
            source,
            files,
        })
    }

    pub(super) fn check(&self) -> Verdict {
        require(self.files.contains_key(MANIFEST), "it has no SKILL.md")?;
        check_name(&self.name)
    }
}

fn check_name(name: &str) -> Verdict {
    require(
        name.len() <= 64 && check_word(name).is_ok(),
        "a skill's `name` must be 1 to 64 letters, digits, `-` and `_`",
    )
}

fn name_in(text: &str) -> Result<String, String> {
    const SHAPE: &str = "it must start with front matter: \
                         a `---` line, `name:` and `description:` lines, and another `---` line";
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next().filter(|line| is_fence(line)).ok_or(SHAPE)?;
    let length: usize = lines.take_while(|line| !is_fence(line)).map(str::len).sum();
    let (yaml, rest) = text.split_at(opening.len() + length);
    require(!rest.is_empty(), SHAPE)?;

    let front: FrontMatter = serde_saphyr::from_str(yaml)
        .map_err(|error| format!("its front matter is not valid: {}", error.without_snippet()))?;
    check_name(&front.name)?;
    require(
        (1..=1024).contains(&front.description.trim().chars().count()),
        "a skill's `description` must be 1 to 1024 characters",
    )?;
    Ok(front.name)
}
