//! The run that each store in `tests/stores` holds.

use std::{fs, path::Path};

use agentflow::prelude::*;

use crate::Shell;

/// The sum of the squares, and the files as the last reader saw them.
pub type Output = (u32, String);

/// Starts or continues the run `sample` in `directory/store`, on the files of `directory/files`.
/// Unless it `may_finish`, its last node fails.
pub async fn run(directory: &Path, may_finish: bool) -> Result<Run<Output>, BoxError> {
    let files = directory.join("files");
    fs::create_dir_all(&files)?;
    fs::write(files.join("notes.txt"), "first\n")?;

    let sh = Shell::profile("sh").build()?;
    let script = "echo Writing.; echo tokens 7; echo cost 0.5
                  echo written >out.txt; echo second >>notes.txt; echo answer 3";
    let graph = graph!(
        "sample",
        profile = &sh,
        target = &Local::new(),
        workspace = &files,
        {
            let writer = Shell::new(script);
            #[node(version = "1")]
            let squares = for n in 1..=*writer {
                async { n * n }
            };
            #[node(after(writer))]
            let reader = Command::new("cat").args(["notes.txt", "out.txt"]);
            #[node(after(reader, squares))]
            let last = Command::new(may_finish.to_string());
            (
                squares.iter().sum::<u32>(),
                reader.stdout.clone() + &last.stdout,
            )
        }
    )?;
    let orchestrator = ResilientOrchestrator::open(directory.join("store"))?;
    let orchestrator = orchestrator.adapters(Shell::adapters());
    Ok(orchestrator
        .handle_signals(false)
        .run_named("sample", &graph)
        .await?)
}
