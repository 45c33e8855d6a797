"""This module reads many continuations in one pass of a backbone, as a tree of tokens.

Sequences with a common prefix share its tokens. The tree lies flat in one row: each token has the
position of its depth, and a mask lets it see only its ancestors. So a context is read once for all
its candidates or draws, and search never has to reorder a cache.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from threading import get_ident
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kibitz.core.rows import to_device
from kibitz.errors import KibitzError, import_extra
from kibitz.models.pretrained_lm.backbone import EXTRA

_TREE_TOKENS = 256  # attention costs the square of a tree's size, so a larger one is split


@dataclass(frozen=True, eq=False)
class Branch:
    """A Branch is a sequence that has been read. It owns some of the tokens of a shared cache."""

    cache: Any  # a `transformers` cache, which is never changed; None if nothing has been read
    nodes: np.ndarray  # the places of its tokens in the cache

    def prefix(self, length: int) -> "Branch":
        """Return the first tokens alone, in a cache that holds nothing else."""
        cache = _shallow_copy(self.cache)
        kept = to_device(self.nodes[:length], cache.layers[0].keys.device)
        for layer in cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]
        return Branch(cache, np.arange(length))


ROOT = Branch(None, np.zeros(0, np.int64))


@dataclass(frozen=True)
class Continuation:
    """A Continuation asks for `tokens` to be read after `branch`."""

    branch: Branch
    tokens: list[int]
    predicted: int = 0  # the logits after each of the last so many tokens are wanted
    probed: int = -1  # and the final hidden state of this token


@dataclass(frozen=True)
class Reading:
    """A Reading holds the results of one pass, for some of the continuations."""

    rows: list[int]  # the indices of those continuations
    logits: Tensor  # [different predictions, the backbone's vocabulary]
    places: Tensor  # [predictions], the row of `logits` for each, in the order of `rows`
    probes: Tensor  # [rows, width]
    branches: list[Branch]


def read(model: Any, asked: Sequence[Continuation], keep: bool = True) -> Iterator[Reading]:
    """Read the continuations, in as few passes as is fastest. With `keep`, they can go on later."""
    by_cache = defaultdict(list)
    for row in sorted(range(len(asked)), key=lambda row: _path(asked[row])):
        by_cache[id(asked[row].branch.cache)].append(row)
    for rows in by_cache.values():
        for tree in _split(asked, rows):
            yield _read_tree(model, [asked[row] for row in tree], tree, keep)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Return the length of the longest common prefix."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _path(continuation: Continuation) -> list[int]:
    """Return a sequence that names the branch, by its last token's place, and then the tokens."""
    nodes = continuation.branch.nodes
    return [int(nodes[-1]) if len(nodes) else -1, *continuation.tokens]


def _split(asked: Sequence[Continuation], rows: list[int]) -> list[list[int]]:
    """Cut sorted rows into trees, at places where little has to be read again."""
    trees: list[list[int]] = [[]]
    size, previous = 0, list[int]()
    for row in rows:
        shared = max(shared_length(previous, path := _path(asked[row])), 1)
        if size > _TREE_TOKENS + 4 * shared:
            trees.append([])
            size, shared = 0, 1
        trees[-1].append(row)
        size, previous = size + len(path) - shared, path
    return trees


def _read_tree(model: Any, asked: list[Continuation], rows: list[int], keep: bool) -> Reading:
    cache, device = asked[0].branch.cache, model.device
    cached = cache.get_seq_length() if cache is not None else 0
    numbers: dict[tuple[int, int], int] = {}  # of the new nodes, by their parent and token
    paths = []
    for each in asked:
        node, *tokens = _path(each)
        own = [node := numbers.setdefault((node, t), cached + len(numbers)) for t in tokens]
        paths.append(np.array(own))

    positions = np.empty(len(numbers), np.int64)
    is_visible = np.zeros((len(numbers), cached + len(numbers)), bool)
    for each, path in zip(asked, paths, strict=True):
        positions[path - cached] = len(each.branch.nodes) + np.arange(len(path))
        is_visible[np.ix_(path - cached, np.append(each.branch.nodes, path))] = True
    is_visible &= np.tri(len(numbers), is_visible.shape[1], cached, bool)  # ancestors come first
    if positions.max() >= (limit := getattr(model.config, "max_position_embeddings", np.inf)):
        raise KibitzError(f"this backbone reads {limit} tokens at most; lower --max-context-tokens")
    ends = [path[len(path) - each.predicted :] for each, path in zip(asked, paths, strict=True)]
    wanted, places = np.unique(np.concatenate(ends) - cached, return_inverse=True)
    probed = [path[each.probed] - cached for each, path in zip(asked, paths, strict=True)]

    def tensor(values: Any) -> Tensor:
        return to_device(values, device)

    if cache is not None:
        cache = _shallow_copy(cache)
    elif keep:
        cache = import_extra("transformers", EXTRA).DynamicCache()
    mask = torch.zeros(is_visible.shape, dtype=model.dtype, device=device)
    output, states = _output_and_final_states(
        model,
        input_ids=tensor([[token for _, token in numbers]]),
        position_ids=tensor(positions[None]),
        attention_mask=mask.masked_fill_(tensor(~is_visible), -torch.inf)[None, None],
        past_key_values=cache,
        use_cache=cache is not None,
        logits_to_keep=tensor(wanted if len(wanted) else [0]),
    )
    branches = [
        Branch(cache, np.append(each.branch.nodes, path))
        for each, path in zip(asked, paths, strict=True)
    ]
    probes = states[0, tensor(probed)]
    return Reading(rows, output.logits[0], tensor(places), probes, branches if keep else [])


def _output_and_final_states(model: Any, **inputs: Any) -> tuple[Any, Tensor]:
    """Run the model. `output_hidden_states` would leave hooks in it that cannot be pickled."""
    states: dict[int, Tensor] = {}  # by thread, since the hook also sees other threads' calls

    def keep(decoder: Any, given: Any, output: Any) -> None:
        states[get_ident()] = output[0]

    with model.get_decoder().register_forward_hook(keep):
        return model(**inputs), states[get_ident()]


def _shallow_copy(cache: Any) -> Any:
    """A cache grows by replacing its tensors, so a copy can share them."""
    cache = copy(cache)
    cache.layers = list(map(copy, cache.layers))
    return cache


@torch.no_grad()
def reads_trees(model: Any) -> bool:
    """Tell whether a model obeys the mask and the positions. One with a recurrent state cannot."""

    def logits(other: int) -> Tensor:
        """Read a branch beside another one, whose token must make no difference."""
        [first] = read(model, [Continuation(ROOT, [1, other]), Continuation(ROOT, [1, 6])])
        stem = first.branches[1]
        [second] = read(model, [Continuation(stem, [other]), Continuation(stem, [4, 5], 2)])
        return second.logits

    try:
        found = logits(2)
        return len(found) == 2 and torch.allclose(found, logits(3), atol=1e-3)
    except (TypeError, ValueError, AttributeError, IndexError, RuntimeError):
        return False
