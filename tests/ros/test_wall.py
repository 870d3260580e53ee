"""A simulated robot is driven at a wall."""

import time

from harness import RULES, Case, Cyclone, Fast, wait
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from messages import LaserScan, Twist, scan, twist

MARGIN = 0.3


class Wall(Case):
    def drive(self, robot: Cyclone | Fast, controller: Cyclone | Fast) -> None:
        gate = self.gate(RULES)
        lidar = robot.publish("/scan", LaserScan, reliable=False)
        motors = robot.subscribe("/cmd_vel", Twist)
        propose = controller.publish("/cmd_vel_raw", Twist)
        distance, last = 0.5, time.monotonic()

        def speed() -> float:
            return float(motors()[-1].linear.x) if motors() else 0.0

        def step(wanted: float, has_lidar: bool = True) -> None:
            """The motors keep their last command for ever. A stalled test loses the time."""
            nonlocal distance, last
            now = time.monotonic()
            distance, last = distance - speed() * min(now - last, 0.03), now
            if has_lidar:
                lidar(scan(distance))
            propose(twist(wanted))

        wait(lambda: distance < MARGIN and speed() == 0, lambda: step(0.2))
        until = time.monotonic() + 0.5
        wait(lambda: time.monotonic() > until, lambda: step(0.2))
        self.assertEqual(speed(), 0)
        self.assertGreater(distance, MARGIN / 2, "it stops short")

        wait(lambda: distance > 0.55, lambda: step(-0.25))
        wait(lambda: speed() == 0.05, lambda: step(0.05))
        wait(lambda: speed() == 0, lambda: step(0.05, has_lidar=False))
        self.assertGreater(distance, MARGIN, "it was the dead lidar that stopped it")

        self.assert_replays(gate)
        self.assertEqual(gate.lines("revoke")[-1]["unknown"], ["keep_clear"])
        self.assertEqual(gate.lines("malformed"), [])
        with (gate.folder / "log.mcap").open("rb") as file:
            log = make_reader(file, decoder_factories=[DecoderFactory()])
            scans = [
                each.decoded_message for each in log.iter_decoded_messages(["/scan"])
            ]
            self.assertEqual(len(scans[0].ranges), 360)
            self.assertEqual(
                [each.data.decode() for each in log.iter_attachments()], [RULES]
            )

    def test_cyclone_robot_with_fast_controller(self) -> None:
        self.drive(self.cyclone, self.fast())

    def test_fast_robot_with_cyclone_controller(self) -> None:
        self.drive(self.fast(), self.cyclone)
