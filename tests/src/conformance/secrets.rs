//! Secret files, and the mask that they feed.

use std::fs;

use agentflow::{
    target::{Invocation, SandboxSpec, SecretUse},
    trace::FailureClass,
};

use super::{Harness, Rig, rig::names, run, sh};

impl<H: Harness> Rig<H> {
    /// An agent's sandbox with a secret file of these bytes, and a script that has it as `$KEY`
    /// and its path as `$0`.
    pub async fn with_key(&self, bytes: Option<&[u8]>, script: &str) -> (SandboxSpec, Invocation) {
        let (target, file) = self.harness.with_secret(&self.directory(), bytes).await;
        let spec = SandboxSpec {
            target: self.spec_on(target).await.target,
            secrets: vec![file.clone()],
            ..self.agent_spec().await
        };
        let mut invocation = sh(script);
        invocation.args.push(file.path().into());
        let env = Some("KEY".parse().unwrap());
        invocation.secrets.push(SecretUse { file, env });
        (spec, invocation)
    }
}

/// Line ends after it and a byte-order mark before it are not part of it. All else is.
pub async fn a_secret_arrives_however_its_file_was_saved(harness: impl Harness) {
    let rig = Rig::new(harness);
    let key = r#"-n 'k"ey' \n $(id) %s * é"#;
    let lines = "first line\r\n\n  last line";
    for (file, value) in [
        (key.into(), key),
        (format!("{key}\n"), key),
        (format!("\u{feff}{key}\r\n\r\n"), key),
        (format!("{lines}\n"), lines),
    ] {
        let (spec, print) = rig
            .with_key(Some(file.as_bytes()), r#"printf %s "$KEY""#)
            .await;
        let ran = rig.try_once(&spec, &print).await.unwrap();
        assert_eq!(ran.success(), value);
        assert_eq!(ran.mask.text(value), "[masked]");
    }

    // A file that the process reads by itself is masked, and is in no variable.
    let (spec, mut print) = rig.with_key(Some(key.as_bytes()), r#"cat "$0"; env"#).await;
    print.secrets[0].env = None;
    let ran = rig.try_once(&spec, &print).await.unwrap();
    assert_eq!(ran.mask.text(&ran.success()).matches("[masked]").count(), 1);
    rig.close().await;
}

/// The process does not start.
pub async fn a_bad_secret_file_is_named(harness: impl Harness) {
    let rig = Rig::new(harness);
    let large = "a line of a file that is no key\n".repeat(2100);
    for (bytes, reason) in [
        (None, "does not exist"),
        (Some(&b""[..]), "is empty"),
        (Some("\u{feff} \r\n".as_bytes()), "is empty"),
        (Some(b"\xff\xfek\0e\0y\0"), "UTF-16"),
        (Some(large.as_bytes()), "larger than 64 KiB"),
    ] {
        let (spec, invocation) = rig.with_key(bytes, "true").await;
        let failure = rig.try_once(&spec, &invocation).await.unwrap_err();
        assert_eq!(
            (failure.class, failure.transient),
            (FailureClass::Secret, false)
        );
        let names_it = failure.message.contains(spec.secrets[0].path());
        assert!(names_it && failure.message.contains(reason), "{failure}");
    }
    rig.close().await;
}

/// In their contents and in their names.
pub async fn a_secret_is_masked_in_exported_files(harness: impl Harness) {
    let rig = Rig::new(harness);
    let script = r#"echo "key=$KEY" > ~/"$KEY.log""#;
    let (spec, invocation) = rig.with_key(Some(b"sk-not-a-real-key"), script).await;
    let mut sandbox = rig.open(&spec).await;
    let ran = run(&mut *sandbox, &invocation).await;
    let kept = rig.directory();
    sandbox.export(None, &kept, &ran.mask).await.unwrap();
    assert_eq!(names(&kept), ["home/[masked].log"]);
    let text = fs::read_to_string(kept.join("home/[masked].log")).unwrap();
    assert_eq!(text, "key=[masked]\n");
    drop(sandbox);
    rig.close().await;
}
