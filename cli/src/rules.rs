//! The arguments that name a rule file, which every command takes.

use std::path::{Path, PathBuf};

use wai::{CompileError, Loaded};

use crate::files::{Outputs, claim};
use crate::output::{Failure, Output, Problem};

#[derive(clap::Args)]
pub struct RuleFile {
    /// A .wai file
    pub file: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(clap::Args)]
pub struct Overrides {
    /// Give a `const` another value, such as MARGIN=50cm
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub overrides: Vec<(String, String)>,
}

impl RuleFile {
    pub fn overrides(&self) -> &[(String, String)] {
        &self.overrides.overrides
    }

    /// Compiles it, once the outputs are known to be writable and to replace none of its files or
    /// of the `recordings`. The inner error is that it does not compile.
    pub fn load_for(
        &self,
        outputs: &Outputs<'_>,
        recordings: &[PathBuf],
        out: &mut Output,
    ) -> Result<Result<Loaded, Failure>, Problem> {
        let loaded = self.load(out);
        let files = match &loaded {
            Ok(Loaded { files, .. }) | Err(Failure::Compile(CompileError { files, .. })) => {
                &files[..]
            }
            Err(_) => &[],
        };
        let sources = files.iter().map(|file| Path::new(&file.path)).chain([self.file.as_path()]);
        claim(sources, recordings, outputs).map(|()| loaded)
    }

    /// Compiles it and shows its warnings.
    pub fn load(&self, out: &mut Output) -> Result<Loaded, Failure> {
        self.overrides.load(&self.file, out)
    }
}

/// For a command that judges a real system's events, which do not hold a model's draws.
pub fn refuse_model(loaded: Loaded, command: &str) -> Result<Loaded, Failure> {
    let Some(model) = &loaded.program.model else { return Ok(loaded) };
    let (path, step) = (&loaded.files[0].path, &loaded.program.schema[model.step].name);
    let message =
        format!("{path} is a model, which makes its own `{step}`; `wai {command}` takes rules");
    let help = "keep the rules in a file of their own, and `use` it in the model";
    Err(Problem { help: Some(help.into()), ..Problem::new("model", message) }.into())
}

impl Overrides {
    pub fn load(&self, file: &Path, out: &mut Output) -> Result<Loaded, Failure> {
        let loaded = wai::load(file, &self.overrides).map_err(Failure::Compile)?;
        out.diagnostics(&loaded.warnings, &loaded.files);
        out.sources.push(loaded.files.clone());
        Ok(loaded)
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}
