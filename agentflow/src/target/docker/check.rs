//! What preflight finds wrong with a Docker target.

use std::path::Path;

use super::settings::{Docker, Network, Source};
use crate::{Problem, profile::SecretRef};

/// Paths that the runner or the engine provides.
const RESERVED: [&str; 5] = ["/workspace", "/agentflow", "/bin/sh", "/proc", "/sys"];

/// The engine's own lower limits.
const LEAST_MILLICPUS: u32 = 10;
const LEAST_MEMORY_MIB: u32 = 6;
/// Room for the init, the launcher and a process with a few threads.
const LEAST_PIDS: u32 = 16;

impl Docker {
    pub(in crate::target) fn check(&self, secrets: &[&SecretRef]) -> Vec<Problem> {
        let mut problems = self.check_values();
        problems.extend(self.check_paths());
        problems.extend(self.check_hosts());
        for path in secrets.iter().map(|secret| secret.path()) {
            if !self.secrets.iter().any(|secret| secret.path == path) {
                let reason = format!(
                    "the profile reads a secret from {path:?}, which this target does not \
                     supply; add `.secret(HOST_FILE, {path:?})` to it"
                );
                problems.push(Problem::new("secret", reason));
            }
        }
        problems
    }

    fn check_values(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |key, reason: String| problems.push(Problem::new(key, reason));
        if self.inherit_credentials {
            let reason = "a container never gets the host's login; put the key in a file and \
                          mount it with `secret`, or use the Local target";
            refuse("inherit_credentials", reason.into());
        }
        if !is_name(&self.image, "_.-/:@") {
            let image = &self.image;
            let reason = format!("{image:?} is not an image name, such as \"debian:13\"");
            refuse("image", reason);
        }
        if let Network::Named(name) = &self.network {
            if !is_name(name, "_.-") {
                refuse("network", format!("{name:?} is not a network name"));
            } else if ["none", "bridge", "host", "default"].contains(&name.as_str()) {
                let reason = format!(
                    "{name:?} is built in; use `Network::None`, `Network::Bridge` or \
                     `Network::Host`"
                );
                refuse("network", reason);
            }
        }
        for (key, limit, least, unit) in [
            ("cpus", self.millicpus, LEAST_MILLICPUS, 1000.0),
            ("memory_mib", self.memory_mib, LEAST_MEMORY_MIB, 1.0),
            ("pids", self.pids, LEAST_PIDS, 1.0),
        ] {
            if limit.is_some_and(|limit| limit < least) {
                let least = f64::from(least) / unit;
                refuse(key, format!("it must be at least {least}"));
            }
        }
        for mount in &self.mounts {
            if mount.source == Source::TmpfsMib(0) {
                let path = &mount.path;
                refuse("mount", format!("the tmpfs at {path:?} needs a size"));
            }
        }
        problems
    }

    /// Checks where things appear in the container.
    fn check_paths(&self) -> Vec<Problem> {
        let mounts = self.mounts.iter().map(|mount| ("mount", &mount.path));
        let secrets = self.secrets.iter().map(|secret| ("secret", &secret.path));
        let mut taken: Vec<&str> = Vec::new();
        let mut problems = Vec::new();
        for (key, path) in mounts.chain(secrets) {
            let overlaps = |other: &&str| {
                Path::new(path).starts_with(other) || Path::new(other).starts_with(path)
            };
            let is_plain = path.starts_with('/')
                && !path.contains(char::is_control)
                && !path.split('/').any(|part| part == "..");
            let reason = if !is_plain {
                "must be an absolute path in the container, without `..`".into()
            } else if let Some(reserved) = RESERVED.into_iter().find(overlaps) {
                format!("overlaps {reserved}, which is reserved; choose another path")
            } else if let Some(other) = taken.iter().copied().find(overlaps) {
                format!("overlaps {other:?}, which is mounted too; choose another path")
            } else {
                taken.push(path);
                continue;
            };
            problems.push(Problem::new(key, format_args!("{path:?} {reason}")));
        }
        problems
    }

    /// Checks where things come from on the host.
    fn check_hosts(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |reason: String| problems.push(Problem::new("mount", reason));
        for host in self.mounts.iter().filter_map(|mount| mount.host()) {
            let mounted = match host.canonicalize() {
                Ok(mounted) => mounted,
                Err(error) => {
                    refuse(format!("{host:?} can't be mounted: {error}"));
                    continue;
                }
            };
            for secret in self.secrets.iter().map(|secret| &secret.host) {
                if is_inside(secret, &mounted) {
                    refuse(format!(
                        "{host:?} holds the secret {secret:?}, so every node could read it; \
                         keep the secret elsewhere"
                    ));
                }
            }
        }
        problems
    }
}

fn is_name(name: &str, punctuation: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.contains("..")
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Whether `file`, which may not exist yet, lies in the canonical `directory`.
fn is_inside(file: &Path, directory: &Path) -> bool {
    std::path::absolute(file)
        .ok()
        .and_then(|file| file.ancestors().find_map(|path| path.canonicalize().ok()))
        .is_some_and(|path| path.starts_with(directory))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Mount, Target};

    fn problems(docker: &Docker) -> String {
        let problems = docker.check(&[]);
        let problems: Vec<_> = problems.iter().map(Problem::to_string).collect();
        problems.join("\n")
    }

    #[test]
    fn a_secret_must_be_supplied_but_need_not_exist_yet() {
        let docker = Docker::image("localhost:5000/a/b:1").secret("later.key", "/run/a");
        assert_eq!(docker.check(&[&SecretRef::new("/run/a")]), []);
        let problems = docker.check(&[&SecretRef::new("/run/b")]);
        assert!(problems[0].reason.contains(r#"(HOST_FILE, "/run/b")"#));
    }

    #[test]
    fn bad_settings_are_named() {
        let docker = || Docker::image("debian");
        let tmpfs = |path| docker().mount(Mount::tmpfs(path, 1));
        let named = |name: &str| docker().network(Network::Named(name.into()));
        for (docker, expected) in [
            (Docker::image(""), "is not an image name"),
            (Docker::image("debian\n"), "is not an image name"),
            (Docker::image("a/../b?c"), "is not an image name"),
            (named("container:other"), "is not a network name"),
            (named("host"), "is built in"),
            (docker().cpus(f64::NAN), "cpus: it must be at least 0.01"),
            (docker().cpus(-1.0), "cpus: it must be at least 0.01"),
            (docker().memory_mib(0), "memory_mib: it must be at least 6"),
            (docker().pids(0), "pids: it must be at least 16"),
            (docker().mount(Mount::tmpfs("/a", 0)), "needs a size"),
            (tmpfs("data"), "must be an absolute path"),
            (tmpfs("/a/../workspace"), "must be an absolute path"),
            (tmpfs("/"), "overlaps /workspace"),
            (tmpfs("//workspace/./src"), "overlaps /workspace"),
            (tmpfs("/bin"), "overlaps /bin/sh"),
            (docker().secret("k", "/agentflow/k"), "overlaps /agentflow"),
            (tmpfs("/a").secret("k", "/a/"), "is mounted too"),
            (
                docker().mount(Mount::read_only("/no/such/directory", "/a")),
                "can't be mounted",
            ),
            (
                docker()
                    .mount(Mount::read_only(".", "/a"))
                    .secret("later.key", "/k"),
                "every node could read it",
            ),
        ] {
            let found = problems(&docker);
            assert!(found.contains(expected), "{docker:?}: {found}");
        }
        assert_eq!(problems(&tmpfs("/workspace2")), "");
    }

    #[test]
    fn json_round_trips_and_cannot_inherit_credentials() {
        let docker = Docker::image("debian").mount(Mount::tmpfs("/a", 1));
        let target = Target::from(docker.cpus(0.5).secret("k", "/k"));
        let json = serde_json::to_string(&target).unwrap();
        assert_eq!(serde_json::from_str::<Target>(&json).unwrap(), target);

        let json = r#"{"kind": "docker", "image": "debian", "inherit_credentials": true}"#;
        let problems = serde_json::from_str::<Target>(json).unwrap().check(&[]);
        assert_eq!(problems[0].location, ["inherit_credentials"]);
    }
}
