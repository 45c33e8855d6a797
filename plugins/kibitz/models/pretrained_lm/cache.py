"""This module keeps the keys and values of the tokens that a backbone has read, as one tree.

Whatever begins like an earlier sequence goes on from there: the next token of a draw, a candidate
after its context, the next moment after the same opening. When the cache is full, the branches
that were used longest ago make room, and are read again if they are asked for again.
"""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kibitz.core.rows import to_device
from kibitz.models.pretrained_lm.tree import (
    ROOT,
    Node,
    Query,
    Reading,
    final_states,
    in_order,
    logits_of,
    read,
    takes_positions,
)

_BYTES, _FEWEST_TOKENS, _MOST_TOKENS = 200e6, 1024, 8192
_PASS_AREA = 2**16  # a pass's new tokens times all of its tokens, which is what attention costs
_FEWEST_IN_A_PASS = 32  # with fewer, fetching the weights takes longer than multiplying by them
_ON_A_GPU = 8  # times as many bytes, and as large a pass
_SPARE_SLOTS = 32  # are freed at once


class Cache:
    """A Cache answers queries for one backbone. It must be cleared when the weights change."""

    def __init__(self, halves: bool = False) -> None:
        """With `halves`, it stores bfloat16, which loses far less than int8 products do."""
        self._halves, self._lock = halves, Lock()
        self.clear()

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        return Cache, (self._halves,)

    def clear(self) -> None:
        self._slots: dict[tuple[int, int], int] = {}  # of the nodes, by their parent and token
        self._names: dict[int, tuple[int, int]] = {}  # the other way round
        self._used: np.ndarray = np.zeros(0)  # by slot
        self._depths: np.ndarray = np.zeros(0, np.int64)
        self._free: list[int] = []
        self._tables: dict[Any, Tensor] = {}  # [slots, ...], of keys, values and final states
        self._clock = 0

    def capacity(self, model: Any) -> int:
        """Return how many tokens it holds. It grows only if one step of a search needs more."""
        config = model.config.get_text_config()
        heads = config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        width *= getattr(config, "num_key_value_heads", None) or heads
        size = 2 * config.num_hidden_layers * width * (2 if self._halves else model.dtype.itemsize)
        return int(np.clip(_BYTES * _scale(model) / size, _FEWEST_TOKENS, _MOST_TOKENS))

    @torch.no_grad()
    def read(self, model: Any, queries: Sequence[Query], goes_on: bool = False) -> Reading:
        """Answer the queries, and read only the tokens that are not held.

        If they `go on`, as draws do, all of them are kept. Otherwise what comes after a query's
        first place, which is a candidate, is the first to make room.
        """
        with self._lock:
            capacity = self.capacity(model)
            if not goes_on and len(self._used) > 2 * capacity:
                self.clear()
            self._grow(capacity - len(self._used))
            try:
                return self._read(model, queries, goes_on)
            except BaseException:  # some nodes may have a slot and no values
                self.clear()
                raise

    def _read(self, model: Any, queries: Sequence[Query], goes_on: bool) -> Reading:
        self._clock += 1  # nothing that was used at this time makes room
        for query in queries if goes_on else ():
            self._find(query.tokens)
        waiting, area = in_order(queries)[::-1], _PASS_AREA * _scale(model)
        states, rows, total = [], dict[int, np.ndarray](), 0
        while waiting:
            paths, nodes, seen = {}, list[Node](), set[int]()
            at_once = area
            while waiting and len(nodes) < at_once:
                at = waiting.pop()
                paths[at] = self._add(queries[at].tokens, nodes)
                seen.update(paths[at].tolist())
                at_once = max(area // len(seen), _FEWEST_IN_A_PASS)
            self._run(model, nodes, at_once)
            asked = {at: path[queries[at].places] for at, path in paths.items()}
            slots = np.unique(np.concatenate(list(asked.values())))
            states.append(self._tables["states"][to_device(slots, model.device)])
            rows |= {at: total + slots.searchsorted(own) for at, own in asked.items()}
            total += len(slots)
            if not goes_on:
                self._used[[node.path[-1] for node in nodes]] = 0
                for at, path in paths.items():
                    self._used[path[: queries[at].places[0] + 1]] = self._clock
                self._clock += 1
        return Reading(torch.cat(states), [rows[at] for at in range(len(queries))])

    def _find(self, tokens: Sequence[int]) -> list[int]:
        """Return the slots of the longest prefix that is held, and mark them as used."""
        path, slot = [], ROOT
        for token in tokens:
            if (slot := self._slots.get((slot, token), ROOT)) == ROOT:
                break
            path.append(slot)
        self._used[path] = self._clock
        return path

    def _add(self, tokens: Sequence[int], unread: list[Node]) -> np.ndarray:
        """Return the tokens' slots. Those that are not held get one, and join `unread`."""
        known = self._find(tokens)
        self._make_room(len(tokens) - len(known))
        path = np.array(known + [self._free.pop() for _ in tokens[len(known) :]])
        for depth in range(len(known), len(tokens)):
            slot, name = int(path[depth]), (int(path[depth - 1]) if depth else ROOT, tokens[depth])
            self._slots[name], self._names[slot] = slot, name
            self._used[slot], self._depths[slot] = self._clock, depth
            unread.append(Node(tokens[depth], path[: depth + 1]))
        return path

    def _make_room(self, count: int) -> None:
        """Free so many slots. A node is used whenever its children are, so they go before it."""
        if (lacking := count - len(self._free)) <= 0:
            return
        oldest = np.lexsort((-self._depths, self._used))[: max(lacking, _SPARE_SLOTS)]
        for slot in oldest[self._used[oldest] < self._clock].tolist():
            del self._slots[self._names.pop(slot)]
            self._used[slot] = np.inf
            self._free.append(slot)
        if (lacking := count - len(self._free)) > 0:
            self._grow(max(lacking, len(self._used) // 8))

    def _grow(self, count: int) -> None:
        if count > 0:
            self._free += reversed(range(len(self._used), len(self._used) + count))
            self._used = np.append(self._used, np.full(count, np.inf))  # which marks a free slot
            self._depths = np.pad(self._depths, (0, count))

    def _run(self, model: Any, nodes: list[Node], at_once: int) -> None:
        """Read the nodes, in which ancestors come first, in passes of about the same size."""
        passes = max(round(len(nodes) / at_once), 1)
        for part in range(passes if nodes else 0):
            own = nodes[len(nodes) * part // passes : len(nodes) * (part + 1) // passes]
            states = final_states(model, own, self._remember)
            slots = to_device([node.path[-1] for node in own], states.device)
            self._store("states", slots, states)

    def _remember(
        self, earlier: Tensor, new: Tensor, keys: Tensor, values: Tensor, layer: int
    ) -> tuple[Tensor, Tensor]:
        def with_earlier(name: str, own: Tensor) -> Tensor:  # [1, heads, tokens, width]
            stored = own[0].transpose(0, 1).to(torch.bfloat16 if self._halves else own.dtype)
            table = self._store((name, layer), new, stored)
            return table.index_select(0, both).to(own.dtype).transpose(0, 1)[None]

        both = torch.cat([earlier, new])
        return with_earlier("keys", keys), with_earlier("values", values)

    def _store(self, name: Any, slots: Tensor, rows: Tensor) -> Tensor:
        table = self._tables.get(name, rows[:0])
        if len(table) < len(self._used):
            with torch.inference_mode(False):  # or only such a block could write to it later
                larger = rows.new_empty(len(self._used), *rows.shape[1:])
            larger[: len(table)] = table
            self._tables[name] = table = larger
        return table.index_copy_(0, slots, rows)


def _scale(model: Any) -> int:
    return 1 if model.device.type == "cpu" else _ON_A_GPU


@torch.no_grad()
def reads_trees(model: Any) -> bool:
    """Tell whether a model obeys the mask and the positions. One with a recurrent state cannot."""

    def beside(other: int) -> Tensor:
        """Read a branch in two passes beside another one, whose token must make no difference."""
        cache = Cache()
        cache.read(model, [Query.last([1, other]), Query.last([1, 6])], goes_on=True)
        found = cache.read(model, [Query.last([1, 6, other]), Query.last([1, 6, 5])])
        return found.states[found.rows[1]]

    if not takes_positions(model):
        return False
    plain = model(input_ids=torch.tensor([[1, 6, 5]], device=model.device)).logits[0]
    try:
        found = logits_of(model, read(model, [Query.last([1, 6, 5], 3)]).states)
        return found.allclose(plain, atol=1e-3) and beside(2).allclose(beside(3), atol=1e-3)
    except (TypeError, ValueError, AttributeError, LookupError, RuntimeError):
        return False
