//! `agentflow new`.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
};

use clap::Args;
use toml::{Table, Value};
use url::Url;

use crate::cli::{
    Exit, Result,
    text::{Style, Text},
    words,
};

const MANIFEST: &str = include_str!("template/manifest.toml");
const FILES: [(&str, &str); 4] = [
    (".gitignore", include_str!("template/gitignore")),
    ("README.md", include_str!("template/README.md")),
    ("profile.toml", include_str!("template/profile.toml")),
    ("src/main.rs", include_str!("template/main.rs")),
];

#[derive(Args)]
pub(super) struct New {
    /// The project's directory, which must be new or empty
    directory: PathBuf,
    /// The package's name [default: the directory's]
    #[arg(long)]
    name: Option<String>,
    /// Depend on agentflow at this git URL [default: where this command came from]
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// Depend on agentflow in this checkout
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

impl New {
    pub(super) fn run(self) -> Result<Exit> {
        let shown = self.directory.display();
        let manifest = MANIFEST
            .replacen(
                "\"NAME\"",
                &Value::from(self.package_name()?).to_string(),
                1,
            )
            .replacen("\"SOURCE\"", &Value::from(self.source()?).to_string(), 1);
        let write = || {
            fs::create_dir_all(&self.directory)?;
            let mut entries = fs::read_dir(&self.directory)?;
            if entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == ".git")) {
                return Err(io::Error::other("it is not empty; name a new directory"));
            }
            fs::create_dir(self.directory.join("src"))?;
            let mut files = FILES.into_iter().chain([("Cargo.toml", manifest.as_str())]);
            files.try_for_each(|(name, content)| fs::write(self.directory.join(name), content))
        };
        write().map_err(|error| format!("can't make a project in {shown}: {error}"))?;

        let mut text = Text::new();
        text.line(Style::Good, format_args!("made a project in {shown}"));
        text.field("go there", words::command_line("cd", &[shown.to_string()]));
        text.field("test it", "cargo test");
        text.field("run it", "see README.md").print()?;
        Ok(Exit::Success)
    }

    fn package_name(&self) -> Result<String> {
        let directory = path::absolute(&self.directory)?;
        let own = directory.file_name().unwrap_or_default().to_string_lossy();
        let name = self.name.as_deref().unwrap_or(&own);
        // A dependency's name, or one that cargo keeps for its own directories.
        let taken = [
            "agentflow",
            "tokio",
            "build",
            "deps",
            "examples",
            "incremental",
            "test",
        ];
        let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_valid || taken.contains(&name) {
            let reason = "choose one of letters, digits, `-` and `_` with --name";
            return Err(format!("{name:?} can't be the package's name; {reason}").into());
        }
        Ok(name.into())
    }

    /// The dependency on agentflow. The name on crates.io belongs to an unrelated crate.
    fn source(&self) -> Result<Table> {
        if let Some(url) = &self.git {
            return Ok(Table::from_iter([("git".into(), url.as_str().into())]));
        }
        if let Some(source) = installed_from_git().filter(|_| self.path.is_none()) {
            return Ok(source);
        }
        let given = self
            .path
            .as_deref()
            .unwrap_or(Path::new(env!("CARGO_MANIFEST_DIR")));
        let candidates = [given.join("agentflow"), given.into()];
        let package = candidates
            .iter()
            .find(|path| path.join("image/Dockerfile").is_file());
        let package = package.ok_or_else(|| {
            let given = given.display();
            format!("agentflow's source is not in {given}; name it with --path or --git")
        })?;
        let path = package.canonicalize()?.to_string_lossy().into_owned();
        Ok(Table::from_iter([("path".into(), path.into())]))
    }
}

/// The repository and commit that `cargo install --git` recorded for this program.
fn installed_from_git() -> Option<Table> {
    let record = env::current_exe()
        .ok()?
        .parent()?
        .with_file_name(".crates.toml");
    let record: Table = fs::read_to_string(record).ok()?.parse().ok()?;
    let mut packages = record.get("v1")?.as_table()?.keys();
    let package = packages.find(|package| package.starts_with("agentflow "))?;
    let mut url = Url::parse(package.split_once("(git+")?.1.strip_suffix(')')?).ok()?;
    let commit = url.fragment()?.to_owned();
    url.set_fragment(None);
    url.set_query(None);
    Some(Table::from_iter([
        ("git".into(), url.as_str().into()),
        ("rev".into(), commit.into()),
    ]))
}
