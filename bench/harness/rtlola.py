"""RTLola as a contender: compiled by rtlola2rust, and interpreted by rtlola-cli."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import tools
from harness.race import Contender, Result, process, self_timed

# Its default output allocates a `Vec` of verdicts for each event. Its embedded output, with every
# buffer at its least, does not.
VARIANTS = {
    "rtlola2rust": "",
    "rtlola2rust, no_std": "--no-std --max-verdict-periodic 1 --max-closed 0",
}

MANIFEST = """\
[workspace]

[package]
name = "{name}"
edition = "2021"

[dependencies]
bench-common = {{ path = "{common}" }}
heapless = "0.8"

[profile.native]
inherits = "release"
lto = true
codegen-units = 1
panic = "abort"
"""

# Appended to each monitor, whose fields are private.
DRIVER = """
pub fn run(table: &bench_common::Table) -> bench_common::Result<()> {{
    use core::time::Duration;
    let rows = table.map([{quoted}], |[{names}]| ({values},))?;
    bench_common::measure(|| Ok(()), |()| {{
        let mut monitor = Monitor::new(Duration::ZERO);
        let mut tally = bench_common::Tally::default();
        for (step, &({names},)) in (0..).zip(&rows) {{
            let verdicts = monitor.accept_event(Event {{ {fields} }}, Duration::from_secs(step));
            let verdict = verdicts.map_err(|_| "monitor error")?[0].verdict.ok_or("no verdict")?;
            {record};
        }}
        Ok(tally)
    }})
}}
"""

MAIN = """\
#![allow(warnings)]
{modules}
fn main() -> bench_common::Result<()> {{
    let arguments: Vec<String> = std::env::args().collect();
    let table = bench_common::Table::load(&arguments[2])?;
    match arguments[1].as_str() {{
        {arms}
        _ => Err("no such monitor".into()),
    }}
}}
"""


@dataclass(frozen=True)
class Spec:
    inputs: list[str]
    input_type: str
    # The streams that `verdict` reads.
    streams: list[str]

    def text(self, *last: str) -> str:
        inputs = [f"input {name}: {self.input_type}" for name in self.inputs]
        return "\n".join(["import math", *inputs, *self.streams, *last, ""])


def compiled(
    folder: Path, specs: Mapping[str, Spec], record: str
) -> Callable[[str, Path], dict[str, Contender]]:
    """Builds one program from the specs, each of which has an output named `verdict`.

    `record` is the Rust that adds `verdict` to `tally`. Returns what gives the contenders for a
    spec's name and a table.
    """
    generate = tools.crate("rtlola2rust", "0.1.0")
    crate, package = folder / "rtlola2rust", f"rtlola-{folder.name}"
    modules = []
    for name, spec in specs.items():
        source = tools.write(crate / f"{name}.lola", spec.text())
        convert = "{} != 0.0" if spec.input_type == "Bool" else "{}"
        driver = DRIVER.format(
            quoted=", ".join(f'"{field}"' for field in spec.inputs),
            names=", ".join(spec.inputs),
            values=", ".join(map(convert.format, spec.inputs)),
            fields=", ".join(f"{field}: Some({field})" for field in spec.inputs),
            record=record,
        )
        for index, flags in enumerate(VARIANTS.values()):
            modules.append(f"{name}_{index}")
            module = crate / f"src/{modules[-1]}.rs"
            options = f"--optimize --overwrite --output-streams verdict {flags}".split()
            # Its output differs from run to run, so a monitor is made again only with a reason.
            if tools.is_newer(module, source) and module.read_text().endswith(driver):
                continue
            tools.prepare(generate, source, *options, cwd=crate)
            module.parent.mkdir(exist_ok=True)
            module.write_text((crate / "main.rs").read_text() + driver)
    main = MAIN.format(
        modules="".join(f"mod {module};" for module in modules),
        arms="".join(f'"{module}" => {module}::run(&table),' for module in modules),
    )
    tools.write(crate / "src/main.rs", main)
    tools.write(crate / "Cargo.toml", MANIFEST.format(name=package, common=tools.BENCH / "common"))
    binary = tools.build_native(package, crate)
    return lambda name, table: {
        variant: self_timed(binary, f"{name}_{index}", table)
        for index, variant in enumerate(VARIANTS)
    }


def interpreted(
    path: Path, spec: Spec, when: str, trace: Path, read: Callable[[list[int]], Result]
) -> Contender:
    """The whole process, writing only the verdicts of which `when` is true, as buffered CSV.

    That costs no more than its silent mode. `read` gets them as integers, with 1 for true.
    """
    value = "1" if spec.input_type == "Bool" else "verdict"
    tools.write(path, spec.text(f"#[public] output finding eval when {when} with {value}"))
    binary = tools.crate("rtlola-cli", "0.1.2")
    options = "--offline relative --output-format csv --output-file /dev/stdout".split()

    def findings(text: str) -> Result:
        return read([int(line.partition(",")[2]) for line in text.splitlines()[1:]])

    # On one core its two threads take about a quarter less CPU time.
    pinned = "taskset", "--cpu-list", min(os.sched_getaffinity(0)), binary
    return process(*pinned, "monitor", path, "--csv-in", trace, *options, read=findings)
