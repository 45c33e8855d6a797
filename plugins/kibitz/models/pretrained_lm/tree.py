"""This module reads many token sequences in one pass of a backbone, as a tree of tokens.

Sequences with a common prefix share its tokens. The tree lies flat in one row: each token has the
position of its depth, and a mask lets it see only its ancestors. So a context is read once for all
its candidates or draws, nothing is padded, and search never has to reorder a cache.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kibitz.core.rows import to_device
from kibitz.errors import KibitzError, import_extra
from kibitz.models.pretrained_lm.backbone import EXTRA

_TREE_TOKENS = 256  # attention costs the square of a tree's size, so a larger one is split
ROOT = -1  # the parent of a sequence's first token


class Embedded(int):
    """This token brings its own vector, as a piece of a picture does. No word has its id."""

    vector: Tensor

    @classmethod
    def of(cls, number: int, vector: Tensor) -> "Embedded":
        """Return the token with this `number`. Tokens with one number are read as one."""
        token = cls(-1 - number)
        token.vector = vector
        return token


class Query(NamedTuple):
    """A Query asks for the final hidden states at some of a sequence's places, which ascend."""

    tokens: tuple[int, ...]
    places: Sequence[int]

    @classmethod
    def last(cls, tokens: Sequence[int], count: int = 1) -> "Query":
        return cls(tuple(tokens), range(len(tokens) - count, len(tokens)))


class Reading(NamedTuple):
    """A Reading answers queries. A state that several of them share is held once."""

    states: Tensor  # [different states, width]
    rows: list[np.ndarray]  # for each query, the rows of `states` that it asked for


class Node(NamedTuple):
    """A Node is a token that is yet to be read."""

    token: int
    path: np.ndarray  # the numbers of its ancestors, and then its own


# This is given the numbers of the nodes read earlier, of the new ones, and then in each layer the
# new keys and values. It returns the keys and values of both, the earlier ones first.
Memory = Callable[[Tensor, Tensor, Tensor, Tensor, int], tuple[Tensor, Tensor]]


def read(model: Any, queries: Sequence[Query]) -> Reading:
    """Answer the queries from nothing, so that gradients reach every token."""
    states, rows, total = [], dict[int, np.ndarray](), 0
    for tree in _split(queries):
        numbers: dict[tuple[int, int], int] = {}  # of the nodes, by their parent and token
        nodes: list[Node] = []
        for at in tree:
            number, known, tokens = ROOT, len(numbers), queries[at].tokens
            path = np.array(
                [number := numbers.setdefault((number, t), len(numbers)) for t in tokens]
            )
            nodes += [Node(tokens[d], path[: d + 1]) for d in np.flatnonzero(path >= known)]
            rows[at] = total + path[queries[at].places]
        states.append(final_states(model, nodes))
        total += len(nodes)
    return Reading(torch.cat(states), [rows[at] for at in range(len(queries))])


def in_order(queries: Sequence[Query]) -> list[int]:
    """Return the queries' indices, in an order that puts those with a common prefix together."""
    return sorted(range(len(queries)), key=lambda at: queries[at].tokens)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Return the length of the longest common prefix."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _split(queries: Sequence[Query]) -> Iterator[list[int]]:
    """Cut the queries into trees, at places where little has to be read again."""
    tree, size, previous = list[int](), 0, tuple[int, ...]()
    for at in in_order(queries):
        shared = shared_length(previous, tokens := queries[at].tokens)
        if size > _TREE_TOKENS + 4 * (shared + 1):
            yield tree
            tree, size, shared = [], 0, 0
        tree.append(at)
        size, previous = size + len(tokens) - shared, tokens
    yield tree


def final_states(model: Any, nodes: Sequence[Node], memory: Memory | None = None) -> Tensor:
    """Run the backbone once, and return [nodes, width]. `memory` has the other ancestors."""
    model, device = _unwrapped(model), model.device
    new = np.array([node.path[-1] for node in nodes])
    earlier = np.setdiff1d(np.concatenate([node.path for node in nodes]), new)
    numbers = np.append(earlier, new)
    columns, positions = np.empty(numbers.max() + 1, np.int64), np.empty_like(numbers)
    columns[numbers] = np.arange(len(numbers))
    is_visible = np.zeros((len(nodes), len(numbers)), bool)
    for row, node in enumerate(nodes):
        is_visible[row, ancestors := columns[node.path]] = True
        positions[ancestors] = np.arange(len(ancestors))
    if positions.max() >= (limit := _most_tokens(config := model.config.get_text_config())):
        raise KibitzError(f"this backbone reads {limit} tokens at most; lower --max-context-tokens")

    def mask(kind: str) -> Tensor:
        is_seen = is_visible & _reach(config, kind, positions[len(earlier) :, None], positions)
        zeros = torch.zeros(1, 1, *is_seen.shape, dtype=model.dtype, device=device)
        return zeros.masked_fill_(to_device(~is_seen, device), -torch.inf)

    masks = {kind: mask(kind) for kind in _kinds_of_layer(config)}
    cache = None
    if memory:
        both = to_device(earlier, device), to_device(new, device)
        cache = import_extra("transformers", EXTRA).DynamicCache()
        cache.update = lambda keys, values, layer, *_: memory(*both, keys, values, layer)
    output = model.base_model(
        **_inputs(model, [node.token for node in nodes]),
        position_ids=to_device(positions[None, len(earlier) :], device),
        attention_mask=masks if len(masks) > 1 else masks.popitem()[1],
        past_key_values=cache,
        use_cache=cache is not None,
    )
    return output.last_hidden_state[0]


def _inputs(model: Any, tokens: list[int]) -> dict[str, Tensor]:
    ids = to_device([[max(token, 0) for token in tokens]], model.device)
    if not (own := {at: t.vector for at, t in enumerate(tokens) if isinstance(t, Embedded)}):
        return {"input_ids": ids}
    words = model.get_input_embeddings()(ids)
    vectors = torch.stack(list(own.values())).to(words)
    return {"inputs_embeds": words.index_copy(1, to_device(list(own), ids.device), vectors[None])}


def _kinds_of_layer(config: Any) -> set[str]:
    everywhere = (
        "sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"
    )
    return set(getattr(config, "layer_types", None) or [everywhere])


def _reach(config: Any, kind: str, own: np.ndarray, others: np.ndarray) -> np.ndarray | bool:
    """Tell which earlier positions a layer of this kind attends to, from each of its `own`."""
    if kind == "sliding_attention":
        return own - others < config.sliding_window
    if kind == "chunked_attention":
        return own // config.attention_chunk_size == others // config.attention_chunk_size
    return True


def _most_tokens(config: Any) -> float:
    """Past its first length, LongRoPE turns every token at other rates, so no prefix is shared."""
    if (rotary := getattr(config, "rope_parameters", None) or {}).get("rope_type") == "longrope":
        return rotary["original_max_position_embeddings"]
    return getattr(config, "max_position_embeddings", np.inf)


def logits_of(model: Any, states: Tensor) -> Tensor:
    """Return [rows, the backbone's vocabulary] logits for [rows, width] final states.

    Some families scale or cap their logits, so the model's own code runs, around given states.
    """
    head = copy(model := _unwrapped(model))
    head._modules = model._modules | {model.base_model_prefix: _Given(states[None])}
    return type(model).forward(head, inputs_embeds=states[None]).logits[0]


class _Given(nn.Module):
    """This stands in for a backbone's layers, and returns the states that it was given."""

    def __init__(self, states: Tensor) -> None:
        super().__init__()
        self._output = _Output([states])

    @property
    def decoder(self) -> nn.Module:  # OPT calls its layers by this name
        return self

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._output


class _Output(list):
    def __getattr__(self, name: str) -> Tensor | None:
        return self[0] if name == "last_hidden_state" else None


def _unwrapped(model: Any) -> Any:
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def takes_positions(model: Any) -> bool:
    """Tell whether a model goes by the positions that it is given, and not by a token's place."""
    is_local = "local" in getattr(model.config, "attention_layers", ())  # GPT-Neo
    has_alibi = getattr(model.config, "alibi", False)
    takes_them = "position_ids" in inspect.signature(model.base_model.forward).parameters
    return takes_them and not (is_local or has_alibi)
