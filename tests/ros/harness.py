"""A gate under test, and DDS peers to surround it with."""

import itertools
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    raise SystemExit(
        "DDS reaches out on every interface, so start these tests with tests/ros/run"
    )

RULES = (Path(__file__).parents[2] / "examples/turtlebot/rules.wai").read_text()
PATIENCE = 30
DOMAINS = itertools.count(1)

Send = Callable[[Any], None]
Received = Callable[[], list[Any]]


def wait(
    condition: Callable[[], object], meanwhile: Callable[[], object] = lambda: None
) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        meanwhile()
        time.sleep(0.02)


def dds_name(topic: str) -> str:
    return f"rt{topic}" if topic.startswith("/") else topic


class Cyclone:
    def __init__(self, domain: int) -> None:
        self.participant = DomainParticipant(domain)

    def endpoint(
        self, role: Any, topic: str, kind: Any, reliable: bool, latched: bool
    ) -> Any:
        qos = Qos(
            Policy.Reliability.Reliable(10**9)
            if reliable
            else Policy.Reliability.BestEffort,
            Policy.Durability.TransientLocal if latched else Policy.Durability.Volatile,
            Policy.History.KeepLast(1000),
            Policy.DataRepresentation(use_cdrv0_representation=True),
        )
        return role(
            self.participant, Topic(self.participant, dds_name(topic), kind), qos
        )

    def publish(
        self, topic: str, kind: Any, reliable: bool = True, latched: bool = False
    ) -> Send:
        writer = self.endpoint(DataWriter, topic, kind, reliable, latched)
        return lambda message: writer.write(message)

    def subscribe(self, topic: str, kind: Any, latched: bool = False) -> Received:
        reader, all_so_far = (
            self.endpoint(DataReader, topic, kind, True, latched),
            list[Any](),
        )

        def received() -> list[Any]:
            all_so_far.extend(
                each for each in reader.take(1000) if isinstance(each, kind)
            )
            return all_so_far

        return received


class Fast:
    def __init__(self, domain: int) -> None:
        command = [os.environ["FAST_PEER"], str(domain)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, bufsize=1
        )
        self.raw: dict[str, list[bytes]] = {}
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        assert self.process.stdout
        for topic, data in map(str.split, self.process.stdout):
            self.raw[topic].append(bytes.fromhex(data))

    def tell(self, verb: str, topic: str, *words: str) -> None:
        print(verb, dds_name(topic), " ".join(words), file=self.process.stdin)

    def publish(self, topic: str, kind: Any, reliable: bool = True) -> Send:
        self.tell(
            "pub",
            topic,
            kind.__idl_typename__,
            "reliable" if reliable else "best_effort",
        )

        def send(message: Any) -> None:
            data = (
                message
                if isinstance(message, bytes)
                else message.serialize(use_version_2=False)
            )
            self.tell("send", topic, data.hex())

        return send

    def subscribe(self, topic: str, kind: Any) -> Received:
        raw = self.raw.setdefault(dds_name(topic), [])
        self.tell("sub", topic, kind.__idl_typename__)
        return lambda: [kind.deserialize(data) for data in raw]


class Gate:
    def __init__(
        self, folder: Path, domain: int, is_local: bool, options: tuple[str, ...]
    ) -> None:
        self.folder = folder
        command = [os.environ["WAI"], "gate", "rules.wai", "--ros2", "--format", "json"]
        # The tests may share a busy machine.
        command += [] if "--max-delay" in options else ["--max-delay", "5s"]
        variables = {
            "ROS_DOMAIN_ID": str(domain),
            "ROS_LOCALHOST_ONLY": str(int(is_local)),
            "ROS_DISTRO": "jazzy",
        }
        with (folder / "out").open("w") as out:
            self.process = subprocess.Popen(
                [*command, "--record", "log.mcap", *options],
                cwd=folder,
                env=os.environ | variables,
                stdout=out,
                stderr=subprocess.DEVNULL,
            )

    def lines(self, name: str = "") -> list[Any]:
        """Those with this kind or code, or else all verdicts."""
        lines = map(json.loads, (self.folder / "out").read_text().split("\n")[:-1])
        if not name:
            return [line for line in lines if line["kind"] != "diagnostic"]
        return [line for line in lines if name in (line["kind"], line.get("code"))]

    def told(self, code: str, meanwhile: Callable[[], object] = lambda: None) -> str:
        wait(lambda: self.lines(code), meanwhile)
        return "\n".join(line["message"] for line in self.lines(code))

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def replayed(self) -> list[Any]:
        command = [
            os.environ["WAI"],
            "run",
            "rules.wai",
            "log.mcap",
            "--format",
            "json",
        ]
        output = subprocess.run(
            command, cwd=self.folder, capture_output=True, check=False
        ).stdout
        return [
            line
            for line in map(json.loads, output.splitlines())
            if line["kind"] != "diagnostic"
        ]


class Case(unittest.TestCase):
    """Each test has a domain of its own."""

    def setUp(self) -> None:
        self.domain, self.is_local = next(DOMAINS), False
        self.cyclone = Cyclone(self.domain)

    def own(self, process: "subprocess.Popen[Any]") -> None:
        self.enterContext(process)
        self.addCleanup(process.kill)

    def fast(self) -> Fast:
        peer = Fast(self.domain)
        self.own(peer.process)
        return peer

    def gate(self, rules: str, *options: str) -> Gate:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "rules.wai").write_text(rules)
        gate = Gate(folder, self.domain, self.is_local, options)
        self.own(gate.process)
        return gate

    def assert_replays(self, gate: Gate) -> None:
        gate.stop()
        self.assertEqual(gate.replayed(), gate.lines())
