//! What goes into a process and what comes out.

use agentflow::{
    target::{Invocation, Output},
    trace::FailureClass,
};
use futures_util::{FutureExt, future::join_all};

use super::{Harness, Rig, finish, run, sh, until_printed};

/// Bytes are not text or lines, and a signal is 128 plus its number.
pub async fn output_and_exit_code_arrive_exactly(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let script = r"printf 'a\000\377\r\n\036'; printf oops >&2; exit 3";
    let ran = run(&mut *sandbox, &sh(script)).await;
    assert_eq!(ran.stdout, b"a\0\xff\r\n\x1e");
    assert_eq!(ran.stderr, b"oops");
    assert_eq!((ran.exit.code, ran.exit.out_of_memory), (3, false));

    let ran = run(&mut *sandbox, &sh("kill -TERM $$; sleep 600")).await;
    assert_eq!((ran.exit.code, ran.stderr.len()), (143, 0));
    drop(sandbox);
    rig.close().await;
}

/// No shell expands them on the way.
pub async fn arguments_and_variables_stay_text(harness: impl Harness) {
    let rig = Rig::new(harness);
    let text = "it's \"$(echo x)\" `echo y` $HOME * \\n é\n}\n";
    let mut invocation = sh(r#"printf '<%s>' "$@" "$TEXT""#);
    invocation
        .args
        .extend(["sh", text, "", "-n"].map(Into::into));
    invocation.env.insert("TEXT".parse().unwrap(), text.into());
    let ran = rig.try_once(&rig.spec().await, &invocation).await.unwrap();
    assert_eq!(ran.success(), format!("<{text}><><-n><{text}>"));
    rig.close().await;
}

/// One agent reads standard input to its end, and another never does.
pub async fn a_large_prompt_arrives_whether_or_not_it_is_read(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.agent_spec().await).await;
    let prompt = "a 'line' é $x\r\n".repeat(60_000) + "no newline";
    for (program, stdin, printed) in [
        ("cat", prompt.as_str(), prompt.as_str()),
        ("true", &prompt, ""),
        ("cat", "", ""),
    ] {
        let mut invocation = Invocation::new(program);
        invocation.stdin = stdin.into();
        assert!(run(&mut *sandbox, &invocation).await.success() == printed);
    }
    drop(sandbox);
    rig.close().await;
}

/// Nothing is lost, even when each wait for output is first abandoned.
pub async fn heavy_output_on_both_streams_arrives_whole(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let script = "head -c 5000000 /dev/zero >&2 & head -c 20000000 /dev/zero; wait; exit 137";
    sandbox.launch(&sh(script)).await.unwrap();
    let mut lengths = (0, 0);
    let exit = loop {
        let output = match sandbox.next().now_or_never() {
            Some(output) => output,
            None => sandbox.next().await,
        };
        match output.unwrap() {
            Output::Stdout(bytes) => lengths.0 += bytes.len(),
            Output::Stderr(bytes) => lengths.1 += bytes.len(),
            Output::Exited(exit) => break exit,
        }
    };
    assert_eq!((lengths, exit.code), ((20_000_000, 5_000_000), 137));
    drop(sandbox);
    rig.close().await;
}

/// Another attempt would not help, so none of these is transient.
pub async fn what_cannot_start_is_named(harness: impl Harness) {
    let rig = Rig::new(harness);
    let spec = rig.spec().await;
    for (invocation, class, words) in [
        (
            Invocation::new("no-such-agent"),
            FailureClass::Infrastructure,
            "no-such-agent",
        ),
        (
            Invocation::new("./no-such-file"),
            FailureClass::Infrastructure,
            "./no-such-file",
        ),
        (sh("echo \0"), FailureClass::Limit, "argument 2 holds a NUL"),
        (sh(&" ".repeat(128 * 1024)), FailureClass::Limit, "128 KiB"),
    ] {
        let failure = rig.try_once(&spec, &invocation).await.unwrap_err();
        assert_eq!((failure.class, failure.transient), (class, false));
        assert!(failure.message.contains(words), "{failure}");
    }
    rig.close().await;
}

/// Cargo gives every test this variable, which stands for a key.
pub async fn the_hosts_variables_stay_on_the_host(harness: impl Harness) {
    let rig = Rig::new(harness);
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    for spec in [rig.spec().await, rig.agent_spec().await] {
        let names = rig.stdout(&spec, "env | cut -d= -f1").await;
        assert!(names.contains("PATH") && !names.contains("CARGO_MANIFEST_DIR"));
    }
    rig.close().await;
}

/// Ending one leaves the others running.
pub async fn sandboxes_run_side_by_side(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut lasting = rig.open(&rig.spec().await).await;
    until_printed(&mut *lasting, &sh("echo up; sleep 600")).await;
    let numbers = join_all((0..4).map(async |number| {
        let script = format!("echo {number} >> file; cat file");
        rig.stdout(&rig.spec().await, &script).await
    }));
    assert_eq!(numbers.await, ["0\n", "1\n", "2\n", "3\n"]);
    let ending = finish(&mut *lasting, Default::default());
    let wait = std::time::Duration::from_millis(200);
    assert!(tokio::time::timeout(wait, ending).await.is_err());
    lasting.stop().await.unwrap();
    drop(lasting);
    rig.close().await;
}
