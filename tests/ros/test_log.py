"""The audit log as a ROS 2 recording."""

import json
import os
import subprocess

from builtin_interfaces.msg import Time
from harness import BEST_EFFORT, LIMIT, TURTLEBOT, Case, scan, twist, wait
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan, PointCloud2

CLOUD = """
use std.ros.sensor_msgs.PointCloud2
event cloud: PointCloud2 from "cloud" stale never
hard rule flat reports: cloud.height == 1
"""


class Log(Case):
    def recorded(self):
        """Each topic's messages, as `rosbags` reads them."""
        topics = {}
        with AnyReader([self.folder / "log.mcap"]) as reader:
            for connection, _, data in reader.messages():
                message = reader.deserialize(data, connection.msgtype)
                topics.setdefault(connection.topic, []).append(message)
        return topics

    def test_it_holds_what_was_released_on_its_own_topic_and_type(self):
        lidar = self.peer.publisher("/scan", LaserScan)
        clouds = self.peer.publisher("/cloud", PointCloud2)
        gate = self.gate(TURTLEBOT + CLOUD)
        self.connect()

        def drive(distance, speed):
            lidar.publish(scan(distance))
            self.propose(twist(speed))

        wait(lambda: self.speeds()[-1:] == [0.2], lambda: drive(2, 0.2))
        data = os.urandom(3 << 20)
        wait(clouds.get_subscription_count)
        clouds.publish(PointCloud2(height=2, data=data))
        wait(lambda: gate.lines("violation"), lambda: drive(2, 0.2))
        wait(lambda: self.speeds()[-1] == 0, lambda: drive(0.2, 0.25))
        wait(lambda: self.speeds()[-1] == -0.1, lambda: drive(0.2, -0.1))
        self.assert_replays(gate)
        wait(lambda: self.speeds()[-1] == 0)

        topics = self.recorded()
        released = topics["/cmd_vel"]
        self.assertEqual(released[0].linear.__msgtype__, "geometry_msgs/msg/Vector3")
        self.assertEqual(
            [it.linear.x for it in released if it.linear.x],
            [speed for speed in self.speeds() if speed],
        )
        self.assertEqual(released[-1].linear.x, 0)
        self.assertEqual(topics["/cloud"][0].data.tobytes(), data)
        verdicts = [json.loads(it.data) for it in topics["/wai/verdicts"]]
        self.assertEqual(
            [it for it in verdicts if it["kind"] != "diagnostic"], gate.lines()
        )
        self.assertEqual(json.loads(topics["/wai/orders"][0].data)["format"], 2)

        with (self.folder / "log.mcap").open("rb") as file:
            log = make_reader(file, decoder_factories=[DecoderFactory()])
            self.assertEqual(log.get_header().profile, "ros2")
            self.assertEqual(
                len(list(log.iter_decoded_messages())), sum(map(len, topics.values()))
            )
            self.assertEqual(
                [it.data.decode() for it in log.iter_attachments()], [TURTLEBOT + CLOUD]
            )

        # Other rules read it as an ordinary recording.
        other = [os.environ["WAI"], "run", "rules.wai", "log.mcap", "--format=json"]
        other += ["--set", "TOP_SPEED=0.01 m/s"]
        done = subprocess.run(other, cwd=self.folder, capture_output=True, check=False)
        summary = json.loads(done.stdout.splitlines()[-1])
        self.assertEqual(summary["blocked"], len(gate.lines("action")))

    def test_it_opens_though_the_clock_has_jumped_back(self):
        gate = self.gate(LIMIT, "--sim-time")
        self.connect()
        clock = self.peer.publisher("/clock", Clock, BEST_EFFORT)

        def drive_at(seconds):
            clock.publish(Clock(clock=Time(sec=seconds)))
            self.propose(twist(1 / seconds))

        wait(lambda: self.speeds()[-1:] == [0.01], lambda: drive_at(100))
        gate.told("restart", lambda: drive_at(10))
        self.reach(0.25)
        self.assert_replays(gate)
        self.assertIn(0.25, [it.linear.x for it in self.recorded()["/cmd_vel"]])
