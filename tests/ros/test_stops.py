"""Every stop is heard, and no old command or reset is obeyed."""

import shutil
import time

from geometry_msgs.msg import Twist
from harness import (
    BEST_EFFORT,
    BUTTON,
    LATCHED,
    LIMIT,
    RELIABLE,
    TURTLEBOT,
    Case,
    Peer,
    scan,
    twist,
    wait,
)
from rclpy.duration import Duration
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, Empty, Float64

# For tests that need discovery to be over before the gate opens, even on a busy machine.
PATIENT = ("--discovery-time", "3s")
RESUME = 'event go: Bool from "go" stale never\nrule going: if go(data) then resume\n'
# It both halts and resumes, so its latch has to be listened to.
SWITCH = """
event switch: Bool from "switch" stale never
rule switch_on: if switch(data) then halt
rule switch_off: if switch(not data) then resume
"""


class Stops(Case):
    def assert_blocked(self, gate):
        """Some more commands are judged, and none gets out."""
        count = len(gate.lines("action")) + 5
        wait(
            lambda: len(gate.lines("action")) > count, lambda: self.propose(twist(0.7))
        )
        self.assertNotIn(0.7, self.speeds())

    def test_100_of_100_stops_that_are_sent_once_arrive(self):
        gate = self.gate(LIMIT + BUTTON)
        reset = self.reset_service()
        gate.told("ready")
        for count in range(1, 101):
            sender = Peer(self.domain)
            button = sender.publisher("/button", Bool, [RELIABLE, LATCHED][count % 2])
            wait(button.get_subscription_count)
            button.publish(Bool(data=True))
            # To leave before DDS has matched both ends would lose it for any subscriber.
            wait(
                lambda count=count, button=button: (
                    len(gate.lines("halt")) == count
                    or button.wait_for_all_acked(Duration())
                )
            )
            sender.close()
            wait(lambda count=count: len(gate.lines("halt")) == count)
            self.assertTrue(reset().success)
        self.assert_replays(gate)

    def test_a_best_effort_stop_arrives_beside_a_reliable_publisher(self):
        reliable = self.peer.publisher("/button", Bool)
        gate = self.moving(LIMIT + BUTTON)
        button = self.peer.publisher("/button", Bool, BEST_EFFORT)
        wait(button.get_subscription_count)
        button.publish(Bool(data=True))
        wait(lambda: gate.lines("halt"))
        self.assertTrue(self.reset_service()().success)
        reliable.publish(Bool(data=True))
        wait(lambda: len(gate.lines("halt")) == 2)
        self.assert_replays(gate)
        summary = gate.lines("summary")[-1]
        self.assertEqual(
            summary["events"] - len(gate.lines("action")), 2, "each came once"
        )

    def test_no_command_passes_before_a_latched_stop_beside_a_volatile_publisher(self):
        self.peer.publisher("/button", Bool, LATCHED).publish(Bool(data=True))
        other = self.peer.publisher("/button", Bool)
        self.connect()
        gate = self.gate(LIMIT + BUTTON, *PATIENT)
        gate.told(
            "ready",
            lambda: (self.propose(twist(0.7)), other.publish(Bool(data=False))),
        )
        self.assert_blocked(gate)
        self.assertTrue(self.reset_service()().success)
        self.reach(0.5)
        other.publish(Bool(data=True))
        wait(lambda: self.speeds()[-1] == 0)
        self.assert_replays(gate)

    def test_a_stop_that_is_latched_before_its_publisher_is_seen_arrives(self):
        self.peer.publisher("/button", Bool)
        gate = self.moving(LIMIT + BUTTON)
        sender = Peer(self.domain)
        self.addCleanup(sender.close)
        sender.publisher("/button", Bool, LATCHED).publish(Bool(data=True))
        wait(lambda: self.speeds()[-1] == 0)
        self.assert_blocked(gate)

    def test_of_two_latches_the_later_counts(self):
        publishers = [self.peer.publisher("/held", Bool, LATCHED) for _ in range(2)]
        publishers[1].publish(Bool(data=False))
        publishers[0].publish(Bool(data=True))
        self.connect()
        held = 'event held { data: bool } from "held" stale never\n'
        rule = "hard rule free: held.data -> cmd.linear.x == 0 m/s\n"
        gate = self.gate(LIMIT + held + rule, *PATIENT)
        self.assert_blocked(gate)
        self.assertEqual(gate.lines("action")[-1]["violated"], ["free"])

    def test_an_old_latched_command_or_reset_is_not_obeyed(self):
        self.peer.publisher("/button", Bool, LATCHED).publish(Bool(data=True))
        old = [
            (self.peer.publisher(topic, type(message), LATCHED), message)
            for topic, message in [
                ("/cmd_vel_raw", twist(0.9)),
                ("/wai_gate/reset", Empty()),
                ("/go", Bool(data=True)),
                ("/switch", Bool(data=False)),
            ]
        ]
        for publisher, message in old:
            publisher.publish(message)
        self.connect()
        gate = self.gate(
            LIMIT.replace("100 cm", "80 cm") + BUTTON + RESUME + SWITCH, *PATIENT
        )
        wait(lambda: all(publisher.get_subscription_count() for publisher, _ in old))
        self.assert_blocked(gate)
        self.assertEqual(gate.lines("reset") + gate.lines("resume"), [])
        self.assertFalse(any(line["violated"] for line in gate.lines("action")))
        # What the same publishers send now is obeyed.
        button = self.peer.publisher("/button", Bool)
        for publisher, message in old[1:]:
            publisher.publish(message)
            self.reach(0.5)
            wait(button.get_subscription_count)
            button.publish(Bool(data=True))
            wait(lambda: self.speeds()[-1] == 0)

    def test_the_rules_say_which_latches_are_commands_or_resets(self):
        ignored = {
            "clear": "if clear(data) then set stopped = false",
            "start": "if start(data) then set running = true",
            "jog": "if jog(data) then emit cmd { linear.x: 0.1 m/s }",
            "relayed": "if relayed(data) then emit onward { data: true }",
            "wish": "if wish then set wanted = wish.data * 1 m/s",
            "target": "if target then emit cmd { linear.x: target.data * 1 m/s }",
        }
        heard = {
            "stop": "if stop(data) then set stopped = true",
            "finish": "if finish(data) then set running = false",
            "brake": "if brake(data) then emit cmd { linear.x: 0 m/s }",
            "pause": "if pause then set paused = pause.data",
        }
        rules = """
            use std.ros.geometry_msgs.Twist
            use std.ros.std_msgs.Bool
            type Number from "std_msgs/msg/Float64" { data: f64 }
            action cmd: Twist to "cmd_vel" stale never fallback zero
            event onward: Bool
            var stopped = false
            var running = false
            var paused = false
            var wanted: f64<m/s> = 0 m/s
            rule cruise every 1 s: if running then emit cmd { linear.x: wanted }
            rule pass_on: if onward then emit cmd { linear.x: 0.2 m/s }
            hard rule free: stopped or paused -> cmd.linear.x == 0 m/s
        """
        for name, rule in (ignored | heard).items():
            kind, own = (Float64, "Number") if ".data *" in rule else (Bool, "Bool")
            rules += f'event {name}: {own} from "{name}" stale never\n'
            rules += f"rule on_{name}: {rule}\n"
            self.peer.publisher(f"/{name}", kind, LATCHED).publish(kind())
        gate = self.gate(rules, *PATIENT)
        gate.told("ready")
        gate.stop()
        self.assertEqual(
            {it["subject"][1:] for it in gate.lines("latch-ignored")}, set(ignored)
        )
        self.assertEqual(gate.lines("summary")[-1]["events"], len(heard))

    def test_a_halt_outlives_a_kill_and_a_resume_that_was_latched_before_it(self):
        self.peer.publisher("/switch", Bool, LATCHED).publish(Bool(data=False))
        button = self.peer.publisher("/button", Bool)
        gate = self.moving(LIMIT + BUTTON + SWITCH)
        wait(lambda: gate.lines("halt"), lambda: button.publish(Bool(data=True)))
        gate.process.kill()
        gate.process.wait()
        gate = self.gate((self.folder / "rules.wai").read_text(), *PATIENT)
        self.assert_blocked(gate)
        self.assertTrue(self.reset_service()().success)
        self.reach(0.25)
        self.assert_replays(gate)

    def test_a_stop_in_a_var_outlives_a_kill_and_an_old_latched_release(self):
        rules = """
            event knob { data: bool } from "knob" stale never
            var off = false
            rule copy: if knob then set off = knob.data
            hard rule still: off -> cmd.linear.x <= 0 m/s
        """
        self.peer.publisher("/knob", Bool, LATCHED).publish(Bool(data=False))
        knob = self.peer.publisher("/knob", Bool)
        gate = self.moving(LIMIT + rules)
        wait(lambda: gate.lines("revoke"), lambda: knob.publish(Bool(data=True)))
        gate.process.kill()
        gate.process.wait()
        gate = self.gate(LIMIT + rules, *PATIENT)
        self.assertIn("would clear `off`", gate.told("latch-ignored"))
        self.assert_blocked(gate)
        self.motors.clear()
        wait(
            lambda: 0.25 in self.speeds(),
            lambda: (knob.publish(Bool(data=False)), self.propose(twist(0.25))),
        )
        self.assert_replays(gate)

    def test_the_sources_of_the_mux_and_the_smoother_are_not_taken_from_a_latch(self):
        source = self.peer.publisher("/cmd_vel_nav", Twist, LATCHED)
        lock = self.peer.publisher("/lock", Bool, LATCHED)
        lock.publish(Bool(data=False))
        for rules, target in [
            ("use std.twist_mux with { LOCK_TIMEOUT: inf }", "/cmd_vel_out"),
            ("use std.nav2.velocity_smoother", "/cmd_vel_smoothed"),
        ]:
            source.publish(twist(0.4))
            self.motors = self.peer.subscribe(target, Twist)
            gate = self.gate(rules)
            self.assertIn("/cmd_vel_nav", gate.told("latch-ignored"))
            gate.told("ready")
            wait(lambda: source.get_subscription_count() and self.motors)
            time.sleep(0.5)
            self.assertEqual(set(self.speeds()), {0})
            self.propose = source.publish
            self.reach(0.25)
            gate.stop()
            wait(lambda: source.get_subscription_count() == 0)
            shutil.rmtree(self.folder / "wai")

    def test_the_reset_service_says_whether_it_worked(self):
        held = BUTTON.replace("button(data)", "button.data ?? false")
        gate = self.moving(LIMIT + held)
        button, reset = self.peer.publisher("/button", Bool), self.reset_service()
        wait(lambda: gate.lines("halt"), lambda: button.publish(Bool(data=True)))
        refusal = reset()
        self.assertFalse(refusal.success)
        self.assertIn("halted", refusal.message)
        self.assert_blocked(gate)
        button.publish(Bool(data=False))
        wait(lambda: reset().success)
        self.reach(0.5)
        self.assert_replays(gate)

    def test_starting_makes_no_publisher_log_an_incompatible_qos(self):
        lidar = self.peer.publisher("/scan", LaserScan, BEST_EFFORT)
        button = self.peer.publisher("/button", Bool, BEST_EFFORT)
        self.peer.publisher("/go", Bool)
        controller = self.peer.publisher("/cmd_vel_raw", Twist, BEST_EFFORT)
        self.connect()
        gate = self.gate(TURTLEBOT + BUTTON + RESUME, *PATIENT)
        wait(
            lambda: self.speeds()[-1:] == [0.2],
            lambda: (lidar.publish(scan(2)), controller.publish(twist(0.2))),
        )
        wait(lambda: gate.lines("halt"), lambda: button.publish(Bool(data=True)))
        # Nor does a lidar that starts after the gate.
        self.peer.node.destroy_publisher(lidar)
        gate.told("no-publisher")
        wait(
            self.peer.publisher("/scan", LaserScan, BEST_EFFORT).get_subscription_count
        )
        time.sleep(0.2)
        self.assertEqual(self.peer.complaints, [])
