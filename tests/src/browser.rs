//! Headless Chromium, driven over WebDriver.

use serde_json::{Value, json};

use crate::{Execute, Process, Sandbox, eventually, tools};

const QUIET: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars";

/// One window, which closes with the test.
pub struct Browser {
    session: String,
    http: reqwest::Client,
    _driver: Process,
}

impl Browser {
    /// Starts it with a profile in `sandbox`.
    pub async fn start(sandbox: &Sandbox) -> Self {
        let mut driver = sandbox.command(tools::pinned("chromedriver"));
        let mut driver = driver.arg("--port=0").env("PATH", "/usr/bin:/bin").start();
        let said = driver.expect("successfully on port ").await;
        let port = said.rsplit(' ').next().unwrap().trim().trim_end_matches('.');
        let mut args = Vec::from_iter(QUIET.split(' ').map(str::to_owned));
        args.push(format!("--user-data-dir={}", sandbox.dir("browser")));
        // It refuses to start as root with its own sandbox on.
        args.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let options =
            json!({"binary": tools::pinned("chromium").canonicalize().unwrap(), "args": args});
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), http, _driver: driver };
        let wanted =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let started = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser.emulate(1280, 900, "light").await;
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let reply =
            self.http.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let value = reply.json::<Value>().await.unwrap()["value"].take();
        assert!(value["error"].is_null(), "{path} {body}: {}", value["message"]);
        value
    }

    async fn devtools(&self, cmd: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": cmd, "params": params})).await
    }

    /// Sets the size of the page, and "light" or "dark".
    pub async fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics).await;
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features})).await;
    }

    /// Loads a page.
    pub async fn visit(&self, url: &str) {
        self.post("/url", json!({"url": url})).await;
    }

    /// The value of a JavaScript expression.
    pub async fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    /// Waits until an element holds `text`, and returns all its text.
    pub async fn shows(&self, selector: &str, text: &str) -> String {
        let read = format!("document.querySelector({})?.innerText", json!(selector));
        let found = async || {
            self.eval(&read).await.as_str().filter(|shown| shown.contains(text)).map(str::to_owned)
        };
        eventually(&format!("{text:?} in {selector}"), found).await
    }

    /// Clicks an element as a mouse would, once there is one.
    pub async fn click(&self, selector: &str) {
        self.shows(selector, "").await;
        let found =
            self.post("/element", json!({"using": "css selector", "value": selector})).await;
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/click"), json!({})).await;
    }

    /// Makes the requests fail whose address matches one of these patterns, and no others.
    pub async fn block(&self, patterns: &[&str]) {
        self.devtools("Network.enable", json!({})).await;
        self.devtools("Network.setBlockedURLs", json!({"urls": patterns})).await;
    }

    /// Replaces what a field holds, as pasting would.
    pub async fn fill(&self, selector: &str, text: &str) {
        self.click(selector).await;
        self.eval(&format!("document.querySelector({}).select()", json!(selector))).await;
        self.devtools("Input.insertText", json!({"text": text})).await;
    }

    /// Waits until an expression is true.
    pub async fn until(&self, expression: &str) {
        eventually(expression, async || (self.eval(expression).await == true).then_some(())).await;
    }

    /// Presses keys. A newline is Enter, and `\x1b` is Escape.
    pub async fn press(&self, keys: &str) {
        let stroke =
            |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let keys = keys.replace('\n', "\u{e007}").replace('\x1b', "\u{e00c}");
        let actions = Vec::from_iter(keys.chars().flat_map(stroke));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}),
        )
        .await;
    }

    /// Says yes to the page's question.
    pub async fn confirm(&self) {
        self.post("/alert/accept", json!({})).await;
    }

    /// Script errors, and whatever the content security policy refused, since the last call.
    pub async fn errors(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"})).await
    }

    /// The page as a PNG.
    pub async fn screenshot(&self) -> Vec<u8> {
        let taken = self.devtools("Page.captureScreenshot", json!({})).await;
        data_encoding::BASE64.decode(taken["data"].as_str().unwrap().as_bytes()).unwrap()
    }
}
