//! Runs one actor on a real agent, and reads back what happened.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use agentflow::{
    backend::AdapterRegistry,
    graph::Data,
    prelude::*,
    profile::{AnyBackend, BACKEND_CAPABILITIES, Capability, ProfileBuilder, Satisfies},
    store::AttemptFiles,
    target::Target,
    testing::{Script, ScriptedModel, Step},
    trace::{Event, FailureClass, Role, Usage},
};
use tempfile::TempDir;

pub const AGENTS: [&str; 4] = ["codex", "claude", "pi", "terminus"];

/// Makes one test for each agent from an async function that takes the agent's name.
macro_rules! on_each {
    ($test:ident: $($agent:ident),*) => {
        mod $test {
            $(
                #[tokio::test]
                async fn $agent() {
                    super::$test(stringify!($agent)).await;
                }
            )*
        }
    };
}
pub(super) use on_each;

pub fn has(agent: &str, capability: Capability) -> bool {
    BACKEND_CAPABILITIES
        .get(agent)
        .unwrap()
        .contains(&capability)
}

/// The agents whose cell of the table is filled.
pub fn able(capability: Capability) -> impl Iterator<Item = &'static str> {
    AGENTS
        .into_iter()
        .filter(move |agent| has(agent, capability))
}

/// The directory of the testbed's copies of the agents.
pub fn installed_agents() -> PathBuf {
    let directory = env::var_os("AGENTFLOW_TEST_AGENTS");
    directory.expect("run this under scripts/testbed").into()
}

/// Sends its text and takes the agent's final text.
#[actor(id = "test.ask", version = "1", instructions = "{prompt}")]
pub struct Ask {
    prompt: String,
}

impl Ask {
    pub fn new(prompt: &str) -> Self {
        let prompt = prompt.into();
        Self { prompt }
    }
}

/// A scripted model, a target that reaches it, and a directory for the workspace and the store.
pub struct Trial {
    pub model: ScriptedModel,
    pub image: &'static str,
    pub mounts: Vec<Mount>,
    pub adapters: AdapterRegistry,
    /// The target, if it is no container.
    pub local: Option<Local>,
    secrets: Vec<(PathBuf, String)>,
    directory: TempDir,
}

impl Trial {
    pub async fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::scripted(Script::new().otherwise(steps)).await
    }

    pub async fn scripted(script: Script) -> Self {
        Self::with(ScriptedModel::start(script).await.unwrap(), None)
    }

    pub async fn local(steps: impl IntoIterator<Item = Step>) -> Self {
        let model = ScriptedModel::start_local(Script::new().otherwise(steps));
        Self::with(model.await.unwrap(), Some(Local::new()))
    }

    fn with(model: ScriptedModel, local: Option<Local>) -> Self {
        let directory = TempDir::new().unwrap();
        fs::create_dir(directory.path().join("workspace")).unwrap();
        Self {
            model,
            image: "agentflow-agents-mcp",
            mounts: Vec::new(),
            adapters: AdapterRegistry::default(),
            local,
            secrets: Vec::new(),
            directory,
        }
    }

    pub fn profile(&self, agent: &str) -> ProfileBuilder {
        self.model.profile(agent).timeout_seconds(600)
    }

    /// Writes a file. Those under `workspace/` are the graph's starting directory.
    pub fn file(&self, path: &str, text: &str) -> PathBuf {
        let path = self.directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// A secret file, saved with a CRLF, that the container gets.
    pub fn secret(&mut self, value: &str) -> SecretRef {
        let path = format!("run/secrets/{}", self.secrets.len());
        let file = self.file(&path, &format!("{value}\r\n"));
        self.secrets.push((file, format!("/{path}")));
        SecretRef::new(format!("/{path}"))
    }

    pub fn docker(&self) -> Docker {
        let mounts = self.mounts.iter().cloned();
        let docker = mounts.fold(self.model.docker(self.image), Docker::mount);
        let add = |docker: Docker, (file, path): &(PathBuf, String)| docker.secret(file, path);
        self.secrets.iter().fold(docker, add)
    }

    pub fn orchestrator(&self) -> ResilientOrchestrator {
        let orchestrator = ResilientOrchestrator::open(self.directory.path().join("store"));
        let orchestrator = orchestrator.unwrap().handle_signals(false);
        orchestrator.adapters(self.adapters.clone())
    }

    pub async fn ask(&self, profile: ProfileBuilder, prompt: &str) -> Outcome<String> {
        self.run(profile, Ask::new(prompt)).await
    }

    pub async fn run<A: ActorNode>(&self, profile: ProfileBuilder, actor: A) -> Outcome<A::Output>
    where
        AnyBackend: Satisfies<A::Requires>,
    {
        self.run_with(profile, actor, |node| node.retries(0)).await
    }

    pub async fn run_with<A: ActorNode>(
        &self,
        profile: ProfileBuilder,
        actor: A,
        options: impl FnOnce(NodeBuilder<A::Output>) -> NodeBuilder<A::Output>,
    ) -> Outcome<A::Output>
    where
        AnyBackend: Satisfies<A::Requires>,
    {
        let graph = self.graph(options(self.node(profile, actor)));
        Outcome::of(
            self.orchestrator().run(&graph).await.unwrap(),
            self.directory.path(),
        )
    }

    /// What preflight says against the actor.
    pub fn refusal<A: ActorNode>(&self, profile: ProfileBuilder, actor: A) -> String
    where
        AnyBackend: Satisfies<A::Requires>,
    {
        let graph = self.graph(self.node(profile, actor));
        self.orchestrator()
            .preflight(&graph)
            .err()
            .unwrap()
            .to_string()
    }

    fn node<A: ActorNode>(&self, profile: ProfileBuilder, actor: A) -> NodeBuilder<A::Output>
    where
        AnyBackend: Satisfies<A::Requires>,
    {
        let target: Target = match &self.local {
            Some(local) => local.into(),
            None => self.docker().into(),
        };
        actor.bind("node", &profile.build().unwrap(), target)
    }

    fn graph<T: Data>(&self, node: NodeBuilder<T>) -> Graph<T> {
        let mut graph = Graph::builder("trial").workspace(self.directory.path().join("workspace"));
        let node = node.add_to(&mut graph).unwrap();
        graph.finish(node).unwrap()
    }

    /// What each tool step returned to the model, which sees it unmasked.
    pub fn tool_results(&self) -> Vec<String> {
        // Terminus asks again while a command runs, so only the last word on each step counts.
        let requests = self.model.requests();
        let mut results = Vec::from_iter(requests.iter().filter_map(|one| one.last_tool_result()));
        results.dedup_by(|later, earlier| {
            let continues = later.starts_with(&**earlier);
            if continues {
                earlier.clone_from(later);
            }
            continues
        });
        results
    }

    /// Every request's tokens are counted, and only once.
    #[track_caller]
    pub fn assert_usage_is_whole<T>(&self, outcome: &Outcome<T>) {
        let (usage, requests) = (outcome.usage.unwrap(), self.model.requests().len() as u64);
        let counted = [
            usage.input_tokens,
            usage.cached_input_tokens,
            usage.output_tokens,
        ];
        assert_eq!(counted, [100, 20, 10].map(|tokens| tokens * requests));
    }
}

/// How the one node of a run ended.
pub struct Outcome<T> {
    pub run: Run<T>,
    pub events: Vec<Event>,
    pub usage: Option<Usage>,
    pub attempts: usize,
    result: Result<T, NodeFailure>,
    files: AttemptFiles,
    directory: PathBuf,
}

impl<T: Data> Outcome<T> {
    fn of(run: Run<T>, directory: &Path) -> Self {
        let node = run.node("node").unwrap();
        let files = run.files(&node.id, node.attempt().unwrap().number);
        let events = Vec::from_iter(files.trace().unwrap().map(|entry| entry.unwrap().event));
        // A test's output is shown only if it fails.
        println!("{:?}", node.actor.as_ref().map(|actor| &actor.backend));
        for event in &events {
            println!("  {:.700}", format!("{event:?}"));
        }
        println!("{}", fs::read_to_string(files.stderr()).unwrap_or_default());
        Self {
            result: run.output().map_err(|ended| ended.failure),
            usage: node.usage(),
            attempts: node.attempts.len(),
            directory: directory.into(),
            run,
            events,
            files,
        }
    }

    #[track_caller]
    pub fn output(&self) -> &T {
        self.result.as_ref().unwrap()
    }

    #[track_caller]
    pub fn assert_failure(&self, class: FailureClass, words: &str) -> &NodeFailure {
        let Err(failure) = &self.result else {
            panic!("the node succeeded");
        };
        assert!(
            failure.class == class && failure.message.contains(words),
            "{failure}"
        );
        failure
    }

    pub fn messages(&self, from: Role) -> Vec<&str> {
        let events = self.events.iter();
        Vec::from_iter(events.filter_map(|event| match event {
            Event::Message { role, text } if *role == from => Some(text.as_str()),
            _ => None,
        }))
    }

    fn tool_results(&self) -> impl Iterator<Item = (&str, bool)> {
        self.events.iter().filter_map(|event| match event {
            Event::ToolResult {
                output, is_error, ..
            } => Some((output.as_str(), *is_error)),
            _ => None,
        })
    }

    /// All that tools returned, according to the trace.
    pub fn tool_output(&self) -> String {
        self.tool_results().map(|(output, _)| output).collect()
    }

    pub fn tool_errors(&self) -> Vec<bool> {
        self.tool_results().map(|(_, is_error)| is_error).collect()
    }

    /// A file that was kept from the runtime directory.
    pub fn kept(&self, path: &str) -> String {
        fs::read_to_string(self.files.runtime().join(path)).unwrap()
    }

    /// The files of the store that hold this text.
    pub fn stored(&self, text: &str) -> Vec<String> {
        let files = files(&self.directory.join("store")).into_iter();
        files
            .filter(|(_, content)| content.contains(text))
            .map(|(path, _)| path)
            .collect()
    }

    /// Checks every file that the node left in its workspace.
    #[track_caller]
    pub fn assert_workspace(&self, expected: &[(&str, &str)]) {
        self.output();
        let directory = TempDir::new().unwrap();
        let export = directory.path().join("export");
        self.run.export(None, &export).unwrap();
        let found = files(&export);
        let found = Vec::from_iter(found.iter().map(|(path, text)| (&**path, &**text)));
        assert_eq!(found, expected);
    }
}

/// The relative path and the text of every file under `root`, in order.
fn files(root: &Path) -> Vec<(String, String)> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            found.push((path.strip_prefix(root).unwrap().display().to_string(), text));
        }
    }
    found.sort();
    found
}
