"""Stimuli as the columns that a controller is called with, and its columns as answers."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wai._native import Program, Records
from wai.errors import InputError

Batch: TypeAlias = dict[str, NDArray[Any]]
"""A column for each field, such as `scan.ranges`, and `time` and `reset`."""

Controller: TypeAlias = Callable[[Batch], Any]
Json: TypeAlias = dict[str, Any]


class Batcher:
    """Answers the lines of the explore protocol by calling a controller on columns."""

    def __init__(self, program: Program, controller: Controller, size: int) -> None:
        records, events = Records(program), program.events()
        sensed = [it[0] for it in events if not it[1] and not it[2]]
        self._inputs = [(name, *leaf) for name in sensed for leaf in records.leaves(name)]
        self._actions = {it[0]: records.leaves(it[0]) for it in events if it[1]}
        self._controller, self._size = controller, size
        self._latest: dict[int, Json] = {}

    def __call__(self, lines: list[tuple[int, str]]) -> list[str]:
        rows = []
        for lane, line in lines:
            row = json.loads(line)
            # A step lacks the events that are not new, and a row has the latest of each.
            if not row["reset"]:
                row["events"] = self._latest[lane] | row["events"]
            self._latest[lane] = row["events"]
            rows.append(row)
        parts = (rows[at : at + self._size] for at in range(0, len(rows), self._size))
        return [json.dumps(answer) for part in parts for answer in self._answers(part)]

    def _answers(self, rows: list[Json]) -> list[Json]:
        batch: Batch = {key: np.array([row[key] for row in rows]) for key in ("time", "reset")}
        for event, path, dtype, is_array in self._inputs:
            names = [event, *path.split(".")]
            cells = [reduce(_member, names, row["events"]) for row in rows]
            batch[f"{event}.{path}"] = _column(cells, dtype, is_array)
        answers: list[Json] = [{} for _ in rows]
        markers = {}
        for name, column in self._columns(self._controller(batch), len(rows)):
            *parents, last = name.split(".")
            action = next((it for it in self._actions if f"{name}.".startswith(f"{it}.")), None)
            if name == action:
                markers[name] = column
                continue
            if action:
                parents[: action.count(".") + 1] = [action]
            for answer, cell in zip(answers, column, strict=True):
                reduce(lambda record, key: record.setdefault(key, {}), parents, answer)[last] = cell
        for name, column in markers.items():
            for answer, is_proposed in zip(answers, column, strict=True):
                if not isinstance(is_proposed, bool):
                    raise InputError(f"the column `{name}` must say whether each row proposes it")
                answer[name] = answer.get(name, {}) if is_proposed else None
        return answers

    def _columns(self, result: object, count: int) -> Iterator[tuple[str, list[Any]]]:
        if result is None:
            raise InputError("the controller returned None, and not its actions")
        named = result if isinstance(result, Mapping) else self._in_order(result, count)
        arrays = {
            f"{action}.{leaf[0]}"
            for action, all in self._actions.items()
            for leaf in all
            if leaf[2]
        }
        for name, value in _flattened(named):
            column = np.asarray(value)
            if column.ndim == 0:
                column = np.broadcast_to(column, count)
            elif column.shape[1:] == (1,) and name not in arrays:
                column = column[:, 0]
            if len(column) != count:
                raise InputError(f"`{name}` has {len(column)} rows, and the batch {count}")
            yield name, column.tolist()

    def _in_order(self, result: object, count: int) -> Mapping[str, object]:
        """A bare array has the fields of the only action, a row for each stimulus."""
        if len(self._actions) != 1:
            raise InputError("the rules have several actions, so return a dict of columns")
        ((action, leaves),) = self._actions.items()
        names, array = [f"{action}.{leaf[0]}" for leaf in leaves], np.asarray(result)
        if len(names) == 1:
            return {names[0]: array}
        if array.shape != (count, len(names)):
            raise InputError(
                f"the controller returned an array of shape {array.shape}, and `{action}` takes "
                f"{(count, len(names))} or a dict of columns"
            )
        return dict(zip(names, array.T, strict=True))


def _member(record: Json | None, name: str) -> Any:  # noqa: ANN401
    return None if record is None else record.get(name)


def _flattened(columns: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in columns.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _column(cells: list[Any], dtype: str, is_array: bool) -> NDArray[Any]:
    """Unknown is NaN. Arrays get a second axis if they are of one length."""
    if is_array:
        arrays = [_column(cell or [], dtype, False) for cell in cells]
        is_even = len({len(it) for it in arrays}) == 1
        return np.stack(arrays) if is_even else np.fromiter(arrays, object)
    if dtype == "object":
        return np.fromiter(cells, object, len(cells))
    return np.array(cells, dtype if dtype.startswith("float") or None not in cells else "float64")
