//! How two programs differ, judged by their structure alone.

mod arrays;
mod fingerprint;
mod likeness;
mod structure;

pub use self::arrays::array_sources;
pub use self::fingerprint::{Fingerprints, hash};
pub use self::likeness::{only_holds_back, same_fallback};
pub use self::structure::Structure;
