"""Checks properties of a PRISM model with Storm, and prints `=`, the CPU seconds and the answers.

Usage: storm_check.py MODEL PROPERTIES sparse|sound|hybrid SECONDS

Starting Python and loading Storm are not timed. After SECONDS it ends with no answer.
"""

import os
import signal
import sys
import time

import stormpy


def check(path: str, text: str, form: str) -> list[float]:
    engine = stormpy.Engine.HYBRID if form == "hybrid" else stormpy.Engine.SPARSE
    environment = stormpy.environments.sound() if form == "sound" else stormpy.Environment()
    environment.dd().sylvan().number_of_threads = 1
    program = stormpy.parse_prism_program(path)
    questions = stormpy.parse_properties(text, program)
    building = environment if form == "hybrid" else None
    model = stormpy.build_model(program, questions, engine=engine, environment=building)
    answers = []
    for question in questions:
        result = stormpy.model_checking(
            model, question, only_initial_states=True, engine=engine, environment=environment
        )
        answers.append(float(stormpy.filter_initial_states(result, model).get_max()))
    return answers


def main() -> None:
    path, text, form, seconds = sys.argv[1:]
    # No handler of Python's runs while Storm does, so the limit ends a child.
    if os.fork():
        status = os.waitstatus_to_exitcode(os.wait()[1])
        sys.exit(status not in (0, -signal.SIGPROF))
    signal.setitimer(signal.ITIMER_PROF, min(float(seconds), 600))
    began = time.process_time()
    answers = check(path, text, form)
    print("=", time.process_time() - began, *answers)


main()
