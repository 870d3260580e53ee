"""The gate as a node among others, some of which misbehave."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point32, Twist, TwistStamped, Vector3
from harness import (
    BEST_EFFORT,
    LATCHED,
    LIMIT,
    ROOT,
    TURTLEBOT,
    Case,
    scan,
    twist,
    wait,
)
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JoyFeedback, LaserScan, PointCloud2
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

STAMPED = """
use std.ros.geometry_msgs.TwistStamped
action cmd: TwistStamped from "cmd_vel_raw" to "cmd_vel" stale 500 ms fallback zero
rule cap: limit cmd.twist.linear.x in -1 m/s..1 m/s
"""
FLEET = """
type Drive from "sensor_msgs/msg/JoyFeedback" { kind: u8, id: u8, intensity: f32<m/s> }
action cmd: Drive from "raw" to "drive" stale never
  fallback { kind: 0, id: cmd.id, intensity: 0 m/s }
hard rule top_speed for each id: cmd.intensity <= 1 m/s
"""
HUNG = """
import rclpy, os, signal
from geometry_msgs.msg import Twist
rclpy.init()
node = rclpy.create_node("hung")
node.create_subscription(Twist, "/cmd_vel", lambda _: os.kill(os.getpid(), signal.SIGSTOP), 1)
rclpy.spin(node)
"""


class Messages(Case):
    def test_a_passed_message_keeps_its_bytes_and_a_malformed_one_is_blocked(self):
        raw = self.peer.subscribe("/cmd_vel", Twist, raw=True)
        gate = self.moving()
        odd = serialize_message(Twist(linear=Vector3(x=0.25, y=-0.0, z=5e-324)))
        self.propose(odd)
        wait(lambda: raw[-1] == odd)
        self.propose(odd[:28])
        wait(lambda: self.speeds()[-1] == 0)
        self.assertIn("shorter than its type", gate.told("malformed"))
        self.assert_replays(gate)

    def test_the_fallback_is_repeated_until_the_next_release_and_sent_at_the_end(self):
        self.connect()
        gate = self.gate(LIMIT, "--discovery-time", "10min")
        wait(lambda: self.speeds()[:3] == [0, 0, 0], lambda: self.propose(twist(0.5)))
        self.assertEqual(set(self.speeds()), {0})
        gate.stop()
        gate = self.gate(LIMIT)
        self.reach(0.5)
        self.propose(twist(2))
        wait(lambda: self.speeds()[-3:] == [0, 0, 0])
        self.reach(0.25)
        time.sleep(0.4)
        self.assertEqual(self.speeds()[-1], 0.25)
        gate.stop()
        wait(lambda: self.speeds()[-1] == 0)

    def test_each_keys_fallback_is_repeated_until_its_next_release(self):
        gate = self.gate(FLEET)
        propose = self.peer.publisher("/raw", JoyFeedback).publish
        motors = self.peer.subscribe("/drive", JoyFeedback)

        def speeds(robot):
            return [each.intensity for each in motors if each.id == robot]

        def drive(robot, speed):
            message = JoyFeedback(id=robot, intensity=speed)
            wait(lambda: speeds(robot)[-1:] == [speed], lambda: propose(message))

        for robot in (1, 2, 3):
            drive(robot, 0.5)
        for robot in (1, 2):
            propose(JoyFeedback(id=robot, intensity=2.0))
        drive(3, 0.25)
        wait(lambda: all(speeds(it)[-3:] == [0, 0, 0] for it in (1, 2)))
        drive(1, 0.25)
        time.sleep(0.4)
        self.assertEqual([speeds(it)[-1] for it in (1, 2, 3)], [0.25, 0, 0.25])
        gate.stop()
        wait(lambda: all(speeds(it)[-3:] == [0, 0, 0] for it in (1, 2, 3)))

    def test_a_command_that_waited_out_a_stall_is_not_released(self):
        gate = self.moving(LIMIT, "--max-delay", "700ms")
        self.reach(0.4)
        gate.process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        self.propose(twist(0.9))
        time.sleep(1)
        gate.process.send_signal(signal.SIGCONT)
        gate.told("late")
        self.reach(0.25)
        self.assertNotIn(0.9, self.speeds())
        self.assert_replays(gate)

    def test_a_subscriber_that_hangs_silences_no_other(self):
        variables = os.environ | {"ROS_DOMAIN_ID": str(self.domain)}
        hung = self.own(subprocess.Popen([sys.executable, "-c", HUNG], env=variables))
        gate = self.moving()
        status = Path(f"/proc/{hung.pid}/status")
        wait(
            lambda: "(stopped)" in status.read_text(), lambda: self.propose(twist(0.5))
        )
        for burst in range(10):
            for _ in range(150):
                self.propose(twist(0.5))
            self.reach(burst / 100)
        self.assertEqual(gate.lines("not-sent"), [])

    def test_what_the_gate_itself_sends_is_stamped_now(self):
        self.gate(STAMPED)
        propose = self.peer.publisher("/cmd_vel_raw", TwistStamped).publish
        motors = self.peer.subscribe("/cmd_vel", TwistStamped)
        header = Header(stamp=Time(sec=7), frame_id="base_link")
        old = TwistStamped(header=header, twist=twist(3))
        wait(lambda: any(it.twist == twist(1) for it in motors), lambda: propose(old))
        modified = next(it for it in motors if it.twist == twist(1))
        wait(lambda: [each.twist for each in motors[-2:]] == [Twist(), Twist()])
        last = motors[-2:]
        for message in modified, *last:
            self.assertEqual(message.header.frame_id, "base_link")
            self.assertAlmostEqual(message.header.stamp.sec, time.time(), delta=60)
        self.assertNotEqual(last[0].header.stamp, last[1].header.stamp)

    def test_a_rewritten_trajectory_keeps_its_start_time(self):
        self.gate("""
            use std.ros.trajectory_msgs.JointTrajectory
            action plan: JointTrajectory from "raw" to "plan" fallback none
            rule slow: limit plan.points[0].velocities in -1 rad/s..1 rad/s
        """)
        propose = self.peer.publisher("/raw", JointTrajectory).publish
        arm = self.peer.subscribe("/plan", JointTrajectory)
        for start in Time(sec=2_000_000_000, nanosec=5), Time():
            point = JointTrajectoryPoint(velocities=[3.0, 0.5])
            plan = JointTrajectory(header=Header(stamp=start), points=[point])
            wait(
                lambda start=start: arm and arm[-1].header.stamp == start,
                lambda plan=plan: propose(plan),
            )
            self.assertEqual(list(arm[-1].points[0].velocities), [1, 0.5])

    def test_messages_of_several_megabytes_pass_both_ways(self):
        gate = self.gate("""
            use std.ros.sensor_msgs.PointCloud2
            action cloud: PointCloud2 from "raw" to "cloud" fallback none
            hard rule flat: cloud.height == 1
        """)
        publisher = self.peer.publisher("/raw", PointCloud2)
        passed = self.peer.subscribe("/cloud", PointCloud2)
        small = PointCloud2(height=1)
        wait(lambda: passed, lambda: publisher.publish(small))
        large = [PointCloud2(height=1, data=os.urandom(size << 20)) for size in (4, 3)]
        for cloud in large[0], PointCloud2(height=2), large[1], small:
            publisher.publish(cloud)
        wait(lambda: passed[-3:] == [*large, small])
        self.assertEqual(gate.lines("malformed") + gate.lines("log-failed"), [])

    def test_fields_written_in_the_file_take_their_type_from_the_graph(self):
        self.moving("""
            type V { x: f64<m/s>, y: f64<m/s>, z: f64<m/s> }
            action cmd { linear: V, angular: V } from "cmd_vel_raw" to "cmd_vel"
              stale never fallback zero
            hard rule top_speed: cmd.linear.x <= 1 m/s
        """)
        self.propose(twist(2))
        wait(lambda: self.speeds()[-1] == 0)

    def test_a_dry_run_publishes_nothing(self):
        gate = self.gate(LIMIT, "--dry-run")
        self.connect()
        wait(lambda: len(gate.lines("action")) > 5, lambda: self.propose(twist(0.5)))
        gate.stop()
        self.assertEqual(self.motors, [])

    def test_simulated_time_drives_deadlines_and_may_jump_back(self):
        gate = self.gate(TURTLEBOT, "--ros-args", "-p", "use_sim_time:=true")
        self.connect()
        clock = self.peer.publisher("/clock", Clock, BEST_EFFORT)
        lidar = self.peer.publisher("/scan", LaserScan)

        def tell(seconds):
            clock.publish(Clock(clock=Time(sec=seconds)))

        def drive_at(seconds):
            tell(seconds)
            lidar.publish(scan(2))
            self.propose(twist(0.2))

        wait(lambda: self.speeds()[-1:] == [0.2], lambda: drive_at(100))
        time.sleep(0.8)
        self.assertEqual(self.speeds()[-1], 0.2)
        gate.told("restart", lambda: tell(10))
        self.propose(twist(0.2))
        wait(lambda: gate.lines("action")[-1]["unknown"] == ["keep_clear"])
        wait(lambda: self.speeds()[-1] == 0.2, lambda: drive_at(10))
        time.sleep(0.2)
        wait(lambda: gate.lines("revoke")[-1]["time"] == 10.5, lambda: tell(11))
        self.assert_replays(gate)

    def test_a_reload_misses_no_message(self):
        gate = self.moving()
        (gate.folder / "rules.wai").write_text(LIMIT.replace("100 cm", "90 cm"))
        gate.process.send_signal(signal.SIGUSR2)
        sent = []

        def propose_more():
            for _ in range(10):
                sent.append(-1.0 - len(sent))
                self.propose(twist(sent[-1]))
            wait(lambda: self.speeds()[-1] == sent[-1])

        gate.told("reloaded", propose_more)
        propose_more()
        self.assertEqual(self.speeds()[-len(sent) :], sent)
        self.assert_replays(gate)


class Graph(Case):
    def test_what_is_wrong_in_the_graph_is_named(self):
        gate = self.gate(TURTLEBOT)
        diagnostics = self.peer.subscribe("/diagnostics", DiagnosticArray)
        self.peer.publisher("/cmd_vel_raw", Point32)
        self.peer.publisher("/base_scan", LaserScan)
        self.peer.publisher("/cmd_vel", Twist)
        self.peer.subscribe("/cmd_vel", Twist, LATCHED)
        self.assertRegex(gate.told("wrong-type"), "msg/Point32`.*msg/Twist`")
        self.assertRegex(gate.told("unmatched-qos"), "/cmd_vel.*Durability")
        self.assertIn("/cmd_vel", gate.told("rival-publisher"))
        wait(lambda: "`/scan`; `/base_scan`" in gate.told("no-publisher"))
        wait(lambda: diagnostics and len(diagnostics[-1].status) == 5)
        overall = diagnostics[-1].status[0]
        self.assertEqual((overall.name, overall.level), ("wai_gate", b"\2"))
        self.assertEqual(gate.stop(), 1)

    def test_it_joins_the_graph_under_its_name_and_remaps_once(self):
        remaps = ["__ns:=/left", "__node:=guard", "guard:cmd_vel:=/wheels"]
        remaps += ["/wheels:=/astray", "other:cmd_vel_raw:=/astray"]
        words = [word for remap in remaps for word in ("--ros-args", "-r", remap)]
        gate = self.gate(LIMIT, *words, "--log-level", "warn", "--")
        self.connect("/left/cmd_vel_raw", "/wheels")
        self.reach(0.5)
        node = self.peer.node
        wait(lambda: ("guard", "/left") in node.get_node_names_and_namespaces())
        self.assertIn(os.environ["ROS_DISTRO"], gate.told("ready"))
        self.assert_replays(gate)

    def test_its_memory_is_locked_where_that_is_allowed(self):
        gate = self.moving()
        status = Path(f"/proc/{gate.process.pid}/status").read_text()
        sizes = {
            it.split(":")[0]: it.split()[-2] for it in status.splitlines() if "kB" in it
        }
        gate.told("ready")
        self.assertEqual(sizes["VmLck"] == "0", bool(gate.lines("unlocked")))
        self.assertLess(int(sizes["VmRSS"]), 600 << 10)

    def test_the_systemd_unit_starts_it(self):
        unit = (ROOT / "deploy/wai-gate@.service").read_text()
        command = unit.split("ExecStart=")[1].splitlines()[0].replace("$$", "$")
        (self.folder / "rules.wai").write_text(LIMIT)
        (self.folder / "setup.bash").write_text(
            f"export AMENT_PREFIX_PATH={sys.prefix}"
        )
        variables = self.variables | {
            "AMENT_PREFIX_PATH": "",
            "ROS_SETUP": str(self.folder / "setup.bash"),
            "WAI_RULES": str(self.folder / "rules.wai"),
            "WAI_OPTIONS": "--discovery-time 400ms --ros-args -r cmd_vel:=wheels",
        }
        words = shlex.split(command.replace("/usr/bin/wai", os.environ["WAI"]))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        gate = self.own(subprocess.Popen(words, env=os.environ | variables, **quiet))
        self.connect(target="/wheels")
        self.reach(0.5)
        gate.terminate()
        wait(lambda: self.speeds()[-1] == 0)

    def test_what_cannot_work_is_refused(self):
        missing = FLEET.replace("sensor_msgs/msg/JoyFeedback", "fleet_msgs/msg/Drive")
        for rules, options, variables, cause in [
            (LIMIT, ["--remap", "cmd_vel_raw:=cmd_vel"], {}, "takes proposals from"),
            (LIMIT, ["--ros-args", "--fast"], {}, '"--fast" is no ROS argument'),
            (LIMIT, ["--node", "a-b"], {}, "node name"),
            (missing, [], {}, "no type `fleet_msgs/msg/Drive`"),
            (LIMIT, [], {"ROS_DISTRO": "iron"}, '"iron" is not one that wai knows'),
            (LIMIT, [], {"AMENT_PREFIX_PATH": ""}, "no ROS 2 is sourced"),
        ]:
            self.variables |= variables
            self.assertIn(cause, self.gate(rules, *options).refusal())
