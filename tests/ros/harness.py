"""A gate under test, and rclpy nodes to surround it with."""

import itertools
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    raise SystemExit("DDS reaches out on every interface, so use tests/ros/run")

import rclpy
from geometry_msgs.msg import Twist, Vector3
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Trigger

ROOT = Path(__file__).parents[2]
TURTLEBOT = (ROOT / "examples/turtlebot/rules.wai").read_text()
LIMIT = """
use std.ros.geometry_msgs.Twist
const TOP = 100 cm/s
action cmd: Twist from "cmd_vel_raw" to "cmd_vel" stale never fallback zero
hard rule top_speed: cmd.linear.x <= TOP
"""
BUTTON = """
use std.ros.std_msgs.Bool
event button: Bool from "button" stale never
rule press: if button(data) then halt
"""
PATIENCE = 30
DOMAINS = itertools.cycle(range(1, 100))

RELIABLE = QoSProfile(depth=400)
BEST_EFFORT = QoSProfile(depth=400, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def wait(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        meanwhile()
        time.sleep(0.02)


def twist(speed):
    return Twist(linear=Vector3(x=float(speed)))


def scan(distance):
    return LaserScan(range_min=0.1, range_max=10.0, ranges=[float(distance)] * 360)


class Peer:
    """A node with a DDS participant of its own, as if it were a process."""

    def __init__(self, domain):
        self.context = rclpy.Context()
        self.context.init(domain_id=domain, initialize_logging=False)
        self.node = rclpy.create_node(
            "peer",
            context=self.context,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self.complaints = []
        self.spinner, self.is_closed = None, False

    def spin(self):
        def loop():
            while not self.is_closed:
                self.executor.spin_once(0.05)

        if not self.spinner:
            self.executor = SingleThreadedExecutor(context=self.context)
            self.executor.add_node(self.node)
            self.spinner = threading.Thread(target=loop, daemon=True)
            self.spinner.start()

    def close(self):
        self.is_closed = True
        if self.spinner:
            self.spinner.join()
            self.executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()
        self.context.destroy()

    def publisher(self, topic, kind, qos=RELIABLE):
        events = PublisherEventCallbacks(
            incompatible_qos=lambda _: self.complaints.append(topic)
        )
        return self.node.create_publisher(kind, topic, qos, event_callbacks=events)

    def subscribe(self, topic, kind, qos=RELIABLE, raw=False):
        received = []
        self.node.create_subscription(
            kind, topic, lambda message: received.append(message), qos, raw=raw
        )
        self.spin()
        return received

    def client(self, name, kind):
        client = self.node.create_client(kind, name)
        self.spin()
        wait(client.service_is_ready)

        def call(**fields):
            # A new client's first response can be lost while DDS is still matching it.
            for _ in range(PATIENCE // 5):
                future, done = (
                    client.call_async(kind.Request(**fields)),
                    threading.Event(),
                )
                future.add_done_callback(lambda _, done=done: done.set())
                if done.wait(5):
                    return future.result()
            raise TimeoutError

        return call


class Gate:
    def __init__(self, folder, options, variables):
        self.folder = folder
        command = [os.environ["WAI"], "gate", "rules.wai", "--ros2", "--format", "json"]
        # The tests may share a busy machine.
        command += [] if "--max-delay" in options else ["--max-delay", "10s"]
        command += (
            [] if "--discovery-time" in options else ["--discovery-time", "400ms"]
        )
        (folder / "log.mcap").unlink(missing_ok=True)
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            self.process = subprocess.Popen(
                [*command, "--record", "log.mcap", *options],
                cwd=folder,
                env=os.environ | variables,
                stdout=out,
                stderr=err,
            )

    def lines(self, name=""):
        """Those with this kind or code, or else all verdicts."""
        texts = (self.folder / "out").read_text().split("\n")[:-1]
        lines = [json.loads(text) for text in texts if name in text]
        if not name:
            return [line for line in lines if line["kind"] != "diagnostic"]
        return [line for line in lines if name in (line["kind"], line.get("code"))]

    def told(self, code, meanwhile=lambda: None):
        try:
            wait(lambda: self.lines(code), meanwhile)
        except TimeoutError:
            raise TimeoutError((self.folder / "err").read_text()) from None
        return "\n".join(line["message"] for line in self.lines(code))

    def refusal(self):
        assert self.process.wait(PATIENCE) == 2
        return "\n".join(line["message"] for line in self.lines("diagnostic"))

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def replayed(self):
        command = [os.environ["WAI"], "run", "rules.wai", "log.mcap", "--format=json"]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, check=False
        )
        lines = map(json.loads, done.stdout.splitlines())
        return [line for line in lines if line["kind"] != "diagnostic"]


class Case(unittest.TestCase):
    """Each test has a domain and a folder of its own."""

    def setUp(self):
        self.domain = next(DOMAINS)
        # In memory, since a busy disk may keep the gate from closing its log.
        self.folder = Path(
            self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm"))
        )
        self.variables = {
            "ROS_DOMAIN_ID": str(self.domain),
            "LD_PRELOAD": os.environ["WAI_ROS_PRELOAD"],
            "XDG_STATE_HOME": str(self.folder),
        }
        self.peer = Peer(self.domain)
        self.addCleanup(self.peer.close)

    def own(self, process):
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def gate(self, rules, *options):
        (self.folder / "rules.wai").write_text(rules)
        gate = Gate(self.folder, options, self.variables)
        self.own(gate.process)
        return gate

    def connect(self, source="/cmd_vel_raw", target="/cmd_vel"):
        self.propose = self.peer.publisher(source, Twist).publish
        self.motors = self.peer.subscribe(target, Twist)

    def speeds(self):
        return [message.linear.x for message in self.motors]

    def reach(self, speed):
        wait(lambda: self.speeds()[-1:] == [speed], lambda: self.propose(twist(speed)))

    def moving(self, rules=LIMIT, *options):
        gate = self.gate(rules, *options)
        self.connect()
        self.reach(0.5)
        return gate

    def reset_service(self):
        return self.peer.client("/wai_gate/reset", Trigger)

    def assert_replays(self, gate):
        gate.stop()
        self.assertEqual(gate.lines("log-failed"), [])
        self.assertEqual(gate.replayed(), gate.lines())
