//! Builds an invocation piece by piece.

use std::borrow::Cow;

use serde::Serialize;

use super::Request;
use crate::{
    EnvName, RelativePath,
    profile::{FileContent, Provider, SecretRef, WireApi},
    target::{Invocation, SecretUse},
    trace::{FailureClass, NodeFailure},
};

pub type Result<T = (), E = NodeFailure> = std::result::Result<T, E>;

/// An invocation under construction. Paths are relative to the runtime directory.
pub struct Launch<'a> {
    request: Request<'a>,
    invocation: Invocation,
}

impl<'a> Launch<'a> {
    pub fn new(program: &str, request: &Request<'a>) -> Self {
        Self {
            request: *request,
            invocation: Invocation::new(program),
        }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<String>>) {
        let args = args.into_iter().map(Into::into);
        self.invocation.args.extend(args);
    }

    /// Adds `flag value`, if there is a value.
    pub fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.args([flag.into(), value.to_string()]);
        }
    }

    pub fn env(&mut self, name: &str, value: impl ToString) -> Result {
        let name = EnvName::new(name)?;
        self.invocation.env.insert(name, value.to_string());
        Ok(())
    }

    /// Exports secrets, each under the name beside it.
    pub fn export<'s>(
        &mut self,
        secrets: impl IntoIterator<Item = (impl AsRef<str>, &'s SecretRef)>,
    ) -> Result {
        for (name, file) in secrets {
            self.secret(file, Some(EnvName::new(name)?));
        }
        Ok(())
    }

    /// Has a secret masked, and exported if it has a name.
    pub fn secret(&mut self, file: &SecretRef, env: Option<EnvName>) {
        let file = file.clone();
        self.invocation.secrets.push(SecretUse { file, env });
    }

    /// The absolute form of a path.
    pub fn path(&self, path: &str) -> String {
        self.request.layout.runtime_path(path)
    }

    /// Adds a file and returns its absolute path.
    pub fn file(&mut self, path: &str, content: impl Into<FileContent>) -> Result<String> {
        let files = &mut self.invocation.files;
        files.insert(RelativePath::new(path)?, content.into());
        Ok(self.path(path))
    }

    /// Adds a JSON file and returns its absolute path.
    pub fn json(&mut self, path: &str, value: &impl Serialize) -> Result<String> {
        let text = serde_json::to_string_pretty(value).map_err(unwritable)?;
        self.file(path, text + "\n")
    }

    /// Copies the profile's skills into `directory` and returns the absolute path of each.
    pub fn skills(&mut self, directory: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for skill in &self.request.profile.skills {
            let root = format!("{directory}/{}", skill.name);
            for (path, content) in &skill.files {
                let mut content = content.clone();
                // An agent passes over a skill whose front matter has these, without a word.
                if let ("SKILL.md", Ok(text)) = (path.as_str(), str::from_utf8(&content.bytes)) {
                    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                    content.bytes = text.into();
                }
                self.file(&format!("{root}/{path}"), content)?;
            }
            paths.push(self.path(&root));
        }
        Ok(paths)
    }

    /// Keeps these files and directories after a success.
    pub fn keep<const N: usize>(&mut self, paths: [&str; N]) -> Result {
        for path in paths {
            self.invocation.keep.push(RelativePath::new(path)?);
        }
        Ok(())
    }

    /// Starts the command so far through a shell script, which gets it after `args`.
    pub fn through(&mut self, name: &str, script: &str, args: &[String]) -> Result {
        let script = self.file(name, script)?;
        let program = std::mem::replace(&mut self.invocation.program, "sh".into());
        let before = [&[script], args, &[program]].concat();
        self.invocation.args.splice(..0, before);
        Ok(())
    }

    /// Links the user's login, a file at `path` in either home, if the agent is to use it.
    pub fn lend_login(&mut self, path: &str, has_key: bool) -> Result {
        let Some(home) = login_home(&self.request, has_key) else {
            return Ok(());
        };
        let link = format!("{}/{path}", self.request.layout.home());
        let script = include_str!("login.sh");
        let login = format!("{home}/{path}");
        self.secret(&SecretRef::new(&login), None);
        self.through("login.sh", script, &[login, link])
    }

    pub fn finish(mut self, stdin: impl Into<String>) -> Invocation {
        self.invocation.stdin = stdin.into();
        self.invocation
    }
}

/// The home whose login the agent uses. A profile's own key wins, and a custom provider never
/// gets the user's.
pub fn login_home<'a>(request: &Request<'a>, has_key: bool) -> Option<&'a str> {
    let applies = !has_key && request.profile.provider.is_none();
    request.layout.login_home.as_deref().filter(|_| applies)
}

/// The text to send, which no agent accepts if it is blank.
pub fn prompt<'a>(request: &Request<'a>) -> Result<Cow<'a, str>> {
    let text = request.text();
    if text.trim().is_empty() {
        let reason = "the instructions are empty; give the actor something to ask";
        return Err(NodeFailure::new(FailureClass::Exception, reason));
    }
    Ok(text)
}

/// Refuses a prompt whose size is past an agent's limit.
pub fn within(size: usize, limit: usize, what: &str) -> Result {
    if size <= limit {
        return Ok(());
    }
    Err(NodeFailure::new(
        FailureClass::Limit,
        format_args!(
            "the prompt's size is {size}, past the limit of {limit} {what}; \
             move the bulk of it into a resource of the instruction bundle"
        ),
    ))
}

/// The provider's URL as its clients want it. Anthropic's add `/v1` themselves.
pub fn base_url(provider: &Provider) -> &str {
    let url = provider.base_url.trim_end_matches('/');
    match provider.wire_api {
        WireApi::AnthropicMessages => url.strip_suffix("/v1").unwrap_or(url),
        _ => url,
    }
}

/// The word for a setting's value, as a profile's file spells it.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

/// A serializer refused a setting.
pub fn unwritable(error: impl std::fmt::Display) -> NodeFailure {
    let message = format_args!("writing the agent's settings: {error}");
    NodeFailure::new(FailureClass::Exception, message)
}
