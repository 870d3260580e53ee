"""What an environment's observations and an agent's choices are, as events and actions."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from wai._tables import Fields
from wai.errors import InputError

Observe: TypeAlias = Callable[[Any, dict[str, Any]], Mapping[str, Fields]]
Encode: TypeAlias = Callable[[Any], Fields]


@dataclass(frozen=True)
class Event:
    """A declared event or action."""

    name: str
    is_action: bool
    is_emitted: bool
    """Whether rules emit it, or it holds the rows of a query."""
    fields: list[str]


def proposed(events: Iterable[Event], name: str | None) -> Event:
    """The action of that name, or else the only one."""
    actions = [it for it in events if it.is_action]
    meant = [it for it in actions if name in (None, it.name)]
    if len(meant) != 1:
        names = ", ".join(it.name for it in actions) or "none"
        raise InputError(f"`action` must name one of the rules' actions, which are: {names}")
    return meant[0]


def observer(events: Iterable[Event], action: Event | None, observe: Observe | None) -> Observe:
    """By default the observation is the fields of the only event."""
    inputs = [it for it in events if not it.is_action and not it.is_emitted]
    if observe is None and len(inputs) > 1:
        raise InputError("the rules have several events, so `observe` must give their fields")
    return _Observer(inputs, action, observe)


@dataclass(frozen=True)
class _Observer:
    inputs: list[Event]
    action: Event | None
    observe: Observe | None

    def __call__(self, observation: object, info: dict[str, Any]) -> Mapping[str, Fields]:
        if not self.observe:
            return {event.name: _fields(event, observation) for event in self.inputs}
        events = self.observe(observation, info)
        if self.action and (name := self.action.name) in events:
            raise InputError(f"`observe` gave the action `{name}`, which the agent proposes")
        return events


def encoded(action: Event, encode: Encode | None, choice: object) -> Fields:
    """`encode` gets a copy, since it may scale an array in place."""
    return encode(deepcopy(choice)) if encode else _fields(action, choice)


def _fields(event: Event, value: Any) -> Fields:  # noqa: ANN401
    """A dict, the value of the only field, or a number for each field."""
    if isinstance(value, Mapping):
        return {name: _single(value[name]) for name in event.fields if name in value}
    return (_single(value),) if len(event.fields) == 1 else np.ravel(value)


def _single(value: Any) -> object:  # noqa: ANN401
    """Spaces hold a number as an array of one."""
    return np.ravel(value)[0] if np.ndim(value) > 0 and np.size(value) == 1 else value
