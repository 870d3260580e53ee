"""`wai inspect` and `wai init` on a live robot."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness import BEST_EFFORT, DOMAINS, LATCHED, LaserScan, Peer, Twist, scan, twist
from lifecycle_msgs.msg import State


class Listening(unittest.TestCase):
    def setUp(self):
        self.domain = next(DOMAINS)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *arguments):
        variables = {
            "ROS_DOMAIN_ID": str(self.domain),
            "LD_PRELOAD": os.environ["WAI_ROS_PRELOAD"],
        }
        return subprocess.Popen(
            [os.environ["WAI"], *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def output(self, process):
        out, err = process.communicate()
        self.assertEqual(process.returncode, 0, out + err)
        return out

    def test_a_live_robot_is_listed_and_drafted(self):
        robot = Peer(self.domain)
        self.addCleanup(robot.close)
        scans = robot.publisher("/scan", LaserScan, BEST_EFFORT)
        commands = robot.publisher("/cmd_vel", Twist)
        robot.publisher("/mode", State, LATCHED).publish(State(id=3, label="active"))
        live = ["--ros2", "--listen", "4s"]
        listeners = [
            self.start("inspect", *live, "--format", "json"),
            self.start("inspect", *live, "scan", "--format", "json"),
            self.start("init", *live),
        ]
        while any(listener.poll() is None for listener in listeners):
            scans.publish(scan(2))
            commands.publish(twist(0.2))
            time.sleep(0.05)
        listed, fields, draft = map(self.output, listeners)

        topics = {line["topic"]: line for line in map(json.loads, listed.splitlines())}
        self.assertEqual(topics["/scan"]["type"], "sensor_msgs/msg/LaserScan")
        self.assertGreater(topics["/cmd_vel"]["count"], 1)
        self.assertEqual(topics["/mode"]["count"], 1)
        self.assertIn('"field":"ranges[]","type":"f32","unit":"m"', fields)
        self.assertIn('action cmd_vel: Twist from "/cmd_vel"', draft)
        self.assertIn("cmd_vel.linear.x in 0 m/s..0.25 m/s", draft)
        self.assertIn("clearance(scan) >= 1.5 m", draft)
        self.assertIn('type State from "lifecycle_msgs/msg/State"', draft)
        (self.folder / "rules.wai").write_text(draft)
        self.output(self.start("check", "rules.wai"))

    def test_an_empty_domain_is_named(self):
        listener = self.start("init", "--ros2", "--listen", "300ms", "--topic", "none")
        self.assertIn(f"in domain {self.domain}", listener.communicate()[1])
        self.assertEqual(listener.returncode, 2)
