//! What the page asks the store. Nothing here changes a run.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::outline::Outline;
use crate::{
    NodeId, RunName,
    store::{self, At, NodeRecord, NodeState, RunRecord, Store, StoreError, StoredRun},
    trace::{TraceEntry, Usage},
    workspace::Diff,
};

type Result<T> = std::result::Result<T, StoreError>;

pub(super) fn routes(store: Store) -> Router {
    Router::new()
        .route("/runs", reading(runs))
        .route("/outline", reading(outline))
        .route("/progress", reading(progress))
        .route("/output", reading(output))
        .route("/diff", reading(diff))
        .route("/node", reading(node))
        .route("/transcript", reading(transcript))
        .route("/logs", reading(logs))
        .route("/changes", reading(changes))
        .with_state(store)
}

/// A route that reads the store on a thread that may block. Its argument is the query string.
fn reading<Q, T>(read: fn(&Store, Q) -> Result<T>) -> MethodRouter<Store>
where
    Q: DeserializeOwned + Send + 'static,
    T: Serialize + 'static,
{
    get(async move |State(store): State<Store>, Query(query)| {
        let answer =
            move || read(&store, query).map_or_else(refusal, |it| Json(it).into_response());
        let answer = tokio::task::spawn_blocking(answer).await;
        answer.map_err(|panic| (StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()))
    })
}

fn refusal(error: StoreError) -> Response {
    use StoreError::{NoChanges, NoNode, NoRun, Unfinished};
    let status = match error {
        NoRun(_) | NoNode(_) | NoChanges(_) | Unfinished(..) => StatusCode::NOT_FOUND,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, error.to_string()).into_response()
}

#[derive(Deserialize)]
struct OfStore {}

#[derive(Deserialize)]
struct OfRun {
    run: RunName,
    /// The revision that the page already has.
    #[serde(default)]
    since: i64,
}

#[derive(Deserialize)]
struct OfNode {
    run: RunName,
    node: NodeId,
}

#[derive(Deserialize)]
struct OfAttempt {
    run: RunName,
    node: NodeId,
    attempt: u32,
    /// How many events the page already has.
    #[serde(default)]
    since: usize,
}

#[derive(Serialize)]
struct Runs {
    store: String,
    runs: Vec<RunRecord>,
}

fn runs(store: &Store, _: OfStore) -> Result<Runs> {
    Ok(Runs {
        store: store.path().display().to_string(),
        runs: store
            .runs()?
            .iter()
            .map(StoredRun::record)
            .cloned()
            .collect(),
    })
}

fn outline(store: &Store, query: OfRun) -> Result<Vec<Outline>> {
    let graph = store.run(query.run)?.graph()?;
    Ok(Outline::of(&graph, &graph.nodes))
}

#[derive(Serialize)]
struct Progress {
    record: RunRecord,
    revision: i64,
    nodes: Vec<Card>,
}

fn progress(store: &Store, query: OfRun) -> Result<Progress> {
    let run = store.run(query.run)?;
    let (nodes, revision) = run.map_nodes(query.since, Card::of)?;
    Ok(Progress {
        record: run.record().clone(),
        revision,
        nodes,
    })
}

/// What the graph shows of a node. Inputs and outputs can be large, and are fetched one at a time.
#[derive(Serialize)]
struct Card {
    id: NodeId,
    state: NodeState,
    attempts: usize,
    started_ms: Option<u64>,
    finished_ms: Option<u64>,
    usage: Option<Usage>,
    command: Option<String>,
    /// A command's, which may have been allowed to fail.
    exit_code: Option<i32>,
    items: Option<Vec<String>>,
}

impl Card {
    fn of(node: NodeRecord) -> Self {
        let brief = |text: &str| String::from_iter(text.chars().take(80));
        let item =
            |item: &store::Json| brief(&item.parse().unwrap_or_else(|_| item.as_str().to_owned()));
        let command = node.command.as_ref();
        Self {
            state: node.state,
            attempts: node.attempts.len(),
            started_ms: node.attempt().map(|attempt| attempt.started_ms),
            finished_ms: node.attempt().and_then(|attempt| attempt.finished_ms),
            usage: node.usage(),
            command: command.map(|it| brief(&format!("{} {}", it.program, it.args.join(" ")))),
            exit_code: command.and(node.exit_code()),
            items: node.items.map(|items| items.iter().map(item).collect()),
            id: node.id,
        }
    }
}

fn output(store: &Store, query: OfRun) -> Result<Option<store::Json>> {
    store.run(query.run)?.output_json()
}

fn diff(store: &Store, query: OfRun) -> Result<Diff> {
    store.run(query.run)?.diff()
}

#[derive(Serialize)]
struct Node {
    record: NodeRecord,
    /// The number of the attempt that its state comes from.
    attempt: Option<u32>,
}

fn node(store: &Store, query: OfNode) -> Result<Node> {
    let record = store.run(query.run)?.node(query.node)?;
    let attempt = record.attempt().map(|attempt| attempt.number);
    Ok(Node { record, attempt })
}

#[derive(Serialize)]
struct Transcript {
    entries: Vec<TraceEntry>,
    more: bool,
}

fn transcript(store: &Store, query: OfAttempt) -> Result<Transcript> {
    const PAGE: usize = 500;
    let files = store.run(query.run)?.files(&query.node, query.attempt);
    let mut trace = files.trace()?.skip(query.since);
    let entries = trace.by_ref().take(PAGE).collect::<Result<_>>()?;
    let more = trace.next().is_some();
    Ok(Transcript { entries, more })
}

/// The end of a log.
#[derive(Serialize)]
struct Log {
    path: String,
    text: String,
    /// How many bytes come before `text`.
    skipped: u64,
}

fn logs(store: &Store, query: OfAttempt) -> Result<[Option<Log>; 2]> {
    let files = store.run(query.run)?.files(&query.node, query.attempt);
    Ok([tail(files.stdout())?, tail(files.stderr())?])
}

fn tail(path: PathBuf) -> Result<Option<Log>> {
    const LONGEST: u64 = 128 << 10;
    let read = || -> io::Result<Log> {
        let mut file = File::open(&path)?;
        let skipped = file.metadata()?.len().saturating_sub(LONGEST);
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(skipped))?;
        file.take(LONGEST).read_to_end(&mut bytes)?;
        Ok(Log {
            path: path.display().to_string(),
            text: String::from_utf8_lossy(&bytes).into(),
            skipped,
        })
    };
    match read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        log => log.map(Some).at(&path),
    }
}

fn changes(store: &Store, query: OfAttempt) -> Result<Diff> {
    let run = store.run(query.run)?;
    let mut attempts = run.node(&query.node)?.attempts.into_iter();
    let attempt = attempts.find(|attempt| attempt.number == query.attempt);
    let change = attempt.and_then(|attempt| attempt.workspace);
    run.diff_of(change.ok_or_else(|| StoreError::NoChanges(query.node.to_string()))?)
}
