"""Typed rules that keep autonomous robots within bounds. See docs/python.md."""

from wai._events import Event
from wai._explore import Exploration
from wai._frame import Frame
from wai._native import VERSION, Decision, Gate, Notice, Step
from wai._proofs import Answer, Comparison, Verification
from wai._results import Fleet, Run
from wai._rules import Rules, compile, diff, load
from wai._stress import Stress
from wai.errors import CompileError, Error, InputError, WaiWarning

__version__ = VERSION

__all__ = [
    "Answer",
    "Comparison",
    "CompileError",
    "Decision",
    "Error",
    "Event",
    "Exploration",
    "Fleet",
    "Frame",
    "Gate",
    "InputError",
    "Notice",
    "Rules",
    "Run",
    "Step",
    "Stress",
    "Verification",
    "WaiWarning",
    "compile",
    "diff",
    "load",
]
