//! Loads a profile from TOML, through the same builder that code uses.

use std::{
    fs::File,
    io::Read,
    path::{self, Component, Path, PathBuf},
};

use serde::Deserialize;

use super::{
    AgentProfile, Http, McpBuilder, McpServer, Prices, ProfileBuilder, Provider, ProviderBuilder,
    SecretRef, Stdio, ToolAccess, WebSearch,
    table::{Notes, Table},
    tree::{self, refuse},
};
use crate::{Problem, Problems};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// What web pages and word processors put in the place of spaces and quotes.
const LOOKALIKES: [char; 7] = ['\u{a0}', '\u{200b}', '\u{3000}', '‘', '’', '“', '”'];

const SECRET: &str = r#"a file, as in { path = "/run/secrets/name" }, and never the secret itself"#;

impl AgentProfile {
    /// Loads a TOML profile whose skills and extensions are inside its own directory.
    ///
    /// [`ProfileFile`] lets the application approve other places.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Problems> {
        ProfileFile::open(path)?.load()
    }
}

/// A parsed profile file whose skills and extensions have not been read yet.
///
/// ```no_run
/// use agentflow::profile::ProfileFile;
///
/// let file = ProfileFile::open("profiles/review.toml")?;
/// println!("it will read {:?}", file.host_paths());
/// let profile = file.approve("shared/skills").load()?;
/// # Ok::<(), agentflow::Problems>(())
/// ```
#[derive(Debug, Clone)]
pub struct ProfileFile {
    path: PathBuf,
    settings: ProfileBuilder,
    skills: Vec<PathBuf>,
    extensions: Vec<PathBuf>,
    approved: Vec<PathBuf>,
}

impl ProfileFile {
    /// Parses the file, and reads no other.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Problems> {
        let path = path.as_ref();
        let document = parse(path)?;
        let absolute = path::absolute(path).map_err(|error| refuse(path, error))?;
        let directory = resolve(absolute.parent().unwrap_or(&absolute));
        let read = |root: &mut Table<'_>| {
            let settings = settings(root);
            let mut paths = |key| {
                root.texts(key)
                    .iter()
                    .map(|path| directory.join(path))
                    .collect()
            };
            Self {
                path: path.into(),
                settings,
                skills: paths("skills"),
                extensions: paths("extensions"),
                approved: vec![directory.clone()],
            }
        };
        Notes::read(document, read).map_err(|problems| problems.within(path.display()))
    }

    /// The skills and extensions that [`load`](Self::load) will read, as absolute paths with
    /// symbolic links resolved.
    pub fn host_paths(&self) -> Vec<PathBuf> {
        let paths = self.skills.iter().chain(&self.extensions);
        paths.map(|path| resolve(path)).collect()
    }

    /// Lets the profile read this file, or anything under this directory.
    #[must_use]
    pub fn approve(mut self, path: impl AsRef<Path>) -> Self {
        self.approved.push(resolve(path.as_ref()));
        self
    }

    /// Reads the skills and extensions and checks every setting. Nothing is read unless every
    /// host path is approved.
    pub fn load(self) -> Result<AgentProfile, Problems> {
        let mut problems = Vec::new();
        for (key, paths) in [("skills", &self.skills), ("extensions", &self.extensions)] {
            for (index, path) in paths.iter().map(|path| resolve(path)).enumerate() {
                if !self.approved.iter().any(|root| path.starts_with(root)) {
                    let reason = "it is outside the profile's directory; move it inside, or \
                                  approve it with `ProfileFile::approve` or `--approve`";
                    problems.push(refuse(&path, reason).within(format_args!("{key}[{index}]")));
                }
            }
        }
        let mut builder = self.settings;
        if problems.is_empty() {
            builder = self.skills.into_iter().fold(builder, ProfileBuilder::skill);
            builder = self
                .extensions
                .into_iter()
                .fold(builder, ProfileBuilder::extension);
        }
        let built = builder.build();
        problems.extend(built.as_ref().err().cloned().into_iter().flatten());
        Problems::check(problems)
            .and(built)
            .map_err(|problems| problems.within(self.path.display()))
    }
}

/// Where a path leads. One that leads nowhere is judged by its spelling.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                part => plain.push(part),
            }
        }
        plain
    })
}

fn parse(path: &Path) -> Result<toml::Table, Problem> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(path, format_args!("can't read it: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refuse(
            path,
            "it is larger than 1 MiB, so it is not a profile",
        ));
    }
    let text = tree::text(path, &bytes)?;
    // The library's own display would quote the line, and with it any secret that was put there.
    text.parse().map_err(|error: toml::de::Error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        let mut reason = format!("it is not valid TOML: {}", error.message());
        let (start, end) = (
            before.rsplit('\n').next(),
            text[before.len()..].lines().next(),
        );
        let mut chars = start.into_iter().chain(end).flat_map(str::chars);
        if let Some(pasted) = chars.find(|c| LOOKALIKES.contains(c)) {
            reason += &format!(
                "; retype the U+{:04X} on this line as a plain space or quote",
                u32::from(pasted)
            );
        }
        Problem::new(format_args!("line {line}, column {column}"), reason).within(path.display())
    })
}

/// Calls a builder's method for each value that the file gives: none, one or many.
trait Apply: Sized {
    fn apply<T>(self, values: impl IntoIterator<Item = T>, method: fn(Self, T) -> Self) -> Self {
        values.into_iter().fold(self, method)
    }

    fn apply_pairs<T>(self, pairs: Vec<(String, T)>, method: fn(Self, String, T) -> Self) -> Self {
        pairs
            .into_iter()
            .fold(self, |builder, (name, value)| method(builder, name, value))
    }
}

impl<B> Apply for B {}

fn settings(root: &mut Table<'_>) -> ProfileBuilder {
    root.require(&["name", "agent"]);
    let [name, agent] = ["name", "agent"].map(|key| root.text(key).unwrap_or_default());
    let builder = AgentProfile::builder_for(name, agent)
        .apply(root.text("model"), ProfileBuilder::model)
        .apply(root.choice("tools"), |builder, tools| match tools {
            ToolAccess::ReadOnly => builder.read_only(),
            ToolAccess::ReadWrite => builder,
        })
        .apply(
            root.count("timeout_seconds"),
            ProfileBuilder::timeout_seconds,
        )
        .extra_args(root.texts("extra_args"))
        .apply(
            root.table("provider", provider).flatten(),
            ProfileBuilder::provider,
        )
        .apply(
            root.table("prices", prices).flatten(),
            ProfileBuilder::prices,
        )
        .apply_pairs(
            root.map::<SecretRef>("secret_env", SECRET),
            ProfileBuilder::secret_env,
        )
        .apply(root.tables("mcps", mcp), |builder, server| match server {
            Some(Server::Stdio(server)) => builder.mcp(server),
            Some(Server::Http(server)) => builder.mcp(server),
            None => builder,
        });
    let with_settings = root.table("model_settings", |table| {
        model_settings(table, builder.clone())
    });
    with_settings.unwrap_or(builder)
}

fn model_settings(table: &mut Table<'_>, builder: ProfileBuilder) -> ProfileBuilder {
    builder
        .apply(
            table.choice("reasoning_effort"),
            ProfileBuilder::reasoning_effort,
        )
        .apply(table.choice("web_search"), |builder, search| match search {
            WebSearch::Disabled => builder.disable_web_search(),
            WebSearch::Live => builder.enable_web_search(),
        })
        .apply(
            table.count("context_window"),
            ProfileBuilder::context_window,
        )
        .apply(
            table.count("max_output_tokens"),
            ProfileBuilder::max_output_tokens,
        )
        .apply(table.number("temperature"), ProfileBuilder::temperature)
        .apply(table.count("max_turns"), ProfileBuilder::max_turns)
}

fn provider(table: &mut Table<'_>) -> Option<ProviderBuilder> {
    if table.is_empty() {
        return None;
    }
    table.require(&["name", "base_url", "wire_api"]);
    let (name, url, wire_api) = (
        table.text("name"),
        table.text("base_url"),
        table.choice("wire_api"),
    );
    let (key, headers) = (table.text("api_key_env"), table.text_map("headers"));
    let provider = Provider::builder(name?, url?, wire_api?)
        .apply(key, ProviderBuilder::api_key_env)
        .apply_pairs(headers, ProviderBuilder::header);
    Some(provider)
}

fn prices(table: &mut Table<'_>) -> Option<Prices> {
    if table.is_empty() {
        return None;
    }
    table.require(&["input", "output"]);
    let [input, cached_input, output] =
        ["input", "cached_input", "output"].map(|key| table.number(key));
    Some(Prices {
        input: input?,
        cached_input,
        output: output?,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Transport {
    Stdio,
    StreamableHttp,
}

enum Server {
    Stdio(McpBuilder<Stdio>),
    Http(McpBuilder<Http>),
}

fn mcp(table: &mut Table<'_>) -> Option<Server> {
    table.require(&["name", "transport"]);
    let name = table.text("name").unwrap_or_default();
    match table.choice("transport") {
        Some(Transport::Stdio) => {
            table.require(&["command"]);
            let server = McpServer::stdio(name, table.text("command").unwrap_or_default())
                .args(table.texts("args"))
                .apply_pairs(table.text_map("env"), McpBuilder::env);
            Some(Server::Stdio(of_any_transport(table, server)))
        }
        Some(Transport::StreamableHttp) => {
            table.require(&["url"]);
            let server = McpServer::streamable_http(name, table.text("url").unwrap_or_default())
                .apply_pairs(table.text_map("headers"), McpBuilder::header)
                .apply_pairs(
                    table.text_map("env_http_headers"),
                    McpBuilder::env_http_header,
                )
                .apply(
                    table.text("bearer_token_env_var"),
                    McpBuilder::bearer_token_env_var,
                );
            Some(Server::Http(of_any_transport(table, server)))
        }
        None => {
            table.abandon();
            None
        }
    }
}

fn of_any_transport<T>(table: &mut Table<'_>, server: McpBuilder<T>) -> McpBuilder<T> {
    server
        .apply_pairs(table.map("secret_env", SECRET), McpBuilder::secret_env)
        .apply(
            table.number("startup_timeout_sec"),
            McpBuilder::startup_timeout_sec,
        )
        .apply(
            table.number("tool_timeout_sec"),
            McpBuilder::tool_timeout_sec,
        )
}
