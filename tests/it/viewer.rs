//! The run viewer, over HTTP and in a real browser.

use std::sync::Arc;

use agentflow::prelude::*;
use agentflow_tests::{Browser, serve_viewer};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::Notify,
};

const PICTURES: &str = env!("CARGO_TARGET_TMPDIR");

async fn viewer() -> (tempfile::TempDir, ResilientOrchestrator, String) {
    let directory = tempfile::tempdir().unwrap();
    let orchestrator = ResilientOrchestrator::open(directory.path()).unwrap();
    let url = serve_viewer(orchestrator.store()).await;
    (directory, orchestrator, url)
}

#[tokio::test]
async fn only_its_own_page_with_the_token_is_answered() {
    let (_directory, _, url) = viewer().await;
    let (address, token) = url["http://".len()..].split_once("/#token=").unwrap();
    assert!(
        address.starts_with("127.0.0.1:") && token.len() == 32,
        "{url}"
    );
    let ask = async |request: &str, headers: &[&str]| {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let head = format!(
            "{request} HTTP/1.1\r\n{}\r\nConnection: close\r\n\r\n",
            headers.join("\r\n")
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        assert!(
            response.contains("content-security-policy: default-src 'none'"),
            "{response}"
        );
        assert!(
            !response.contains(token) && !response.contains("access-control"),
            "{response}"
        );
        response["HTTP/1.1 ".len()..][..3].parse::<u16>().unwrap()
    };
    let (host, bearer) = (
        &*format!("Host: {address}"),
        &*format!("Authorization: Bearer {token}"),
    );
    for (status, request, headers) in [
        (200, "GET /", &[host][..]),
        (200, "GET /api/runs", &[host, bearer]),
        (
            200,
            "GET /api/runs",
            &["Host: localhost:9", "Origin: http://localhost:9", bearer],
        ),
        (401, "GET /api/runs", &[host]),
        (401, "GET /api/runs", &[host, &bearer[..bearer.len() - 1]]),
        (403, "GET /", &["Host: localhost.example.invalid"]),
        (403, "GET /api/runs", &["Host: example.invalid", bearer]),
        (
            403,
            "GET /api/runs",
            &[host, bearer, "Origin: http://127.0.0.1:9"],
        ),
        (403, "GET /api/runs", &[host, bearer, "Origin: null"]),
        (405, "POST /api/runs", &[host, bearer]),
        (404, "GET /api/progress?run=none", &[host, bearer]),
        (
            400,
            "GET /api/logs?run=r&node=../..&attempt=1",
            &[host, bearer],
        ),
    ] {
        assert_eq!(ask(request, headers).await, status, "{request} {headers:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_drawn_as_it_goes() {
    let (_directory, orchestrator, url) = viewer().await;
    let browser = Browser::open(url.split('#').next().unwrap()).await;
    browser.see("main", "Open the whole address").await;
    browser.goto(&url).await;
    browser.see("main", "No runs yet").await;
    assert_eq!(browser.eval("location.hash").await, "");

    let gate = Arc::new(Notify::new());
    let graph = graph!("live", {
        let first = async {
            gate.notified().await;
            u64::MAX
        };
        let branch = if *first == 0 {
            async { "zero".to_owned() }
        } else {
            async { "more".to_owned() }
        };
        let each = for n in [1, 2, 3] {
            let double = async { n * 2 + u32::from(*first == 0) };
            let show = async { double.to_string() };
            show
        };
        (branch, each)
    })
    .unwrap();
    let watch = async {
        browser
            .see("[data-node=first][data-state=running]", "first")
            .await;
        browser
            .see(".container[data-state=waiting]", "branch")
            .await;
        browser.click("[data-node=first]").await;
        browser.see(".inspector .badge", "running").await;
        browser.screenshot(PICTURES, "running").await;
        gate.notify_one();
    };
    tokio::join!(orchestrator.run_named("first-run", &graph), watch)
        .0
        .unwrap();

    browser
        .see("[aria-label=Output]", "18446744073709551615")
        .await;
    browser
        .see("[data-node='branch/else'][data-state=succeeded]", "else")
        .await;
    browser.click(".tile[title^='each/2']").await;
    browser.click("[data-node='each/2/show']").await;
    browser.see(".inspector h2", "each/2/show").await;
    browser.see("[aria-label=Output]", "6").await;
    assert_eq!(
        browser.texts("[aria-label='Depends on'] a").await,
        ["each/2/double"]
    );
    assert_eq!(browser.texts(".edges path").await.len(), 3);

    orchestrator
        .run_named(
            "second-run",
            &graph!("other", {
                let seven = async { 7 };
                seven
            })
            .unwrap(),
        )
        .await
        .unwrap();
    browser.see(".sidebar", "second-run").await;
    browser.fill(".sidebar input", "OTHER").await;
    browser.click(".run:only-child").await;
    browser.see("h1", "second-run").await;
    browser.see("[aria-label=Output]", "7").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_failures_of_a_large_fan_out_are_a_click_away() {
    let (_directory, orchestrator, url) = viewer().await;
    let graph = graph!("sweep", {
        let files = async { Vec::from_iter((0..1200).map(|n| format!("src/part_{n}.rs"))) };
        #[node(fallible)]
        let checks = for file in files.iter().cloned() {
            async {
                if file.contains("417") || file.contains("1100") {
                    Err(format!("{file} does not parse"))?;
                }
                file.len()
            }
        };
        let total = async { checks.iter().flatten().count() };
        total
    });
    orchestrator
        .run_named("sweep", &graph.unwrap())
        .await
        .unwrap();

    let browser = Browser::open(&url).await;
    browser.see(".summary", "1,198 succeeded").await;
    assert_eq!(browser.texts(".tile").await.len(), 1000);
    assert_eq!(browser.texts(".card").await.len(), 3);
    browser.click("[data-node='checks/417']").await;
    browser
        .see(".failure", "src/part_417.rs does not parse")
        .await;
    browser.screenshot(PICTURES, "fan-out").await;
    let fits = "(v => v.scrollWidth <= v.clientWidth && v.scrollHeight <= v.clientHeight)";
    assert_eq!(
        browser
            .eval(&format!("{fits}(document.querySelector('.viewport'))"))
            .await,
        true
    );

    browser.click(".summary [data-state=failed]").await;
    browser
        .see(".failure", "src/part_1100.rs does not parse")
        .await;
    browser.see(".pager", "1,000–1,199").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_node_wrote_is_shown_as_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold";
    let (_directory, orchestrator, url) = viewer().await;
    let graph = graph!("markup", target = &Local::new(), {
        #[node(retries = 1)]
        let shout = Command::new("sh").args(["-c", r#"echo "$0" | tee "$0" >&2; exit 3"#, MARKUP]);
        #[node(after(shout))]
        let never = Command::new("true");
        never
    });
    orchestrator
        .run_named("markup", &graph.unwrap())
        .await
        .unwrap();

    let browser = Browser::open(&url).await;
    browser
        .see("[data-node=never][data-state=skipped]", "never")
        .await;
    browser.click(".failure a").await;
    browser.see("[aria-label=Attempts]", "Attempt 2").await;
    browser.see(".failure", "exit code 3").await;
    browser.screenshot(PICTURES, "failure").await;
    for (tab, place) in [
        ("overview", "[aria-label=Command]"),
        ("logs", "[aria-label='Standard error']"),
        ("diff", ".file summary code"),
        ("diff", ".file pre .added"),
    ] {
        browser.click(&format!(".tabs [href*='tab={tab}']")).await;
        browser.see(place, MARKUP).await;
        assert!(
            browser
                .texts("main img, .inspector img, b")
                .await
                .is_empty()
        );
    }
    let parses = "(() => { try { document.body.innerHTML = '<b>' } catch { return false } })()";
    assert_eq!(browser.eval(parses).await, false);
}
