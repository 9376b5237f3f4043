//! The engine's description of a container.

use std::path::{Path, PathBuf};

use bollard::models::{
    self, ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, MountType,
};
use rustix::process::{getegid, geteuid};

use super::{Docker, Engine, Network, engine::refusal, settings::Source};
use crate::{
    target::container::NODE_LABEL,
    target::{Layout, SandboxSpec, files::Files, launcher, secret},
    trace::{FailureClass, NodeFailure},
};

/// A hardened container that waits in a shell, on a network namespace of its own.
pub(super) fn shell(engine: &Engine, image_id: &str, network: &Network) -> ContainerCreateBody {
    let user = if engine.maps_user_to_root() {
        "0:0".into()
    } else {
        format!("{}:{}", geteuid().as_raw(), getegid().as_raw())
    };
    let (mode, names_host) = match network {
        Network::None => ("none", false),
        Network::Host => ("host", false),
        Network::Bridge => ("bridge", !engine.is_podman()),
        Network::Named(name) => (name.as_str(), !engine.is_podman()),
    };
    let (name, value) = launcher::CONTAINER_VARIABLE;
    ContainerCreateBody {
        image: Some(image_id.into()),
        // An entrypoint also keeps the engine from appending the image's command.
        entrypoint: Some(launcher::SHELL.map(String::from).into()),
        env: Some(vec![format!("{name}={value}")]),
        user: Some(user),
        working_dir: Some("/".into()),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        // The engine closes standard input when its one client goes away, for whatever reason.
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        // An engine that shuts down has nothing to wait for.
        stop_signal: Some("SIGKILL".into()),
        host_config: Some(HostConfig {
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            userns_mode: engine.remaps_users().then(|| "host".into()),
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            network_mode: Some(mode.into()),
            extra_hosts: names_host.then(|| vec!["host.docker.internal:host-gateway".into()]),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Moves a node's container onto the namespace of `holder`, with its own copies of the files.
pub(super) async fn join(
    container: &mut ContainerCreateBody,
    engine: &Engine,
    target: &Docker,
    holder: &str,
    network_files: &[(&'static str, Vec<u8>)],
    files: &Files,
) -> Result<(), NodeFailure> {
    let host = container.host_config.get_or_insert_default();
    host.network_mode = Some(format!("container:{holder}"));
    host.extra_hosts = None;
    let is_mounted = |path| {
        target
            .mounts
            .iter()
            .any(|mount| Path::new(&mount.path) == path)
    };
    let mut copies = network_files.to_vec();
    copies.retain(|&(path, _)| !is_mounted(Path::new(path)));
    for (path, copy) in files.copies(copies).await? {
        Bind::new(&copy, path, false).add_to(host, engine)?;
    }
    Ok(())
}

/// The container of one attempt.
pub(super) fn node(
    engine: &Engine,
    image_id: &str,
    target: &Docker,
    spec: &SandboxSpec,
    files: &Files,
) -> Result<ContainerCreateBody, NodeFailure> {
    let mut container = shell(engine, image_id, &target.network);
    container.labels = Some([(NODE_LABEL.into(), spec.node.to_string())].into());
    let host = container.host_config.get_or_insert_default();
    host.init = Some(true);
    host.pids_limit = Some(target.pids.unwrap_or(Docker::DEFAULT_PIDS).into());
    host.nano_cpus = target.millicpus.map(|milli| i64::from(milli) * 1_000_000);
    host.memory = target.memory_mib.map(|mib| i64::from(mib) << 20);
    host.memory_swap = host.memory;

    for mount in &target.mounts {
        if let Source::TmpfsMib(size) = mount.source {
            let options = format!("exec,mode=1777,size={size}m");
            let tmpfs = host.tmpfs.get_or_insert_default();
            tmpfs.insert(mount.path.clone(), options);
        }
    }
    for bind in binds(target, spec, files)? {
        bind.add_to(host, engine)?;
    }
    Ok(container)
}

fn binds(target: &Docker, spec: &SandboxSpec, files: &Files) -> Result<Vec<Bind>, NodeFailure> {
    let layout = Layout::container();
    let mut binds = vec![
        Bind::new(&spec.workspace, &layout.workspace, spec.read_only),
        Bind::new(&files.runtime(), &layout.runtime, false),
    ];
    if spec.bundle.is_some() {
        binds.push(Bind::new(&files.bundle(), &layout.bundle, true));
    }
    for cache in &spec.caches {
        let path = format!("{}/{}", layout.workspace, cache.path);
        binds.push(Bind::new(&cache.host, &path, spec.read_only));
    }
    for mount in &target.mounts {
        if let Some(host) = mount.host() {
            let read_only = matches!(mount.source, Source::ReadOnly(_));
            binds.push(Bind::new(host, &mount.path, read_only));
        }
    }
    let paths = spec.secrets.iter().map(|secret| secret.path());
    for path in std::collections::BTreeSet::from_iter(paths) {
        let Some(file) = target.secrets.iter().find(|file| file.path == path) else {
            let message = format_args!("the target supplies no secret at {path}");
            return Err(NodeFailure::new(FailureClass::Secret, message));
        };
        secret::inspect(&file.host)
            .map_err(|fault| fault.of(format_args!("{} (for {path})", file.host.display())))?;
        binds.push(Bind::new(&file.host, path, true));
    }
    Ok(binds)
}

/// A path of the host in a container.
struct Bind {
    host: PathBuf,
    path: String,
    read_only: bool,
}

impl Bind {
    fn new(host: &Path, path: &str, read_only: bool) -> Self {
        Self {
            host: host.into(),
            path: path.into(),
            read_only,
        }
    }

    fn add_to(self, config: &mut HostConfig, engine: &Engine) -> Result<(), NodeFailure> {
        let Self {
            host,
            path,
            read_only,
        } = self;
        let refuse = |reason: &str| refusal(format_args!("{host:?} can't be mounted: {reason}"));
        let source = host.canonicalize();
        let source = source.map_err(|error| refuse(&error.to_string()))?;
        let source = source.to_str().ok_or_else(|| refuse("it is not UTF-8"))?;
        if engine.needs_relabelled_binds() {
            // Only the older form of a mount can relabel, and it can't quote its separator.
            if source.contains(':') || path.contains(':') {
                return Err(refuse("under SELinux, neither of its paths may hold `:`"));
            }
            let mode = if read_only { "ro" } else { "rw" };
            let binds = config.binds.get_or_insert_default();
            binds.push(format!("{source}:{path}:{mode},z"));
        } else {
            config.mounts.get_or_insert_default().push(models::Mount {
                typ: Some(MountType::BIND),
                source: Some(source.into()),
                target: Some(path),
                read_only: Some(read_only),
                ..Default::default()
            });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bollard::models::SystemInfo;

    use super::*;

    /// An engine that reports these security options, and that nothing connects to.
    fn engine(options: &[&str]) -> Engine {
        let host = "tcp://127.0.0.1:1";
        Engine {
            client: bollard::Docker::connect_with_host(host).unwrap(),
            host: host.into(),
            version: Default::default(),
            info: SystemInfo {
                security_options: Some(options.iter().map(|&option| option.into()).collect()),
                ..Default::default()
            },
        }
    }

    #[test]
    fn the_user_is_the_invoking_one_however_the_engine_maps_ids() {
        let container = |options| shell(&engine(options), "image", &Network::Bridge);
        let rootless = container(&["name=seccomp,profile=builtin", "name=rootless"]);
        assert_eq!(rootless.user.unwrap(), "0:0");
        let remapped = container(&["name=userns"]).host_config.unwrap();
        assert_eq!(remapped.userns_mode.unwrap(), "host");
        assert_eq!(container(&[]).host_config.unwrap().userns_mode, None);
    }

    #[test]
    fn binds_are_relabelled_under_selinux() {
        let (engine, mut config) = (engine(&["name=selinux"]), HostConfig::default());
        let mut add = |path| Bind::new("/usr".as_ref(), path, true).add_to(&mut config, &engine);
        add("/data").unwrap();
        assert!(add("/a:b").unwrap_err().message.contains("`:`"));
        assert_eq!(config.binds.unwrap(), ["/usr:/data:ro,z"]);
    }
}
