//! Runs one workload with default settings, and prints how many seconds it took.
//!
//! The time covers building the graph, opening the store, preflight, the run, its clean-up and
//! reading the output.

mod agents;
mod events;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use agentflow::{
    graph::{Data, Handle, UNNAMED},
    prelude::*,
    store::Store,
    target::Target,
};
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Arguments {
    /// The store. Each workload continues its run of the same name, if there is one.
    store: PathBuf,
    #[command(subcommand)]
    workload: Workload,
}

#[derive(Subcommand)]
enum Workload {
    /// Empty `async` nodes, each reading the one before, from the builder.
    Chain { nodes: u32 },
    /// The same as the rounds of a `loop` in `graph!`.
    Loop { nodes: u32 },
    /// A fan-out of empty `async` nodes in `graph!`.
    FanOut { nodes: u32 },
    /// The same from the builder.
    FanOutBuilder { nodes: u32 },
    /// The same through the standard front.
    Front { nodes: u32 },
    /// `sh -c true` on the host, one after another.
    LocalChain { nodes: u32 },
    /// `true` in containers, one after another.
    DockerChain { nodes: u32 },
    /// `true` in containers, eight at a time.
    DockerFanOut { nodes: u32 },
    /// Host commands that each run `script` in a copy of `directory`, one after another.
    Workspace {
        directory: PathBuf,
        nodes: u32,
        script: String,
    },
    /// A container that runs `script` on the mounted `file`, read as Codex's output.
    Events { file: PathBuf, script: String },
    /// Real agents on the scripted model. Prints a table instead.
    Agents,
    /// Makes small runs, for `agentflow runs` to list.
    Runs { count: u32 },
    /// Reads the record of every run.
    List,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let Arguments { store, workload } = Arguments::parse();
    let began = Instant::now();
    let open = || ResilientOrchestrator::open(&store);
    let busybox = Docker::image("agentflow-busybox");
    let sh = |script: &str| Command::new("sh").args(["-c", script]);
    match workload {
        Workload::Chain { nodes } => assert_eq!(run(open()?, chain(nodes)?).await?, nodes),
        Workload::Loop { nodes } => {
            let graph = graph!("loop", {
                let mut count = 0;
                #[node(max_rounds = nodes)]
                let last = loop {
                    let next = async { count + 1 };
                    if next == nodes {
                        break next;
                    }
                    count = next;
                };
                last
            })?;
            assert_eq!(run(open()?, graph).await?, nodes);
        }
        Workload::FanOut { nodes } => {
            assert!(
                run(open()?, fan_out(nodes)?)
                    .await?
                    .into_iter()
                    .eq(0..nodes)
            );
        }
        Workload::Front { nodes } => {
            #[derive(Parser)]
            struct Program {
                #[command(flatten)]
                options: agentflow::cli::Options,
            }
            let Program { mut options } = Program::parse_from(["front"]);
            options.store = store;
            assert_eq!(options.run(&fan_out(nodes)?).await, ExitCode::SUCCESS);
        }
        Workload::FanOutBuilder { nodes } => {
            let mut graph = Graph::builder("fan-out");
            let all = NodeBuilder::for_each(
                "all",
                (),
                move |()| 0..nodes,
                |body, item| {
                    NodeBuilder::task(UNNAMED, item, |item| async move { Ok(item) }).add_to(body)
                },
            )?;
            let all = all.add_to(&mut graph)?;
            assert!(
                run(open()?, graph.finish(all)?)
                    .await?
                    .into_iter()
                    .eq(0..nodes)
            );
        }
        Workload::LocalChain { nodes } => {
            run(
                open()?,
                commands(nodes, &sh("true"), Local::new().into(), Workspace::empty())?,
            )
            .await?
        }
        Workload::DockerChain { nodes } => {
            run(
                open()?,
                commands(
                    nodes,
                    &Command::new("true"),
                    busybox.into(),
                    Workspace::empty(),
                )?,
            )
            .await?
        }
        Workload::DockerFanOut { nodes } => {
            let graph = graph!("containers", target = &busybox, concurrency = 8, {
                let all = for _item in 0..nodes {
                    Command::new("true")
                };
                all.len()
            })?;
            assert_eq!(run(open()?, graph).await?, nodes as usize);
        }
        Workload::Workspace {
            directory,
            nodes,
            script,
        } => {
            run(
                open()?,
                commands(nodes, &sh(&script), Local::new().into(), directory.into())?,
            )
            .await?
        }
        Workload::Events { file, script } => events::run(open()?, busybox, &file, script).await?,
        Workload::Agents => return agents::run(open()?).await,
        Workload::Runs { count } => {
            let (orchestrator, graph) = (open()?, chain(10)?);
            for _ in 0..count {
                orchestrator.run(&graph).await?.output()?;
            }
        }
        Workload::List => assert!(!Store::open_existing(&store)?.runs()?.is_empty()),
    }
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}

async fn run<T: Data>(orchestrator: ResilientOrchestrator, graph: Graph<T>) -> Result<T, BoxError> {
    Ok(orchestrator
        .run_named(graph.name(), &graph)
        .await?
        .output()?)
}

fn fan_out(nodes: u32) -> Result<Graph<Vec<u32>>, GraphError> {
    graph!("fan-out", {
        let all = for item in 0..nodes {
            async { item }
        };
        all
    })
}

fn chain(nodes: u32) -> Result<Graph<u32>, GraphError> {
    let mut graph = Graph::builder("chain");
    let mut last = NodeBuilder::task("n0", (), |()| async { Ok(1) }).add_to(&mut graph)?;
    for n in 1..nodes {
        last = NodeBuilder::task(format!("n{n}"), last, |count| async move { Ok(*count + 1) })
            .add_to(&mut graph)?;
    }
    graph.finish(last)
}

fn commands(
    nodes: u32,
    command: &Command,
    target: Target,
    workspace: Workspace,
) -> Result<Graph, GraphError> {
    let mut graph = Graph::builder("commands").workspace(workspace);
    let mut last: Vec<Handle<CommandOutput>> = Vec::new();
    for n in 0..nodes {
        last = vec![
            command
                .clone()
                .bind(format!("n{n}"), &target)
                .after(last)
                .add_to(&mut graph)?,
        ];
    }
    graph.finish(())
}
