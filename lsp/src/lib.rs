//! The language server.
//!
//! `workspace` holds the open documents, each the root of its own compilation. `features` answer
//! requests from one `analysis`. `jobs` (tests, replays and proofs) run on other threads, and their
//! findings last until the next edit.

mod analysis;
mod capabilities;
mod features;
mod jobs;
mod library;
mod server;
mod text;
mod workspace;

use std::io;
use std::path::{Path, PathBuf};

use tower_lsp_server::{LspService, Server};
use walkdir::{DirEntry, WalkDir};

/// With this much the compiler never has to move to a new stack, which would cost each keystroke.
const STACK_BYTES: usize = 256 << 20;
/// A command waits for its job, and must leave room for the edits that cancel it.
const CONCURRENT_MESSAGES: usize = 64;

/// Serves one editor on standard input and output, until it says `exit` or goes away.
pub fn serve() -> io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        runtime.block_on(async {
            let (service, socket) = LspService::new(server::Backend::start);
            let server = Server::new(tokio::io::stdin(), tokio::io::stdout(), socket);
            server.concurrency_level(CONCURRENT_MESSAGES).serve(service).await;
        });
        runtime.shutdown_background();
        Ok(())
    })?;
    thread.join().unwrap_or_else(|_| Err(io::Error::other("the server stopped on an error")))
}

/// The `.wai` files under a folder, leaving out hidden folders and those that builds fill.
pub fn rule_files(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> + use<> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "node_modules")
    };
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_searched);
    let paths = entries.map(|entry| entry.map(DirEntry::into_path));
    paths.filter(move |path| path.as_ref().map_or(true, |path| is_rule_file(path)))
}

fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "wai") && path.is_file()
}
