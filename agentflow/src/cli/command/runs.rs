//! `agentflow runs`, `cancel` and `clean`.

use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::{Format, InStore};
use crate::{
    cli::{
        Exit, Result, explain,
        text::{Style, Text, print_json},
        words,
    },
    store::{RunRecord, RunStatus, Store, StoreError, StoredRun},
    trace::now_ms,
};

#[derive(Args)]
pub(super) struct Runs {
    #[command(flatten)]
    store: InStore,
    #[command(flatten)]
    format: Format,
}

impl Runs {
    pub(super) fn run(self) -> Result<Exit> {
        let runs = self.store.open()?.runs()?;
        let records = runs.iter().map(StoredRun::record);
        if self.format.json {
            print_json(&Vec::from_iter(records))?;
        } else {
            let headings = [
                "RUN", "GRAPH", "STATUS", "STARTED", "TIME", "NODES", "SPENT",
            ];
            let headings = headings.map(|heading| Text::of(Style::Dim, heading));
            Text::new()
                .table([headings].into_iter().chain(records.map(row)).collect())
                .print()?;
        }
        Ok(Exit::Success)
    }
}

fn row(run: &RunRecord) -> [Text; 7] {
    [
        Text::of(Style::Bold, &run.name),
        Text::of(Style::Plain, &run.graph),
        words::status(run.status),
        Text::of(Style::Plain, words::local_time(run.started_ms)),
        Text::of(Style::Plain, words::run_time(run)),
        Text::of(Style::Plain, words::counts(&run.tally)),
        Text::of(
            Style::Plain,
            words::spending(run.tally.usage, run.tally.usage_is_partial),
        ),
    ]
}

#[derive(Args)]
pub(super) struct Cancel {
    /// The run's name
    run: String,
    /// Return at once, not when its containers have stopped
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    store: InStore,
    #[command(flatten)]
    format: Format,
}

impl Cancel {
    pub(super) async fn run(self) -> Result<Exit> {
        let mut run = self.store.run(Some(&self.run))?;
        if !run.cancel()? {
            let status = run.store().run(&self.run)?.status();
            return Err(format!("the run `{}` is not going; it is {status}", self.run).into());
        }
        let start = run.record().starts;
        while !self.no_wait && run.status() == RunStatus::Running && run.record().starts == start {
            tokio::time::sleep(Duration::from_millis(100)).await;
            run = run.store().run(&self.run)?;
        }
        if self.format.json {
            print_json(run.record())?;
        } else {
            explain::headline(run.record()).print()?;
        }
        Ok(Exit::Success)
    }
}

#[derive(Args)]
pub(super) struct Clean {
    #[command(flatten)]
    which: Which,
    /// List the runs and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    store: InStore,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Which {
    /// The runs to delete
    #[arg(value_name = "RUN")]
    names: Vec<String>,
    /// Delete those that have not been at work for this many days
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
    /// Delete every run that is not going
    #[arg(long)]
    all: bool,
}

impl Clean {
    pub(super) fn run(self) -> Result<Exit> {
        let store = self.store.open()?;
        let doomed = self.choose(&store)?;
        let verb = if self.dry_run {
            "would delete "
        } else {
            "deleted "
        };
        let mut text = Text::new();
        for run in &doomed {
            if !self.dry_run {
                store.remove(run.name())?;
            }
            text.put(Style::Plain, verb).line(Style::Bold, run.name());
        }
        if doomed.is_empty() {
            text.line(Style::Plain, "no run to delete");
        }
        if !self.dry_run {
            if store
                .runs()?
                .iter()
                .any(|run| run.status() == RunStatus::Running)
            {
                let note = "a run is going, so unused workspace files stay until the next clean";
                text.line(Style::Dim, note);
            } else {
                store.collect_snapshots()?;
            }
        }
        if self.format.json {
            let names = Vec::from_iter(doomed.iter().map(StoredRun::name));
            print_json(&json!({ "runs": names, "deleted": !self.dry_run }))?;
        } else {
            text.print()?;
        }
        Ok(Exit::Success)
    }

    /// A name that is unknown or going is refused before anything is deleted.
    fn choose(&self, store: &Store) -> Result<Vec<StoredRun>> {
        let Which {
            names,
            older_than,
            all,
        } = &self.which;
        let mut named = Vec::new();
        for name in names {
            let RunRecord {
                name, status, pid, ..
            } = store.run(name)?.record().clone();
            if status == RunStatus::Running {
                return Err(StoreError::Owned { name, pid }.into());
            }
            named.push(name);
        }
        let mut chosen = Vec::new();
        for run in store.runs()? {
            let is_old = match older_than {
                Some(days) => last_at_work_ms(&run)? + u64::from(*days) * 86_400_000 <= now_ms(),
                None => false,
            };
            if run.status() != RunStatus::Running && (*all || is_old || named.contains(run.name()))
            {
                chosen.push(run);
            }
        }
        Ok(chosen)
    }
}

/// A run that was killed has no end of its own, and may have worked for days after it started.
fn last_at_work_ms(run: &StoredRun) -> Result<u64> {
    if let Some(end) = run.record().finished_ms {
        return Ok(end);
    }
    let (times, _) = run.map_nodes(0, |node| {
        let attempt = node.attempts.last()?;
        attempt.finished_ms.or(Some(attempt.started_ms))
    })?;
    Ok(times
        .into_iter()
        .flatten()
        .fold(run.record().started_ms, u64::max))
}
