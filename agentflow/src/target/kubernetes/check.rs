//! What preflight finds wrong with a Kubernetes target. The API server judges the rest, in a dry
//! run before the first node starts.

use super::settings::{Kubernetes, Resources};
use crate::{
    Problem,
    profile::SecretRef,
    target::container::{self, is_name},
};

impl Kubernetes {
    pub(in crate::target) fn check(&self, secrets: &[&SecretRef]) -> Vec<Problem> {
        let supplied = self.secrets.iter().map(|secret| &secret.path);
        let paths = supplied.clone().map(|path| ("secret", path));

        let mut problems = Vec::from_iter(container::check_login(self.inherit_credentials));
        problems.extend(container::check_image(&self.image));
        problems.extend(self.check_names());
        problems.extend(self.check_numbers());
        problems.extend(container::check_paths(paths));
        problems.extend(container::check_secrets(
            secrets,
            supplied,
            "SECRET_NAME, KEY",
        ));
        problems
    }

    fn check_names(&self) -> Vec<Problem> {
        let mut names = vec![
            ("namespace", self.namespace.as_ref()),
            ("service_account", self.service_account.as_ref()),
            ("runtime_class", self.runtime_class.as_ref()),
        ];
        let pull_secrets = self.image_pull_secrets.iter();
        names.extend(pull_secrets.map(|name| ("image_pull_secret", Some(name))));
        names.extend(self.secrets.iter().map(|it| ("secret", Some(&it.name))));

        let mut problems = Vec::new();
        for (key, name) in names {
            let is_valid =
                |name: &&String| is_name(name, "-.") && !name.contains(char::is_uppercase);
            if let Some(name) = name.filter(|name| !is_valid(name)) {
                let reason = format_args!(
                    "{name:?} is not the name of a Kubernetes object; use lower-case letters, \
                     digits, `-` and `.`"
                );
                problems.push(Problem::new(key, reason));
            }
        }
        for key in self.secrets.iter().map(|secret| &secret.key) {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            if key.is_empty() || !key.chars().all(is_allowed) {
                let reason = format_args!(
                    "{key:?} is not the key of a Secret's entry; use letters, digits, `-`, `_` \
                     and `.`"
                );
                problems.push(Problem::new("secret", reason));
            }
        }
        problems
    }

    fn check_numbers(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |key: &str, reason: &str| problems.push(Problem::new(key, reason));
        let amounts = |of: Resources| [("cpus", of.millicpus), ("memory_mib", of.memory_mib)];
        for ((key, limit), (_, request)) in
            amounts(self.limits).into_iter().zip(amounts(self.requests))
        {
            let request_key = format!("request_{key}");
            for (key, amount) in [(key, limit), (&request_key, request)] {
                if amount == Some(0) {
                    refuse(key, "it must be more than zero");
                }
            }
            if limit.is_some() && request > limit {
                refuse(&request_key, &format!("it can't be more than `{key}`"));
            }
        }
        if self.user == Some(0) {
            refuse("user", "a Pod never runs as root; choose another id");
        }
        if self.start_timeout_seconds == Some(0) {
            refuse("start_timeout_seconds", "it must be more than zero");
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{TaintEffect, Target, Toleration};

    #[test]
    fn bad_settings_are_named() {
        let pod = || Kubernetes::image("debian");
        for (target, expected) in [
            (Kubernetes::image("a b"), "is not an image name"),
            (pod().namespace("../x"), "namespace: \"../x\" is not"),
            (pod().service_account("Agent"), "use lower-case letters"),
            (pod().secret("s", "a/b", "/k"), "is not the key of"),
            (
                pod().secret("s", "k", "/workspace/k"),
                "overlaps /workspace",
            ),
            (pod().cpus(f64::NAN), "cpus: it must be more than zero"),
            (pod().request_memory_mib(0), "request_memory_mib: it must"),
            (pod().cpus(1.0).request_cpus(2.0), "be more than `cpus`"),
            (pod().user(0), "never runs as root"),
            (pod().start_timeout_seconds(0), "start_timeout_seconds: it"),
        ] {
            let problems = target.check(&[]);
            assert_eq!(problems.len(), 1, "{problems:?}");
            assert!(problems[0].to_string().contains(expected), "{problems:?}");
        }
    }

    #[test]
    fn a_secret_must_be_supplied() {
        let target = Kubernetes::image("debian").secret("provider", ".key", "/run/a");
        assert_eq!(target.check(&[&SecretRef::new("/run/a")]), []);
        let problems = target.check(&[&SecretRef::new("/run/b")]);
        assert!(problems[0].reason.contains(r#"KEY, "/run/b")"#));
    }

    #[test]
    fn json_round_trips_and_cannot_inherit_credentials() {
        let toleration = Toleration::exists("gpu").effect(TaintEffect::NoSchedule);
        let target = Target::from(Kubernetes::image("debian").cpus(0.5).toleration(toleration));
        let json = serde_json::to_string(&target).unwrap();
        assert_eq!(serde_json::from_str::<Target>(&json).unwrap(), target);

        let json = r#"{"kind": "kubernetes", "image": "debian", "inherit_credentials": true}"#;
        let problems = serde_json::from_str::<Target>(json).unwrap().check(&[]);
        assert_eq!(problems[0].location, ["inherit_credentials"]);
    }
}
