"""The rules' constants as parameters."""

import math

from harness import LIMIT, Case, twist, wait
from rcl_interfaces.srv import (
    DescribeParameters,
    GetParameters,
    ListParameters,
    SetParameters,
)
from rclpy.parameter import Parameter, parameter_value_to_python

CONSTANTS = """
const TURN = 90 deg/s
const GAP = 30 cm
const PATIENCE: f64<s> = inf
const COUNT = 3
const IS_ON = false
const LIMITS = [10 cm, 20 cm]
"""
FILE = """
/**:
  ros__parameters: {TURN: 0.5, COUNT: 4, PATIENCE: 2}
/other:
  ros__parameters: {TOP: 9.0, stranger: 1}
wai_gate:
  ros__parameters: {GAP: "2 * 25 cm", IS_ON: true, LIMITS: [0.5, 1.5]}
"""


class Parameters(Case):
    def values(self):
        names = self.peer.client(
            "/wai_gate/list_parameters", ListParameters
        )().result.names
        values = self.peer.client("/wai_gate/get_parameters", GetParameters)(
            names=names
        )
        return dict(zip(names, map(parameter_value_to_python, values.values)))

    def assert_top_speed(self, speed):
        self.reach(speed)
        self.propose(twist(math.nextafter(speed, 9)))
        wait(lambda: self.speeds()[-1] == 0)

    def test_a_number_is_in_si_units_and_a_string_is_an_expression(self):
        (self.folder / "gate.yaml").write_text(FILE)
        options = ["--ros-args", "--params-file", "gate.yaml", "-p", "TOP:=0.6"]
        gate = self.moving(LIMIT + CONSTANTS, *options)
        self.assert_top_speed(0.6)
        expected = {"TOP": 0.6, "TURN": 0.5, "GAP": 0.5, "PATIENCE": 2, "COUNT": 4}
        expected |= {"IS_ON": True, "LIMITS": [0.5, 1.5], "use_sim_time": False}
        self.assertEqual(self.values(), expected)
        describe = self.peer.client("/wai_gate/describe_parameters", DescribeParameters)
        (turn,) = describe(names=["TURN"]).descriptors
        self.assertEqual((turn.type, turn.description), (3, "in rad/s"))
        self.assert_replays(gate)

    def test_a_file_whose_section_names_another_node_is_an_error(self):
        text = "wai_gat:\n  ros__parameters:\n    TOP: 0.3\n"
        (self.folder / "gate.yaml").write_text(text)
        gate = self.gate(LIMIT, "--ros-args", "--params-file", "gate.yaml")
        self.assertIn("`TOP` is set for the node", gate.refusal())

    def test_a_wrong_name_or_value_is_an_error(self):
        for parameter, cause in [
            ("TOPP:=0.5", "`TOPP` is no `const` of the rules; did you mean `TOP`"),
            ("TOP:=5 kg", "kg"),
            ("TOP:=true", "do not take the parameters"),
            ("TOP:=.nan", "do not take the parameters"),
            ("use_sim_time:=1", "true or false"),
        ]:
            self.assertIn(
                cause, self.gate(LIMIT, "--ros-args", "-p", parameter).refusal()
            )

    def test_a_change_goes_the_way_of_a_reload(self):
        gate = self.moving()
        call = self.peer.client("/wai_gate/set_parameters", SetParameters)

        def change(name, value):
            parameter = Parameter(name, value=value).to_parameter_msg()
            return call(parameters=[parameter]).results[0]

        self.assertTrue(change("TOP", "40 cm/s").successful)
        self.assertEqual(self.values()["TOP"], 0.4)
        wait(lambda: self.speeds()[-1] == 0)
        self.assert_top_speed(0.4)
        self.assertIn("no `const`", change("TOPP", 0.1).reason)
        self.assertIn("kg", change("TOP", "1 kg").reason)
        self.assertFalse(change("use_sim_time", True).successful)
        change("TOP", 2.0)
        self.assert_top_speed(0.4)
        self.assert_replays(gate)
