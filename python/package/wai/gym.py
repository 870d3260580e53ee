"""A shield between a learning agent and a Gymnasium environment."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium
from gymnasium.utils import RecordConstructorArgs
from gymnasium.utils.env_checker import data_equivalence

from wai._events import encoded, observer, proposed
from wai._native import Decision, Notice
from wai._rules import Rules
from wai._spaces import confined, element, is_plain
from wai._tables import Fields
from wai.errors import InputError

__all__ = ["Shield"]

Info = dict[str, Any]


class Shield(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Gives the environment only what the gate releases, and puts the cost Ψ in `info["cost"]`.

    Args:
        dt: the seconds that one step of the environment takes.
        action: the action that the agent proposes, if the rules declare several.
        observe: the events in an observation and its info, each with its fields. By default the
            observation is the fields of the only event.
        encode: the fields of what the agent chose. By default it is the fields itself.
        decode: the inverse of `encode`, for a decision that released something other than the
            agent's choice. Give both or neither.
        patience: after this many steps in a row that released nothing, the episode is truncated.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        rules: Rules,
        *,
        dt: float,
        action: str | None = None,
        observe: Callable[[Any, Info], Mapping[str, Fields]] | None = None,
        encode: Callable[[Any], Fields] | None = None,
        decode: Callable[[Decision], Any] | None = None,
        patience: int = 100,
    ) -> None:
        RecordConstructorArgs.__init__(
            self,
            rules=rules,
            dt=dt,
            action=action,
            observe=observe,
            encode=encode,
            decode=decode,
            patience=patience,
        )
        gymnasium.Wrapper.__init__(self, env)
        if not 1e-9 <= dt < float("inf"):
            raise InputError(f"dt is {dt}, and must be a positive number of seconds")
        events = rules.events.values()
        self._action = proposed(events, action)
        self._observe = observer(events, self._action, observe)
        if (encode is None) != (decode is None):
            raise InputError("give both `encode` and its inverse `decode`, or neither")
        if decode is None and not is_plain(env.action_space, self._action.fields):
            space, name = env.action_space, self._action.name
            raise InputError(f"{space} does not match `{name}`, so it needs `encode` and `decode`")
        self._rules, self._patience = rules, patience
        self._encode, self._decode = encode, decode
        self._tick = round(dt * 1e9)
        self._gate, self._now, self._refusals = rules.gate(), 0, 0
        self._last: tuple[Any, Info] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        self._last = None
        observation, info = self.env.reset(seed=seed, options=options)
        self._gate, self._now, self._refusals = self._rules.gate(), 0, 0
        verdicts = self._feed(observation, info)
        return observation, {**info, "wai": _aside(verdicts)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:  # noqa: ANN401
        if self._last is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        step = self._gate.step_ns(self._action.name, self._now, self._encoded(action))
        proposal, verdicts = step.decision, list(step.verdicts)
        assert proposal is not None, "every proposal is decided"
        # A rule may have replaced it at once, and then that is what stands.
        standing = [it for it in step.decisions if it.action == self._action.name][-1]
        is_stepped = standing.released is not None
        reward: SupportsFloat = 0.0
        terminated = truncated = False
        if is_stepped:
            self._last = None
            is_untouched = standing is proposal and proposal.outcome == "passed"
            command = self._command(standing, action, is_untouched)
            observation, reward, terminated, truncated, info = self.env.step(command)
            self._now, self._refusals = self._now + self._tick, 0
            verdicts += self._gate.advance_ns(self._now - 1).verdicts
            verdicts += self._feed(observation, info)
        else:
            observation, info = deepcopy(self._last[0]), self._last[1]
            self._refusals += 1
            truncated = self._refusals >= self._patience
        if terminated or truncated:
            verdicts += self._gate.finish().verdicts
            self._last = None
        report = {
            "class": proposal.class_,
            "outcome": proposal.outcome,
            "violated": tuple(proposal.violated),
            "unknown": tuple(proposal.unknown),
            "violation": proposal.violation,
            "stepped": is_stepped,
            **_aside([verdict for verdict in verdicts if verdict is not proposal]),
        }
        info = {**info, "cost": proposal.cost, "wai": report}
        return observation, reward, terminated, truncated, info

    def _feed(self, observation: Any, info: Info) -> list[Decision | Notice]:  # noqa: ANN401
        events = self._observe(observation, info)
        steps = [self._gate.step_ns(name, self._now, fields) for name, fields in events.items()]
        self._last = deepcopy(observation), info
        return [verdict for step in steps for verdict in step.verdicts]

    def _encoded(self, choice: object) -> Fields:
        return encoded(self._action, self._encode, choice)

    def _command(self, decision: Decision, choice: object, is_untouched: bool) -> object:
        """What the environment gets. Cast or clipped to its space, that is still the release."""
        space = self.env.action_space
        if self._decode is None:
            command = self._element(decision)
            effect = confined(space, command, rounds=False)
        elif is_untouched:
            command, effect = choice, confined(space, choice, rounds=False)
            if data_equivalence(effect, choice, exact=True):
                return choice
        else:
            command = effect = confined(space, self._decode(decision), rounds=True)
        if not decision.releases(fields := self._encoded(effect)):
            advice = "keep the agent's choices, the fallback and any rewriting within the space"
            if self._decode and not is_untouched:
                advice = f"make `decode` the exact inverse of `encode`, and {advice}"
            raise InputError(
                f"the gate released {decision.released}, but in {space} the environment would "
                f"act on {effect!r}, which stands for {fields!r}\n  help: {advice}"
            )
        return command

    def _element(self, decision: Decision) -> object:
        space, values = self.env.action_space, decision.released_values
        if isinstance(space, gymnasium.spaces.Dict):
            released = dict(zip(self._action.fields, values or (), strict=True))
            return {name: element(part, released[name]) for name, part in space.items()}
        return element(space, values)


def _aside(verdicts: list[Decision | Notice]) -> Info:
    """Plain data, since vector environments copy, compare and pickle an info."""
    return {
        "verdicts": tuple(
            (it.outcome, it.action) if isinstance(it, Decision) else (it.kind, it.name)
            for it in verdicts
        )
    }
