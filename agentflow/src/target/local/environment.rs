//! What a process on the host learns of the host's environment.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Variables that say who and where the user is and where toolchains are. None holds a key.
const PASSED: &str = "\
    PATH HOME USER LOGNAME SHELL TMPDIR TZ LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT \
    DEVELOPER_DIR CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT GOPATH JAVA_HOME VIRTUAL_ENV \
    PYENV_ROOT CONDA_PREFIX NVM_DIR";

/// The variables of a process.
pub(super) type Environment = BTreeMap<OsString, OsString>;

/// The values that these of the host's variables have.
pub(super) fn of_host<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = (OsString, OsString)> {
    let variable = |name: &str| Some((name.into(), env::var_os(name)?));
    names.into_iter().filter_map(variable)
}

/// What every process gets.
pub(super) fn base() -> Environment {
    of_host(PASSED.split_whitespace()).collect()
}

/// Gives an agent its own home. rustup looks for its toolchains in the home unless told otherwise.
pub(super) fn move_home(environment: &mut Environment, home: String) {
    let former = environment.insert("HOME".into(), home.into());
    let rustup = former.map(|home| Path::new(&home).join(".rustup"));
    if let Some(rustup) = rustup.filter(|rustup| rustup.is_dir()) {
        let variable = environment.entry("RUSTUP_HOME".into());
        variable.or_insert(rustup.into());
    }
}

/// Finds `program` as a shell in `directory` would.
///
/// Given a bare name and a changed environment, the standard library forks instead of calling
/// `posix_spawn`, and a fork costs in proportion to the orchestrator's memory.
pub(super) fn find(program: &str, environment: &Environment, directory: &Path) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(directory.join(program)).filter(|path| path.exists());
    }
    let search = environment.get(OsStr::new("PATH"));
    env::split_paths(search.map_or("/usr/bin:/bin".as_ref(), OsString::as_os_str))
        .map(|entry| directory.join(entry).join(program))
        .find(|path| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        })
}
