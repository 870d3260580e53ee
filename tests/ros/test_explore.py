"""`wai explore --ros2` on the nodes of subject.py."""

import json
import os
import subprocess
import sys

from geometry_msgs.msg import Twist
from harness import ROOT, Case
from sensor_msgs.msg import LaserScan

RULES = """
use std.ros.geometry_msgs.Twist
use std.ros.sensor_msgs.LaserScan
use std.lidar.clearance
event scan: LaserScan from "scan" stale 500 ms
action cmd: Twist from "cmd_vel_raw" to "cmd_vel" stale 500 ms fallback zero
hard rule keep_clear: if clearance(scan) < 30 cm then cmd.linear.x <= 0 m/s
hard rule top_speed: cmd.linear.x <= 1 m/s
"""
SCAN = {
    "event": "scan",
    "angle_min": -1.0,
    "angle_increment": 0.05,
    "range_min": 0.05,
    "range_max": 8,
    "ranges": [3] * 41,
}
NEAR = ["--domain=scan.obstacle.range=0.1..0.5"]
WALL = ["--domain=scan.obstacle.range=0.1..0.2", "--domain=scan.obstacle.width=1..2"]
SIMULATED = ["--ros-args", "-p", "use_sim_time:=true"]


class Explore(Case):
    def wai(self, *words):
        done = subprocess.run(
            [os.environ["WAI"], "--format=json", *words],
            cwd=self.folder,
            env=os.environ | self.variables | {"OWN_DOMAIN": str(self.domain)},
            capture_output=True,
            check=False,
        )
        self.lines = [json.loads(line) for line in done.stdout.splitlines()]
        return done.returncode

    def explore(self, node, *options, rules=RULES, timeout="20s"):
        (self.folder / "rules.wai").write_text(rules)
        drive = (json.dumps({"time": at / 10, **SCAN}) + "\n" for at in range(20))
        (self.folder / "drive.jsonl").write_text("".join(drive))
        return self.wai(
            *["explore", "rules.wai", "--ros2", "--from=drive.jsonl", "--jobs=1"],
            *["--vary=obstacle", "--steps=2", f"--timeout={timeout}", *options],
            *["--", sys.executable, ROOT / "tests/ros/subject.py", *node],
        )

    def of_kind(self, kind):
        return [line for line in self.lines if line["kind"] == kind]

    def said(self):
        return "\n".join(it["message"] for it in self.lines if "message" in it)

    def test_a_missed_pole_is_found_and_the_robot_hears_nothing(self):
        heard = [
            self.peer.subscribe("/cmd_vel", Twist),
            self.peer.subscribe("/scan", LaserScan),
        ]
        self.assertEqual(
            self.explore(["coarse"], "--budget=120", "--traces=t", *NEAR), 1
        )
        self.assertEqual((self.said(), heard), ("", [[], []]))
        example = self.of_kind("counterexample")[0]
        self.assertEqual(example["violated"], ["keep_clear"])
        self.assertEqual(example["confirmed"], example["replays"])
        ranges = example["events"]["scan"]["ranges"]
        self.assertTrue(min(ranges) < 0.3 and min(ranges[::10]) >= 0.35, ranges)
        self.assertEqual(self.wai("run", "rules.wai", "t/round1-1.jsonl"), 1)
        self.assertEqual(self.of_kind("action")[-1]["violated"], ["keep_clear"])

    def test_a_node_that_picks_the_robots_domain_does_not_reach_it(self):
        motors = self.peer.subscribe("/cmd_vel", Twist)
        self.assertEqual(self.explore(["wilful"], timeout="500ms"), 2)
        self.assertIn("no node joined its domain", self.said())
        self.assertEqual(motors, [])

    def test_a_shared_network_still_has_another_domain(self):
        motors = self.peer.subscribe("/cmd_vel", Twist)
        self.assertEqual(
            self.explore(["careful"], "--shared-network", "--budget=30", *NEAR), 0
        )
        self.assertIn("hears nothing on `/pause`", self.said())
        self.assertEqual(motors, [])

    def test_a_timer_is_judged_on_the_scan_that_it_has_seen(self):
        self.assertEqual(self.explore(["timer", *SIMULATED], "--budget=80", *NEAR), 0)
        self.assertEqual(self.said(), "")
        speeds = self.of_kind("region")[-1]["bounds"]["cmd.linear.x"]
        self.assertIn(speeds[1], (0.0, 0.4))

    def test_a_wall_timer_is_waited_for(self):
        # By the wall clock each scan is decades old, so it speeds where it does not stop.
        self.explore(["timer"], "--budget=20", *NEAR)
        self.assertIn("publishes by the wall clock", self.said())
        violated = {
            name for it in self.of_kind("counterexample") for name in it["violated"]
        }
        self.assertEqual(violated, {"top_speed"})

    def test_every_command_of_a_step_is_judged(self):
        self.assertEqual(self.explore(["twice"], "--budget=1"), 1)
        self.assertIn("top_speed", self.of_kind("counterexample")[0]["violated"])

    def test_a_restart_makes_it_forget(self):
        options = "--budget=2", "--domain=scan.obstacle.range=1..2"
        self.assertEqual(self.explore(["ageing"], *options), 1)
        self.assertEqual(self.explore(["ageing"], "--restart", *options), 0)

    def test_a_crash_is_a_fault(self):
        self.assertEqual(self.explore(["brittle"], "--budget=1", *WALL), 1)
        self.assertEqual(self.of_kind("fault")[0]["fault"], "crash")
        self.assertIn("cannot cope", self.said())

    def test_a_hang_is_never_taken_for_silence(self):
        self.assertEqual(
            self.explore(["stubborn"], "--budget=1", *WALL, timeout="2s"), 1
        )
        self.assertEqual(self.of_kind("fault")[0]["fault"], "hang")
        self.explore(
            ["drowsy"], "--budget=4", "--domain=scan.obstacle.range=1..2", timeout="2s"
        )
        self.assertIn("so it was started again", self.said())

    def test_a_node_of_another_type_is_refused(self):
        rules = RULES.replace("Twist", "TwistStamped").replace("cmd.", "cmd.twist.")
        self.assertEqual(self.explore(["coarse"], rules=rules), 2)
        self.assertIn("`/cmd_vel` as `geometry_msgs/msg/Twist`", self.said())
