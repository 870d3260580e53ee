//! Takes plotly.js from the `plotly` crate, and packs it for embedding in pages.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};

const COMPRESSION_LEVEL: u8 = 6;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // Two script elements: plotly.js, and then MathJax, which no page needs.
    let elements = plotly::Plot::offline_js_sources();
    let script = elements.split_once('>').and_then(|(_, rest)| rest.split_once("</script>"));
    let script = script.ok_or("the plotly crate gave no script")?.0;
    let banner = script.split_once("*/").map(|it| it.0).filter(|it| it.contains("plotly.js v"));
    let banner = banner.ok_or("the plotly crate's first script is not plotly.js")?;

    let packed = miniz_oxide::deflate::compress_to_vec_zlib(script.as_bytes(), COMPRESSION_LEVEL);
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    fs::write(out.join("plotly.base64"), BASE64_STANDARD.encode(packed))?;
    fs::write(out.join("plotly.banner"), format!("{banner}*/"))?;
    Ok(())
}
