//! `agentflow check`.

use std::path::{Path, PathBuf};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::Serialize;

use super::Format;
use crate::{
    AgentProfile, Digest, Problem, Problems,
    backend::AdapterRegistry,
    cli::{
        Exit, Result,
        text::{Style, Text, print_json},
    },
    profile::{Capability, ProfileFile},
    target::TargetKind,
};

#[derive(Args)]
pub(super) struct Check {
    /// The profiles
    #[arg(required = true, value_name = "PROFILE.toml")]
    files: Vec<PathBuf>,
    /// Let the profiles read this path outside their own directories
    #[arg(long, value_name = "PATH")]
    approve: Vec<PathBuf>,
    /// The kind of target that they will run on
    #[arg(long, value_enum, default_value_t = Kind::Docker)]
    target: Kind,
    /// Capabilities that an actor will require
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',', value_parser = capability())]
    requires: Vec<Capability>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Docker,
    Kubernetes,
    Local,
}

fn capability() -> impl TypedValueParser<Value = Capability> {
    let names = PossibleValuesParser::new(Capability::ALL.iter().map(|one| one.name()));
    names.try_map(|name| serde_json::from_value(name.into()))
}

#[derive(Serialize)]
struct Verdict {
    file: String,
    digest: Option<Digest>,
    problems: Vec<Problem>,
}

impl Check {
    pub(super) fn run(self) -> Result<Exit> {
        let (mut verdicts, mut passed, mut failed) = (Vec::new(), Text::new(), Text::new());
        for path in &self.files {
            let file = path.display().to_string();
            let checked = self.check(path);
            match &checked {
                Ok(profile) => {
                    let (spec, digest) = (profile.spec(), profile.digest());
                    passed.put(Style::Good, "ok: ").put(Style::Plain, &file);
                    passed.line(
                        Style::Dim,
                        format_args!("  {} on {}, {digest:.12}", spec.name, spec.agent),
                    );
                }
                Err(problems) => {
                    for problem in problems.iter() {
                        failed
                            .put(Style::Bad, "error: ")
                            .line(Style::Plain, problem);
                    }
                }
            }
            let digest = checked.as_ref().ok().map(AgentProfile::digest);
            let problems = checked.err().into_iter().flatten().collect();
            verdicts.push(Verdict {
                file,
                digest,
                problems,
            });
        }
        if self.format.json {
            print_json(&verdicts)?;
        } else {
            passed.print()?;
            failed.eprint();
        }
        Ok(Exit::success_if(failed.is_empty()))
    }

    fn check(&self, path: &Path) -> Result<AgentProfile, Problems> {
        let file = self
            .approve
            .iter()
            .fold(ProfileFile::open(path)?, ProfileFile::approve);
        let profile = file.load()?;
        let target = match self.target {
            Kind::Docker => TargetKind::Docker,
            Kind::Kubernetes => TargetKind::Kubernetes,
            Kind::Local => TargetKind::Local,
        };
        let adapters = AdapterRegistry::default();
        let adapter = adapters.get(&profile.spec().agent)?;
        let of_table = profile
            .node_options(target, &self.requires)
            .err()
            .into_iter()
            .flatten();
        let of_adapter = adapter.check(profile.spec(), None, target.is_container());
        Problems::check(of_table.chain(of_adapter)).map_err(|all| all.within(path.display()))?;
        Ok(profile)
    }
}
