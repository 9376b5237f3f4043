//! Headless Chromium, driven through chromedriver.

use std::{path::Path, process::Stdio, time::Duration};

use agentflow::{cli::Viewer, store::Store};
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// Long enough for a loaded machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// A browser with one window. Dropping it ends its processes.
pub struct Browser {
    client: Client,
    driver: Child,
    _home: tempfile::TempDir,
}

/// Serves a store for as long as the test's runtime lasts, and returns the address to open.
pub async fn serve_viewer(store: &Store) -> String {
    let viewer = Viewer::bind(store.clone(), 0).await.unwrap();
    let url = viewer.url().to_owned();
    tokio::spawn(viewer.serve());
    url
}

impl Browser {
    /// Starts a browser that can resolve no name, and opens `url`.
    pub async fn open(url: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .envs(["HOME", "TMPDIR"].map(|name| (name, home.path())))
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("chromedriver is not installed; scripts/test installs it");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
        let address = loop {
            let line = lines
                .next_line()
                .await
                .unwrap()
                .expect("chromedriver ended");
            if let Some((_, port)) = line.split_once("started successfully on port ") {
                break format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
            }
        };
        driver.stdout = Some(lines.into_inner().into_inner());

        let options = json!({ "args": [
            "--headless",
            // Chromium's sandbox refuses to start as root.
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
        ], "mobileEmulation": { "deviceMetrics": {
            "width": 1440, "height": 900, "pixelRatio": 1.5, "mobile": false, "touch": false,
        }}});
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(
                [("goog:chromeOptions".into(), options)]
                    .into_iter()
                    .collect(),
            )
            .connect(&address)
            .await
            .unwrap();
        let browser = Self {
            client,
            driver,
            _home: home,
        };
        browser.goto(url).await;
        browser
    }

    /// Opens another address.
    pub async fn goto(&self, url: &str) {
        self.client.goto(url).await.unwrap();
    }

    /// The value of a JavaScript expression.
    pub async fn eval(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.client.execute(&script, Vec::new()).await.unwrap()
    }

    /// The text of each element that matches `selector` now.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.map(e => e.textContent)")).await).unwrap()
    }

    /// Waits until an element that matches `selector` holds `text`.
    pub async fn see(&self, selector: &str, text: &str) {
        let appears = async {
            while !self
                .texts(selector)
                .await
                .iter()
                .any(|it| it.contains(text))
            {
                tokio::time::sleep(Duration::from_millis(30)).await;
            }
        };
        if tokio::time::timeout(PATIENCE, appears).await.is_err() {
            panic!(
                "no {selector} holds {text:?} in {:?}",
                self.texts("body").await
            );
        }
    }

    /// Waits for an element, and clicks it with the mouse.
    pub async fn click(&self, selector: &str) {
        self.see(selector, "").await;
        let element = self.client.find(Locator::Css(selector)).await.unwrap();
        element.click().await.unwrap();
    }

    /// Types into an element.
    pub async fn fill(&self, selector: &str, text: &str) {
        let element = self.client.find(Locator::Css(selector)).await.unwrap();
        element.send_keys(text).await.unwrap();
    }

    /// Saves a picture of the window as `NAME.png` in `directory`.
    pub async fn screenshot(&self, directory: impl AsRef<Path>, name: &str) {
        let picture = self.client.screenshot().await.unwrap();
        std::fs::write(directory.as_ref().join(name).with_extension("png"), picture).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if let Some(group) = self
            .driver
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
