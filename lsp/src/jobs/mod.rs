//! Work that may take long. It runs on a thread of its own, and the next edit cancels it.

mod progress;
#[cfg(feature = "verify")]
pub mod proofs;
mod replay;
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tower_lsp_server::ls_types::{DiagnosticSeverity, ExecuteCommandParams, MessageType, Uri};
use wai_program::{Location, Program};

use crate::analysis::Analysis;
use crate::server::Backend;
use crate::workspace::path_of;

/// Lowering and proving recurse over expressions.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JobKind {
    Test,
    Replay,
    #[cfg(feature = "verify")]
    Verify,
}

impl JobKind {
    pub const ALL: &[JobKind] = &[
        JobKind::Test,
        JobKind::Replay,
        #[cfg(feature = "verify")]
        JobKind::Verify,
    ];

    pub fn command(self) -> &'static str {
        match self {
            JobKind::Test => "wai.test",
            JobKind::Replay => "wai.replay",
            #[cfg(feature = "verify")]
            JobKind::Verify => "wai.verify",
        }
    }
}

type WriteTest = dyn Fn(&Analysis) -> Option<String> + Send + Sync;

/// What a job has to say about a place. At a whole item, it underlines the item's name.
pub struct Finding {
    pub location: Location,
    pub severity: DiagnosticSeverity,
    pub code: &'static str,
    pub message: String,
    pub related: Vec<(Location, String)>,
    /// A `test` block that shows it.
    pub witness: Option<Arc<WriteTest>>,
}

impl Finding {
    fn new(
        location: &Location,
        severity: DiagnosticSeverity,
        code: &'static str,
        message: String,
    ) -> Finding {
        Finding {
            location: location.clone(),
            severity,
            code,
            message,
            related: Vec::new(),
            witness: None,
        }
    }
}

struct Outcome {
    findings: Vec<Finding>,
    /// The only test that it ran. The findings of the others still hold.
    only: Option<Location>,
    summary: String,
    is_complete: bool,
}

impl Outcome {
    fn new(findings: Vec<Finding>, summary: String) -> Outcome {
        Outcome { findings, only: None, summary, is_complete: true }
    }

    fn replaces(&self, Finding { location, .. }: &Finding) -> bool {
        self.only.as_ref().is_none_or(|test| {
            test.file == location.file && test.bytes.contains(&location.bytes.start)
        })
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Default)]
struct Cancel(Arc<AtomicBool>);

impl Cancel {
    fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Cancels its job when it is dropped.
pub struct Running(JobKind, Cancel);

impl Drop for Running {
    fn drop(&mut self) {
        self.1.cancel();
    }
}

/// Runs a code lens's command. Its arguments are a document, and a test's name or a recording.
pub async fn execute(
    backend: &Backend,
    params: ExecuteCommandParams,
) -> Result<Option<Value>, String> {
    let kind = JobKind::ALL.iter().copied().find(|kind| kind.command() == params.command);
    let kind = kind.ok_or_else(|| format!("there is no command `{}`", params.command))?;
    let mut arguments = params.arguments.iter().map(Value::as_str);
    let uri = arguments.next().flatten().and_then(|uri| uri.parse::<Uri>().ok());
    let path = path_of(&uri.ok_or("the first argument must be a document's URI")?);
    let subject = arguments.next().flatten().map(str::to_owned);
    // No editor reports every change on disk, and an answer must be about the rules as they are.
    backend.workspace().touch("");
    backend.changed.notify_one();
    let done = match kind {
        #[cfg(feature = "verify")]
        JobKind::Verify => proofs::on_request(backend, &path).await,
        JobKind::Test => {
            run(backend, &path, kind, async {}, move |program, cancel| {
                tests::run(program, subject, cancel)
            })
            .await
        }
        JobKind::Replay => {
            let trace = match subject {
                Some(trace) => Some(trace.into()),
                None => replay::choose(&backend.client, &path).await?,
            };
            let Some(trace) = trace else { return Ok(None) };
            replay::on_request(backend, &path, trace).await
        }
    };
    let (level, message) = match done {
        Ok((summary, true)) => (MessageType::INFO, summary),
        Ok((summary, false)) => (MessageType::WARNING, summary),
        Err(error) => (MessageType::ERROR, error.to_string()),
    };
    backend.client.show_message(level, &message).await;
    Ok(Some(json!(message)))
}

/// Gives the job's summary, and whether it found nothing. It starts once `turn` has come, and keeps
/// what that gives until it ends.
async fn run(
    backend: &Backend,
    path: &str,
    kind: JobKind,
    turn: impl Future,
    job: impl FnOnce(&Arc<Program>, &Cancel) -> Result<Outcome, Failure> + Send + 'static,
) -> Result<(String, bool), Failure> {
    const CANCELLED: &str = "cancelled by an edit or a newer run";
    let cancel = Cancel::default();
    if let Some(root) = backend.workspace().root(path) {
        root.jobs.retain(|running| running.0 != kind);
        root.jobs.push(Running(kind, cancel.clone()));
    }
    let _turn = turn.await;
    if cancel.is_cancelled() {
        return Err(CANCELLED.into());
    }
    let program = {
        let mut workspace = backend.workspace();
        let root = workspace.root(path).ok_or("the document is not open")?;
        root.analysis.program().ok_or("the rules have errors: correct them first")?.clone()
    };
    let ((sender, receiver), own_cancel) = (tokio::sync::oneshot::channel(), cancel.clone());
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || _ = sender.send(job(&program, &own_cancel)))?;
    let outcome = receiver.await;

    let mut workspace = backend.workspace();
    let root = workspace.root(path).filter(|_| !cancel.is_cancelled());
    let findings = &mut root.ok_or(CANCELLED)?.analysis.findings;
    let outcome = outcome.map_err(|_| "stopped on an internal error")??;
    let is_clean = outcome.findings.is_empty() && outcome.is_complete;
    findings.retain(|finding| finding.0 != kind || !outcome.replaces(&finding.1));
    findings.extend(outcome.findings.into_iter().map(|finding| (kind, finding)));
    backend.changed.notify_one();
    Ok((outcome.summary, is_clean))
}
