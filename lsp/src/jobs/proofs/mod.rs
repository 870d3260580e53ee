//! Proofs: in the background once typing pauses, and on request.

mod expectations;
mod spelling;
mod witness;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tower_lsp_server::ls_types::DiagnosticSeverity;
use wai::Program;
use wai::proof::{self, Answer, Options, SearchOptions, Standing, Totals};

use super::{Cancel, Failure, Finding, JobKind, Outcome, WriteTest, run};
use crate::server::Backend;

const PAUSE: Duration = Duration::from_millis(300);
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(10);
/// For a proof, and for the search of a finite model.
const SEARCH_BYTES: u64 = 512 << 20;
/// How many other rules of a conflict each one links to.
const MAX_RELATED: usize = 10;

/// One background proof runs at a time, so that they do not pile up behind typing.
static BACKGROUND: Mutex<()> = Mutex::const_new(());

/// Starts a proof for each document that has been compiled anew.
pub fn start_due(backend: &Backend) {
    let options = backend.settings.get().and_then(|it| it.initialization_options.as_ref());
    if options.is_some_and(|options| options["verifyOnEdit"] == false) {
        return;
    }
    for (path, root) in &mut backend.workspace().roots {
        if std::mem::take(&mut root.is_proof_due) && root.analysis.program().is_some() {
            let (backend, path) = (backend.clone(), path.clone());
            let turn = async {
                tokio::time::sleep(PAUSE).await;
                BACKGROUND.lock().await
            };
            // The lens reports why a proof could not run; after each edit that would be noise.
            tokio::spawn(async move {
                _ = run(&backend, &path, JobKind::Verify, turn, prove(BACKGROUND_TIMEOUT)).await;
            });
        }
    }
}

pub(super) async fn on_request(backend: &Backend, path: &str) -> Result<(String, bool), Failure> {
    backend.workspace().root(path).into_iter().for_each(|root| root.is_proof_due = false);
    run(backend, path, JobKind::Verify, async {}, prove(Options::default().timeout)).await
}

fn prove(timeout: Duration) -> impl FnOnce(&Arc<Program>, &Cancel) -> Result<Outcome, Failure> {
    move |program, cancel| {
        let options = Options { timeout, cancel: cancel.0.clone().into(), ..Options::default() };
        let search = SearchOptions { memory: SEARCH_BYTES, ..SearchOptions::default() };
        let answers = match proof::verify_with(program, &options, search) {
            Err(proof::Error::Lower(error)) => {
                let (severity, message) = (DiagnosticSeverity::ERROR, error.to_string());
                let finding = Finding::new(&error.location, severity, "cannot-build", message);
                return Ok(Outcome::new(vec![finding], error.to_string()));
            }
            answers => answers?,
        };
        let found = answers.iter().flat_map(|answer| findings(program, answer)).collect();
        Ok(Outcome::new(found, format!("Proofs: {}", Totals::of(&answers))))
    }
}

fn findings(program: &Arc<Program>, answer: &Answer) -> Vec<Finding> {
    // A warning is about its first item, and only cites the rest.
    let (severity, prefix, underlined) = match answer.status {
        Standing::Undecided => (DiagnosticSeverity::INFORMATION, "undecided: ", 1),
        _ if answer.question.is_warning() => (DiagnosticSeverity::WARNING, "", 1),
        Standing::Refuted => (DiagnosticSeverity::ERROR, "", answer.checks.len().max(1)),
        Standing::Proved => return Vec::new(),
    };
    let lines = [proof::show_situation(answer), proof::show_slip(program, answer)].concat();
    let situation = lines.into_iter().map(|line| format!("\n  {line}"));
    let message = format!("{prefix}{}{}", answer.message, situation.collect::<String>());
    let witness = (!answer.witness.is_empty()).then(|| -> Arc<WriteTest> {
        // It is asked for whenever the cursor moves, and has to run the gate.
        let (program, answer, written) = (program.clone(), answer.clone(), OnceLock::new());
        Arc::new(move |analysis| {
            written.get_or_init(|| witness::test_block(analysis, &program, &answer)).clone()
        })
    });
    let finding = |at: usize| {
        let location = answer.checks.get(at).map(|it| it.location.clone()).unwrap_or_default();
        let others = answer.checks.iter().filter(|it| it.location != location).take(MAX_RELATED);
        Finding {
            related: others
                .map(|it| (it.location.clone(), format!("`{}` has a part in it", it.name)))
                .collect(),
            witness: witness.clone(),
            ..Finding::new(&location, severity, answer.question.name(), message.clone())
        }
    };
    (0..underlined).map(finding).collect()
}
