"""`Rules.stress`, on environments whose likeliest failures are known."""

import random
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from support import write

import wai
from wai._dice import Dice

RULES = wai.compile("""
event state { x: f64 } stale never
action push { by: f64 }
hard property inside: state.x < 4
""")


class Walk(gymnasium.Env[Any, Any]):
    """Moves by the action, the wind and its own normal noise."""

    observation_space = gymnasium.spaces.Box(-99, 99, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)

    def __init__(self, spread: float = 0) -> None:
        self.spread, self.x, self.wind = spread, 0.0, 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:  # noqa: ANN401
        super().reset(seed=seed)
        self.x = (options or {}).get("x", 0.0)
        return np.array([self.x]), {}

    def step(self, action: Any) -> Any:  # noqa: ANN401
        self.x += action[0] + self.wind + (self.spread and self.np_random.normal(0, self.spread))
        return np.array([self.x]), 0.0, False, False, {}


def idle(_: object) -> object:
    return np.zeros(1)


def gust(env: Any, draws: dict[str, Any]) -> None:  # noqa: ANN401
    env.wind = draws["gust"]


@pytest.mark.parametrize(
    ("spread", "options", "likeliest"),
    [
        # Four steps of one standard deviation each.
        (1, {}, -2),
        (0, {"action_noise": 1}, -2),
        (0, {"draws": {"gust": {"normal": [0, 1]}}, "disturb": gust}, -2),
        (0, {"start": {"x": {"normal": [1, 1]}}}, -4.5),
    ],
)
def test_the_likeliest_path_is_found_and_replays(
    spread: float, options: dict[str, Any], likeliest: float, tmp_path: Path
) -> None:
    env = Walk(spread)
    own = env.np_random
    found = RULES.stress(env, idle, dt=0.1, steps=5, budget=3000, **options)
    path = found.paths[0]
    assert not found.ok and path["log_likelihood"] == pytest.approx(likeliest, abs=0.05)
    assert not RULES.replay(write(tmp_path / "path.jsonl", path["trace"])).ok
    states = [record["x"] for record in path["trace"] if record["event"] == "state"]
    assert [seen[0] for seen, _ in found.replay(path)] == states
    assert env.np_random is own and "inside" in found.html()


def test_only_the_policy_is_misled_by_noise() -> None:
    found = RULES.stress(Walk(), lambda x: -x, dt=1, steps=3, budget=2000, observation_noise=2)
    assert found.paths[0]["log_likelihood"] == pytest.approx(-2, abs=0.05)
    assert found.paths[0]["time"] >= 1
    assert RULES.stress(Walk(), idle, dt=1, steps=3, budget=200, observation_noise=2).ok


def test_an_unmodified_environment_starts_where_the_search_says() -> None:
    rules = wai.compile("""
        event state { x: f32, v: f32, angle: f32, rate: f32 }
        action push { right: int in 0..1 }
        hard property upright: abs(state.angle) < 0.0505
    """)
    env = gymnasium.make("CartPole-v1")
    found = rules.stress(env, lambda it: int(it[2] + it[3] / 20 > 0), dt=0.02, steps=8, budget=3000)
    assert found.paths[0]["name"] == "upright"
    assert list(found.paths[0]["draws"]) == [f"reset.uniform[{at}]" for at in range(4)]


def test_dice_have_the_laws_of_a_generator() -> None:
    dice = Dice(0)
    dice.deal({f"at.uniform[{at}]": it for at, it in enumerate([1, 0.25, 0.5, 0, 0.95])}, "at")
    assert dice.integers(3, 7) == 6
    assert dice.uniform([0, 10], [4, 20]).tolist() == [1, 15]
    assert dice.choice(["a", "b", "c"], size=2, p=[0, 0.9, 0.1]).tolist() == ["b", "c"]
    assert not dice.rewind()
    assert dice.normal(5, 2, 4000).std() == pytest.approx(2, abs=0.1)
    assert dice.rewind()


def test_numbers_that_the_search_cannot_choose_are_told_of() -> None:
    env = Walk(0.01)
    with pytest.warns(wai.WaiWarning, match="does not choose"):
        RULES.stress(env, lambda _: [env.np_random.exponential(0.01)], dt=1, steps=3, budget=50)
    with pytest.raises(wai.InputError, match="not deterministic"):
        RULES.stress(env, lambda _: [random.random()], dt=1, steps=3, budget=50)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "nothing to vary"),
        ({"action_noise": -1}, "an sd of 0 or more"),
        ({"observation_noise": [1, 2]}, "does not fit the shape"),
        ({"draws": {"gust": {"normal": [0, 1]}}}, "give both"),
        ({"start": {"x": {"gauss": [0, 1]}}}, "no distribution"),
        ({"action_noise": 1, "checks": "outside"}, "outside"),
    ],
)
def test_what_is_unusable_is_named(options: dict[str, Any], words: str) -> None:
    with pytest.raises(wai.InputError, match=words):
        RULES.stress(Walk(), idle, dt=1, budget=50, **options)
