"""The example that closes the loop with ir-sim."""

import importlib.util
import os
import subprocess
import sys
import unittest

from harness import ROOT, Case

EXAMPLE = ROOT / "examples/irsim"


@unittest.skipUnless(importlib.util.find_spec("irsim"), "one distribution is enough")
class Example(Case):
    def drive(self, steps, *options):
        """The collisions, and the metres driven."""
        command = [
            sys.executable,
            EXAMPLE / "drive.py",
            "--steps",
            str(steps),
            *options,
        ]
        variables = os.environ | {"ROS_DOMAIN_ID": str(self.domain)}
        said = subprocess.check_output(
            command, env=variables, cwd=self.folder, text=True
        )
        words = said.splitlines()[-1].split()
        return int(words[0]), int(words[3])

    def test_a_reckless_controller_collides_without_the_gate_and_never_with_it(self):
        self.assertGreater(self.drive(300, "--no-gate")[0], 2)
        gate = self.gate((EXAMPLE / "rules.wai").read_text(), "--sim-time")
        collisions, metres = self.drive(1200)
        self.assertEqual(collisions, 0)
        self.assertGreater(metres, 15, "it must not be safe by standing still")
        self.assert_replays(gate)
