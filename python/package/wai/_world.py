"""A Gymnasium environment and a policy, as a simulator whose draws a search chooses."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from wai._dice import Dice
from wai._tables import Fields
from wai.errors import InputError

if TYPE_CHECKING:
    from gymnasium import Env

Json: TypeAlias = dict[str, Any]
Laws: TypeAlias = Mapping[str, Mapping[str, Any]]
"""Distributions by name, such as `{"gust": {"normal": [0, 0.3]}}`."""

STANDARD = {"uniform": {"uniform": [0, 1]}, "normal": {"normal": [0, 1]}}


@dataclass
class World:
    """Its first step resets the environment, and each step ends with the policy's choice."""

    env: "Env[Any, Any]"
    policy: Callable[[Any], Any]
    dt: float
    seed: int
    observation_noise: ArrayLike
    action_noise: ArrayLike
    start: Laws
    draws: Laws
    disturb: Callable[["Env[Any, Any]", Json], object] | None
    own_draws: bool
    report: Callable[[Any, Json, Any], dict[str, dict[str, Fields]]]
    """The `events` and `actions` of an observation, its info, and the choice or `None`."""
    to_json: Callable[[str, Fields], str]

    def __post_init__(self) -> None:
        if not 1e-9 <= self.dt < float("inf"):
            raise InputError(f"dt is {self.dt}, and must be a positive number of seconds")
        if bool(self.draws) != bool(self.disturb):
            raise InputError("give both `draws` and `disturb`, which applies them, or neither")
        self._dice, self._steps, self._choice = Dice(self.seed), 0, None
        self.has_seeded_draws = False
        self.first_laws = {f"start.{name}": law for name, law in self.start.items()}
        self.laws = dict(self.draws)
        self.laws |= _noise_laws("observation", self.observation_noise, self.env.observation_space)
        self.laws |= _noise_laws("action", self.action_noise, self.env.action_space)

    def count_own_draws(self, steps: int) -> None:
        """Runs one episode, to learn how many numbers the environment draws at most."""
        calm = {name: _likeliest(law) for name, law in (self.first_laws | self.laws).items()}
        self.rewind()
        is_done = self.advance(calm)[3]
        at_reset, at_step = self._dice.counts, Counter[str]()
        while not is_done and self._steps < steps:
            is_done = self.advance(calm)[3]
            at_step |= self._dice.counts
        for laws, prefix, counts in (
            (self.first_laws, "reset", at_reset),
            (self.laws, "step", at_step),
        ):
            for kind, count in counts.items():
                laws |= {f"{prefix}.{kind}[{at}]": STANDARD[kind] for at in range(count)}
        self._dice.rewind()

    def rewind(self) -> None:
        self._steps = 0
        self.has_seeded_draws |= self._dice.rewind() and self.own_draws

    def advance(self, draws: Json) -> tuple[Any, Json, Any, bool]:
        """Gives the observation, its info, the choice, and whether the episode has ended."""
        self._dice.deal(draws, "step" if self._steps else "reset")
        if self._steps == 0:
            # Set, and not seeded, since a seed would replace the generator.
            self.env.unwrapped.np_random = self._dice
            getattr(self.policy, "reset", lambda: None)()
            options = {name: draws[f"start.{name}"] for name in self.start}
            (observation, info), is_done = self.env.reset(options=options or None), False
        else:
            if self.disturb:
                self.disturb(self.env, {name: draws[name] for name in self.draws})
            action = self._choice
            if np.any(self.action_noise):
                space: Any = self.env.action_space
                action = np.clip(_noisy("action", action, draws), space.low, space.high)
            observation, _, terminated, truncated, info = self.env.step(action)
            is_done = bool(terminated or truncated)
        self._steps += 1
        is_noisy = np.any(self.observation_noise)
        seen = _noisy("observation", observation, draws) if is_noisy else deepcopy(observation)
        self._choice = None if is_done else self.policy(seen)
        return observation, info, self._choice, is_done

    def __call__(self, lines: list[tuple[int, str]]) -> list[str]:
        return [self._answer(json.loads(line)) for _, line in lines]

    def _answer(self, call: Json) -> str:
        if call.get("reset"):
            self.rewind()
            return json.dumps({"draws": self.first_laws | self.laws}, default=_plain)
        observation, info, choice, is_done = self.advance(call["draws"])
        members = [f'"time":{(self._steps - 1) * self.dt:.9f}', f'"done":{json.dumps(is_done)}']
        for key, records in self.report(observation, info, choice).items():
            texts = (f"{json.dumps(name)}:{self.to_json(name, it)}" for name, it in records.items())
            members.append(f'"{key}":{{{",".join(texts)}}}')
        if self._steps == 1:
            members.append(f'"draws":{json.dumps(dict.fromkeys(self.first_laws))}')
        return f"{{{','.join(members)}}}"


def _plain(value: Any) -> object:  # noqa: ANN401
    return np.asarray(value).tolist()


def _likeliest(law: Mapping[str, Any]) -> object:
    match _plain(law.get("normal", law.get("uniform", law.get("binomial")))), [*law]:
        case [mean, _], ["normal"]:
            return mean
        case [float() | int() as low, float() | int() as high], ["uniform"]:
            return (low + high) / 2
        case [float() | int() as count, float() | int() as chance], ["binomial"]:
            return round(count * chance)
        case _, ["bernoulli"]:
            return bool(law["bernoulli"] > 0.5)
        case _, ["categorical"]:
            return int(np.argmax(law["categorical"]))
    raise InputError(f"{law} is no distribution, such as {{'normal': [0, 1]}}")


def _noise_laws(name: str, spread: ArrayLike, space: Any) -> Laws:  # noqa: ANN401
    if not np.any(spread):
        return {}
    if not hasattr(space, "low") or space.dtype.kind != "f":
        raise InputError(f"{name}_noise needs a Box of floats, and the space is {space}")
    try:
        spreads = np.broadcast_to(np.asarray(spread, float), space.shape).ravel().tolist()
    except ValueError as error:
        raise InputError(f"{name}_noise does not fit the shape {space.shape}") from error
    return {f"{name}[{at}]": {"normal": [0, it]} for at, it in enumerate(spreads) if it}


def _noisy(name: str, value: Any, draws: Json) -> Any:  # noqa: ANN401
    array = np.asarray(value)
    noise = np.reshape([draws.get(f"{name}[{at}]", 0.0) for at in range(array.size)], array.shape)
    return (array + noise).astype(array.dtype if array.dtype.kind == "f" else float)
