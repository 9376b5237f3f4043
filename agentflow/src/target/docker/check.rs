//! What preflight finds wrong with a Docker target.

use super::settings::{Docker, Network, Source};
use crate::{
    Problem,
    profile::SecretRef,
    target::container::{self, is_name},
};

/// The engine's own lower limits.
const LEAST_MILLICPUS: u32 = 10;
const LEAST_MEMORY_MIB: u32 = 6;
/// Room for the init, the launcher and a process with a few threads.
const LEAST_PIDS: u32 = 16;

impl Docker {
    pub(in crate::target) fn check(&self, secrets: &[&SecretRef]) -> Vec<Problem> {
        let mounts = self.mounts.iter().map(|mount| ("mount", &mount.path));
        let supplied = self.secrets.iter().map(|secret| &secret.path);
        let paths = mounts.chain(supplied.clone().map(|path| ("secret", path)));

        let mut problems = Vec::from_iter(container::check_login(self.inherit_credentials));
        problems.extend(container::check_image(&self.image));
        problems.extend(self.check_values());
        problems.extend(container::check_paths(paths));
        problems.extend(self.check_hosts());
        problems.extend(container::check_secrets(secrets, supplied, "HOST_FILE"));
        problems
    }

    fn check_values(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |key, reason: String| problems.push(Problem::new(key, reason));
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
                if crate::workspace::resolve(secret).is_some_and(|path| path.starts_with(&mounted))
                {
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
