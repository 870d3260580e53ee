"""Builds wai and the hand-written code, and installs the peers from their registries."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from harness.race import Argument, Failure

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
TARGET = BENCH / "target"
PEERS = TARGET / "peers"

# With AVX-512 allowed, rustc picks gathers that make contenders up to eight times slower.
CPU = "x86-64-v3" if platform.machine() == "x86_64" else "native"


def folder(name: str) -> Path:
    """Where a workload keeps its inputs. They stay after a run, for profiling."""
    path = TARGET / "work" / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def write(path: Path, text: str) -> Path:
    """Leaves an unchanged file alone, so that nothing is rebuilt."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def is_newer(path: Path, other: Path) -> bool:
    return path.exists() and path.stat().st_mtime > other.stat().st_mtime


def prepare(*command: Argument, cwd: Path = BENCH, **variables: str) -> None:
    """Runs a build or an install, with its progress on standard error."""
    words = list(map(str, command))
    if subprocess.run(words, cwd=cwd, env=os.environ | variables, stdout=sys.stderr).returncode:
        raise Failure(f"`{' '.join(words)}` failed")


def build_native(package: str, workspace: Path) -> Path:
    """Builds a contender with link-time optimisation and vector instructions."""
    target = TARGET / "contenders"
    flags = ["--profile", "native", "--package", package, "--target-dir", str(target)]
    prepare("cargo", "build", *flags, cwd=workspace, RUSTFLAGS=f"-C target-cpu={CPU}")
    return target / "native" / package


@cache
def workspace() -> Path:
    """The bench workspace, with the versions that the root's has locked."""
    shutil.copy(ROOT / "Cargo.lock", BENCH)
    return BENCH


@cache
def handwritten() -> Path:
    return build_native("handwritten", workspace())


@cache
def release() -> Path:
    """The command, the engine and Python's module are built together, to share their crates.

    If `WAI` names a command, nothing is built, and the other two lie beside it.
    """
    if built := os.environ.get("WAI"):
        return (ROOT / built).parent
    packages = [f"--package={name}" for name in ("wai-cli", "engine", "wai-python")]
    flags = ["--release", *packages, "--target-dir", str(TARGET)]
    prepare("cargo", "build", *flags, cwd=ROOT, PYO3_BUILD_EXTENSION_MODULE="1")
    return TARGET / "release"


def engine() -> Path:
    return release() / "engine"


def cli() -> Path:
    return release() / Path(os.environ.get("WAI") or "wai").name


@cache
def package() -> Path:
    """A folder from which the Python package can be imported."""
    staged = shutil.copytree(ROOT / "python/package", TARGET / "python", dirs_exist_ok=True)
    shutil.copy(release() / "libwai_native.so", staged / "wai/_native.abi3.so")
    return staged


def crate(name: str, version: str) -> Path:
    binary = PEERS / "bin" / name
    if not binary.exists():
        places = "--root", PEERS, "--target-dir", PEERS / "build"
        prepare("cargo", "install", name, "--version", version, *places)
    return binary


def debian(*packages: str) -> None:
    if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode:
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        prepare(*apt, "update")
        prepare(*apt, "install", "--yes", "--no-install-recommends", *packages)


def python(peer: str) -> list[Argument]:
    """The command for a script in `peers/`."""
    return [sys.executable, BENCH / "peers" / f"{peer}.py"]
