//! Checks a target against its engine, and finds or pulls its image.

use std::collections::BTreeMap;

use bollard::query_parameters::{CreateImageOptions, InspectImageOptions};
use futures_util::TryStreamExt;

use super::{
    Docker, Engine, Network,
    engine::{failure, refusal, status},
};
use crate::trace::NodeFailure;

type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

impl Engine {
    /// Refuses the settings that this engine would drop with a mere warning, or fail on later.
    pub(super) async fn check(&self, target: &Docker) -> Result<(), NodeFailure> {
        for (limit, is_set, is_enforced) in [
            ("cpus", target.millicpus.is_some(), self.info.cpu_cfs_quota),
            (
                "memory_mib",
                target.memory_mib.is_some(),
                self.info.memory_limit,
            ),
            ("pids", target.pids.is_some(), self.info.pids_limit),
        ] {
            if is_set && is_enforced == Some(false) {
                return Err(refusal(format_args!(
                    "this engine can't enforce `{limit}`; see the warnings of `docker info`, or \
                     remove the limit"
                )));
            }
        }
        if let (Some(millicpus), Some(cpus)) = (target.millicpus, self.info.ncpu)
            && i64::from(millicpus) > cpus * 1000
        {
            return Err(refusal(format_args!(
                "`cpus` is more than the {cpus} that this engine has"
            )));
        }
        if let Network::Named(name) = &target.network {
            let network = self.client.inspect_network(name, None).await;
            network.map_err(|error| match status(&error) {
                Some(404) => refusal(format_args!(
                    "the engine has no network {name:?}; make it with `docker network create {name}`"
                )),
                _ => failure(format_args!("looking for the network {name:?}"), &error),
            })?;
        }
        Ok(())
    }

    /// The id of the image `name`, which is pulled if the engine lacks it.
    pub(crate) async fn image(
        &self,
        name: &str,
        progress: Progress<'_>,
    ) -> Result<String, NodeFailure> {
        let mut image = self
            .client
            .inspect_image(name, None::<InspectImageOptions>)
            .await;
        if image.as_ref().err().and_then(status) == Some(404) {
            self.pull(name, progress).await.map_err(|error| {
                let doing = format_args!("the engine has no image {name:?}, and pulling it failed");
                let mut failure = failure(doing, &error).transient(false);
                failure.message += "; check the name, build the image, or fetch it with \
                                    `docker pull`, which uses your registry logins";
                failure
            })?;
            image = self
                .client
                .inspect_image(name, None::<InspectImageOptions>)
                .await;
        }
        let doing = format_args!("looking for the image {name:?}");
        let id = image.map_err(|error| failure(doing, &error))?.id;
        id.ok_or_else(|| refusal(format_args!("the engine gave no id for the image {name:?}")))
    }

    /// Reports each change of a layer's state, and each tenth of its bytes.
    async fn pull(&self, name: &str, progress: Progress<'_>) -> Result<(), bollard::errors::Error> {
        let options = CreateImageOptions {
            from_image: Some(with_tag(name)),
            ..Default::default()
        };
        progress(&format!("pulling {name}"));
        let mut steps = self.client.create_image(Some(options), None, None);
        let mut reported = BTreeMap::new();
        while let Some(step) = steps.try_next().await? {
            let bytes = step.progress_detail.unwrap_or_default();
            let tenths = (bytes.current.zip(bytes.total))
                .and_then(|(current, total)| current.saturating_mul(10).checked_div(total));
            let percent = tenths.map(|tenths| format!("{}%", tenths * 10));
            let words = [step.id.clone(), step.status, percent];
            let line = Vec::from_iter(words.into_iter().flatten()).join(" ");
            if reported.insert(step.id, line.clone()).as_ref() != Some(&line) {
                progress(&format!("{name}: {}", line.replace(char::is_control, " ")));
            }
        }
        Ok(())
    }
}

/// Asked for a name with no tag, the engine pulls every tag that there is.
fn with_tag(name: &str) -> String {
    match name.rsplit('/').next() {
        Some(last) if last.contains(':') => name.into(),
        _ => format!("{name}:latest"),
    }
}

#[cfg(test)]
mod tests {
    use super::with_tag;

    #[test]
    fn only_one_tag_is_pulled() {
        assert_eq!(with_tag("localhost:5000/a"), "localhost:5000/a:latest");
        assert_eq!(with_tag("a:1"), "a:1");
        assert_eq!(with_tag("a@sha256:00"), "a@sha256:00");
    }
}
