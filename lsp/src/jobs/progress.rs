//! How far a job has got, in the editor's status bar.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::time::Duration;

use tokio::time::timeout;
use tower_lsp_server::ls_types::ProgressToken;

use crate::server::Backend;

/// Between two reports. A job that is quicker shows none.
const PERIOD: Duration = Duration::from_millis(250);

static NEXT_TOKEN: AtomicI32 = AtomicI32::new(0);

/// A percentage, which clones share.
#[derive(Clone, Default)]
pub(super) struct Progress(Arc<AtomicU32>);

impl Progress {
    pub fn set(&self, done: u64, all: u64) {
        self.0.store((100 * done / all.max(1)).min(100) as u32, Ordering::Relaxed);
    }

    /// Waits for `job`, and meanwhile reports to an editor that can show it.
    pub async fn show<T>(
        self,
        backend: &Backend,
        title: String,
        job: impl Future<Output = T>,
    ) -> T {
        let mut job = pin!(job);
        if let Ok(result) = timeout(PERIOD, &mut job).await {
            return result;
        }
        let window = backend.settings.get().and_then(|it| it.capabilities.window.as_ref());
        let token = ProgressToken::Number(NEXT_TOKEN.fetch_add(1, Ordering::Relaxed));
        if window.and_then(|it| it.work_done_progress) != Some(true)
            || backend.client.create_work_done_progress(token.clone()).await.is_err()
        {
            return job.await;
        }
        let bar = backend.client.progress(token, title).with_percentage(0).begin().await;
        loop {
            let percent = self.0.load(Ordering::Relaxed);
            bar.report_with_message(format!("{percent} %"), percent).await;
            if let Ok(result) = timeout(PERIOD, &mut job).await {
                bar.finish().await;
                return result;
            }
        }
    }
}
