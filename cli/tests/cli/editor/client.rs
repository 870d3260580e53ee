//! An editor, as far as the tests need one.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Folder;

pub struct Editor {
    pub folder: Folder,
    pub server: Child,
    messages: Receiver<Value>,
    /// Diagnostics that came while something else was awaited.
    backlog: Vec<Value>,
    pub uri: String,
    pub text: String,
    version: u64,
}

impl Editor {
    /// With `text` open as `rules.wai`, which is empty on disk.
    pub fn new(text: &str) -> Editor {
        Editor::start(Folder::new("", ""), text, true)
    }

    pub fn start(folder: Folder, text: &str, opens_folder: bool) -> Editor {
        let mut command = folder.command(&["lsp"]);
        command.env("XDG_CACHE_HOME", folder.path(".cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) =
            (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).unwrap() > 0 {
                let length: usize = header["Content-Length:".len()..].trim().parse().unwrap();
                let mut body = vec![0; "\r\n".len() + length];
                output.read_exact(&mut body).unwrap();
                _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        let (backlog, uri, empty, version) = Default::default();
        let mut editor = Editor { folder, server, messages, backlog, uri, text: empty, version };
        let folders = opens_folder.then(|| json!([{ "uri": editor.uri_of(""), "name": "" }]));
        editor.request("initialize", json!({ "capabilities": {}, "workspaceFolders": folders }));
        editor.notify("initialized", json!({}));
        editor.open(editor.uri_of("rules.wai"), text);
        editor
    }

    pub fn uri_of(&self, name: &str) -> String {
        format!("file://{}", self.folder.path(name).display())
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        message.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.server.stdin.as_ref().unwrap().write_all(framed.as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn receive(&mut self) -> Value {
        self.messages.recv_timeout(Duration::from_secs(120)).expect(&self.text)
    }

    /// The result, or else the error.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "id": 1, "method": method, "params": params }));
        loop {
            let mut message = self.receive();
            match message["method"].as_str() {
                None if message["error"].is_null() => return message["result"].take(),
                None => return message["error"].take(),
                Some("textDocument/publishDiagnostics") => self.backlog.push(message),
                Some(_) => {}
            }
        }
    }

    pub fn open(&mut self, uri: String, text: &str) {
        (self.uri, self.text, self.version) = (uri, text.into(), self.version + 1);
        let document =
            json!({ "uri": self.uri, "languageId": "wai", "version": self.version, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub fn position(&self, byte: usize) -> Value {
        let before = &self.text[..byte];
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        json!({ "line": before.matches('\n').count(), "character": column })
    }

    fn byte(&self, position: &Value) -> usize {
        (0..=self.text.len())
            .find(|&at| self.text.is_char_boundary(at) && self.position(at) == *position)
            .unwrap()
    }

    pub fn covered(&self, range: &Value) -> &str {
        &self.text[self.byte(&range["start"])..self.byte(&range["end"])]
    }

    pub fn splice(&mut self, bytes: std::ops::Range<usize>, text: &str) {
        let range = json!({ "start": self.position(bytes.start), "end": self.position(bytes.end) });
        self.text.replace_range(bytes, text);
        self.version += 1;
        self.backlog.clear();
        let (document, changes) = (
            json!({ "uri": self.uri, "version": self.version }),
            json!([{ "range": range, "text": text }]),
        );
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": changes }),
        );
    }

    pub fn replace(&mut self, old: &str, new: &str) {
        let start = self.text.find(old).expect(old);
        self.splice(start..start + old.len(), new);
    }

    pub fn apply(&mut self, edits: &Value) {
        for edit in edits.as_array().unwrap().iter().rev() {
            let bytes = self.byte(&edit["range"]["start"])..self.byte(&edit["range"]["end"]);
            self.splice(bytes, edit["newText"].as_str().unwrap());
        }
    }

    /// Waits for diagnostics of `uri` that `accept` takes.
    pub fn published(&mut self, uri: &str, accept: impl Fn(&Value) -> bool) -> Vec<Value> {
        loop {
            let message =
                if self.backlog.is_empty() { self.receive() } else { self.backlog.remove(0) };
            if message["params"]["uri"] == uri && accept(&message["params"]) {
                return message["params"]["diagnostics"].as_array().unwrap().clone();
            }
        }
    }

    /// The diagnostics of these files once all that was sent so far has had its effect.
    pub fn settled(&mut self, uris: &[String]) -> Vec<Value> {
        // News goes out in the order of paths, and this one comes last.
        let last = format!("untitled:{}", self.backlog.len());
        let document = json!({ "uri": last, "languageId": "wai", "version": 0, "text": "" });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        loop {
            let message = self.receive();
            if message["params"]["uri"] == last {
                break;
            }
            self.backlog.push(message);
        }
        let all = std::mem::take(&mut self.backlog);
        let latest =
            uris.iter().filter_map(|uri| all.iter().rfind(|it| it["params"]["uri"] == *uri));
        latest.flat_map(|it| it["params"]["diagnostics"].as_array().unwrap().clone()).collect()
    }

    /// The first diagnostics of the latest edit.
    pub fn diagnostics(&mut self) -> Vec<Value> {
        let version = self.version;
        self.published(&self.uri.clone(), |params| params["version"] == version)
    }

    pub fn with_code(&mut self, code: &str) -> Vec<Value> {
        let has_code = |it: &Value| it["code"] == code;
        let all = self.published(&self.uri.clone(), |it| {
            it["diagnostics"].as_array().unwrap().iter().any(has_code)
        });
        all.into_iter().filter(has_code).collect()
    }

    /// Each request takes the parameters that it knows.
    pub fn ask_at(&mut self, method: &str, byte: usize, new_name: &str) -> Value {
        let range = json!({ "start": self.position(0), "end": self.position(self.text.len()) });
        let params = json!({
            "textDocument": { "uri": self.uri }, "position": self.position(byte), "range": range,
            "context": (method == "references" || method == "codeAction")
                .then(|| json!({ "includeDeclaration": true, "diagnostics": [] })),
            "newName": new_name, "options": { "tabSize": 4, "insertSpaces": true },
        });
        self.request(&format!("textDocument/{method}"), params)
    }

    /// At the start of `text`.
    pub fn ask(&mut self, method: &str, text: &str) -> Value {
        self.ask_at(method, self.text.find(text).expect(text), "")
    }

    pub fn command(&mut self, command: &str, arguments: Value) -> Value {
        self.request(
            "workspace/executeCommand",
            json!({ "command": command, "arguments": arguments }),
        )
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

/// One member of each object of a list, as text.
pub fn column(list: &Value, pointer: &str) -> Vec<String> {
    let each = list.as_array().expect(pointer).iter();
    each.map(|it| it.pointer(pointer).unwrap().as_str().unwrap().into()).collect()
}
