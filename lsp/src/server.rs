//! The protocol. A handler changes the workspace before it first waits, so edits keep their order.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::{Value, json};
use tokio::sync::Notify;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, LanguageServer};

use crate::analysis::Analysis;
use crate::capabilities::capabilities;
use crate::features::{actions, colours, completion, hints, hover, outline, references, signature};
use crate::jobs;
use crate::workspace::{Workspace, path_of};

#[derive(Clone)]
pub struct Backend(Arc<Shared>);

pub struct Shared {
    pub client: Client,
    workspace: Mutex<Workspace>,
    /// Wakes the task that sends diagnostics.
    pub changed: Notify,
    pub settings: OnceLock<InitializeParams>,
}

impl std::ops::Deref for Backend {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Backend {
    pub fn start(client: Client) -> Backend {
        let (workspace, changed, settings) = Default::default();
        let backend = Backend(Arc::new(Shared { client, workspace, changed, settings }));
        tokio::spawn(backend.clone().publish());
        backend
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One task sends all diagnostics, so they keep their order, and a burst of edits is compiled
    /// once.
    async fn publish(self) {
        loop {
            self.changed.notified().await;
            let news = self.workspace().news();
            for PublishDiagnosticsParams { uri, diagnostics, version } in news {
                self.client.publish_diagnostics(uri, diagnostics, version).await;
            }
            #[cfg(feature = "verify")]
            jobs::proofs::start_due(&self);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Workspace)) {
        change(&mut self.workspace());
        self.changed.notify_one();
    }

    fn ask<T>(
        &self,
        document: &TextDocumentIdentifier,
        answer: impl FnOnce(&Analysis) -> Option<T>,
    ) -> Result<Option<T>> {
        Ok(self.workspace().root(&path_of(&document.uri)).and_then(|root| answer(&root.analysis)))
    }

    fn ask_at<T>(
        &self,
        at: &TextDocumentPositionParams,
        answer: impl FnOnce(&Analysis, usize) -> Option<T>,
    ) -> Result<Option<T>> {
        self.ask(&at.text_document, |it| answer(it, it.text().byte(at.position)))
    }
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let folders = params.workspace_folders.iter().flatten();
        self.workspace().folders = folders.map(|folder| path_of(&folder.uri).into()).collect();
        self.settings.get_or_init(|| params);
        let info =
            ServerInfo { name: "wai".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        Ok(InitializeResult {
            capabilities: capabilities(),
            server_info: Some(info),
            ..Default::default()
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        let workspace = self.settings.get().and_then(|it| it.capabilities.workspace.as_ref());
        if workspace.and_then(|it| it.did_change_watched_files?.dynamic_registration) == Some(true)
        {
            let watch = Registration {
                id: "sources".into(),
                method: "workspace/didChangeWatchedFiles".into(),
                register_options: Some(json!({ "watchers": [
                    { "globPattern": "**/*.{wai,msg,urdf}" },
                    // A folder that moves is reported, and the files in it are not.
                    { "globPattern": "**", "kind": WatchKind::Create | WatchKind::Delete },
                ] })),
            };
            let client = self.client.clone();
            // Should the editor refuse, a module that changes on disk is read at the next edit.
            tokio::spawn(async move { client.register_capability(vec![watch]).await });
        }
    }

    async fn shutdown(&self) -> Result<()> {
        *self.workspace() = Workspace::default();
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.update(|it| it.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let document = params.text_document;
        self.update(|it| it.change(&document.uri, document.version, params.content_changes));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.update(|it| it.close(&params.text_document.uri));
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.update(|it| params.changes.iter().for_each(|file| it.touch(&path_of(&file.uri))));
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.ask_at(&params.text_document_position, completion::complete)
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.ask_at(&params.text_document_position_params, signature::help)
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.ask_at(&params.text_document_position_params, hover::hover)
    }

    async fn goto_definition(
        &self,
        params: GotoDefinitionParams,
    ) -> Result<Option<GotoDefinitionResponse>> {
        self.ask_at(&params.text_document_position_params, |analysis, byte| {
            Some(analysis.locate(&analysis.name_at(byte)?.definition)?.into())
        })
    }

    async fn document_highlight(
        &self,
        params: DocumentHighlightParams,
    ) -> Result<Option<Vec<DocumentHighlight>>> {
        self.ask_at(&params.text_document_position_params, references::highlights)
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        let (at, context) = (&params.text_document_position, params.context);
        Ok(references::find(&mut self.workspace(), at, context.include_declaration))
    }

    async fn prepare_rename(
        &self,
        params: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResponse>> {
        let answer = self.ask_at(&params, references::prepare_rename)?;
        answer.transpose().map_err(Error::invalid_params)
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let at = &params.text_document_position;
        let edit = references::rename(&mut self.workspace(), at, &params.new_name);
        edit.map(Some).map_err(Error::invalid_params)
    }

    async fn document_symbol(
        &self,
        params: DocumentSymbolParams,
    ) -> Result<Option<DocumentSymbolResponse>> {
        self.ask(&params.text_document, |it| Some(outline::symbols(it).into()))
    }

    async fn symbol(
        &self,
        params: WorkspaceSymbolParams,
    ) -> Result<Option<WorkspaceSymbolResponse>> {
        let found = outline::search(&self.workspace(), &params.query);
        Ok(Some(WorkspaceSymbolResponse::Nested(found)))
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.ask(&params.text_document, |it| Some(outline::folds(it)))
    }

    async fn semantic_tokens_full(
        &self,
        params: SemanticTokensParams,
    ) -> Result<Option<SemanticTokensResult>> {
        self.ask(&params.text_document, |it| Some(colours::tokens(it, 0..usize::MAX).into()))
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokensRangeResult>> {
        let range = params.range;
        self.ask(&params.text_document, |it| {
            Some(colours::tokens(it, it.text().bytes(range)).into())
        })
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.ask(&params.text_document, |it| Some(hints::hints(it, it.text().bytes(params.range))))
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let document = &params.text_document;
        self.ask(document, |it| Some(actions::fixes(it, &document.uri, params.range)))
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let document = &params.text_document;
        self.ask(document, |it| Some(actions::lenses(it, &document.uri)))
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.ask(&params.text_document, actions::format)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        jobs::execute(self, params).await.map_err(Error::invalid_params)
    }
}
