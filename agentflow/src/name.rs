//! Strings that can't hold a bad value.

/// A string was refused as a name or a path.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{value:?} is not a valid {kind}: {reason}")]
pub struct NameError {
    kind: &'static str,
    value: String,
    reason: &'static str,
}

impl NameError {
    pub(crate) fn new(kind: &'static str, value: &str, reason: &'static str) -> Self {
        Self {
            kind,
            value: value.into(),
            reason,
        }
    }
}

/// Declares a string type whose every value has passed `$check`.
macro_rules! checked_string {
    ($(#[$doc:meta])* $vis:vis $name:ident, $kind:literal, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        $vis struct $name(std::sync::Arc<str>);

        impl $name {
            #[doc = concat!("Checks that `value` is a valid ", $kind, ".")]
            pub fn new(value: impl AsRef<str>) -> Result<Self, $crate::NameError> {
                let value = value.as_ref();
                let check: fn(&str) -> Result<(), &'static str> = $check;
                match check(value) {
                    Ok(()) => Ok(Self(value.into())),
                    Err(reason) => Err($crate::NameError::new($kind, value, reason)),
                }
            }

            /// The text itself.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::NameError;

            fn try_from(value: String) -> Result<Self, Self::Error> {
                Self::new(value)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::NameError;

            fn from_str(value: &str) -> Result<Self, Self::Err> {
                Self::new(value)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.as_str() == *other
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

/// Turns a condition into the verdict of a check.
pub(crate) fn require(holds: bool, reason: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(reason) }
}

/// The rule for a name that may become a file name or part of a command line.
pub(crate) fn check_word(name: &str) -> Result<(), &'static str> {
    require(!name.is_empty(), "it is empty")?;
    require(name.len() <= 128, "it is longer than 128 bytes")?;
    require(
        !name.starts_with(['.', '-']),
        "it must not start with `.` or `-`",
    )?;
    require(
        name.chars().all(|c| {
            !c.is_ascii() && !c.is_control() && !c.is_whitespace()
                || c.is_ascii_alphanumeric()
                || "_-.".contains(c)
        }),
        "use letters, digits, `_`, `-` and `.`",
    )
}

fn check_relative(path: &str) -> Result<(), &'static str> {
    require(!path.is_empty(), "it is empty")?;
    require(path.len() <= 1024, "it is longer than 1024 bytes")?;
    require(!path.starts_with('/'), "it must be relative")?;
    require(!path.contains('\\'), "separate its parts with `/`")?;
    require(
        !path.contains(char::is_control),
        "it holds a control character",
    )?;
    path.split('/').try_for_each(|part| {
        require(part != "..", "`..` would leave the directory")?;
        require(!matches!(part, "" | "."), "it has an empty or `.` part")?;
        require(part.len() <= 255, "one part is longer than 255 bytes")
    })
}

checked_string! {
    /// A `/`-separated path that stays inside the directory it is joined to.
    pub RelativePath, "relative path", check_relative
}

checked_string! {
    /// The path of a file inside a node's workspace.
    pub ArtifactPath, "artifact path", |path| {
        check_relative(path)?;
        let in_git = path.split('/').any(|part| part.eq_ignore_ascii_case(".git"));
        require(!in_git, "`.git` is not part of a workspace")
    }
}

checked_string! {
    /// The name of an environment variable that a POSIX shell can export.
    pub EnvName, "environment variable name", |name| require(
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "use ASCII letters, digits and `_`, and don't start with a digit",
    )
}

checked_string! {
    /// The name of a backend: `codex`, `claude`, `pi`, `terminus`, or a registered one.
    pub BackendName, "backend name", check_word
}

checked_string! {
    /// The name of a run in a store.
    pub RunName, "run name", check_word
}

checked_string! {
    /// Where a node stands in a run, such as `draft` or `patch/2/tests`.
    pub NodeId, "node id", |id| id.split('/').try_for_each(check_word)
}

impl NodeId {
    /// The id of something inside this node. `part` is a checked name, a number or a keyword.
    pub(crate) fn child(&self, part: impl std::fmt::Display) -> Self {
        Self(format!("{self}/{part}").into())
    }

    /// The last part, which is the node's name in its body.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_inside() {
        for path in ["a", "a/b.md", "é/..x", ".github/ci.yml"] {
            assert_eq!(ArtifactPath::new(path).unwrap(), path);
        }
        for path in [
            "",
            "/a",
            "../a",
            "a/../b",
            "a//b",
            "./a",
            "a/",
            "a\\b",
            "a\n",
            ".GIT/config",
        ] {
            assert!(ArtifactPath::new(path).is_err(), "{path:?}");
        }
    }

    #[test]
    fn deserializing_checks_too() {
        let error = serde_json::from_str::<EnvName>(r#""1A""#).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with(r#""1A" is not a valid environment variable name"#)
        );
        assert!(serde_json::from_str::<EnvName>(r#""""#).is_err());
        assert!(serde_json::from_str::<RunName>(r#""../x""#).is_err());
    }
}
