"""This module writes toy posts about a dish. Each reply names the dish and has a sentiment."""

import json
import random
from itertools import product
from pathlib import Path

DISHES = ("noodles", "dumplings", "pancakes", "tacos", "waffles", "muffins")
_COOKS = ("I", "we", "my sister", "my neighbour", "grandpa")
_VERBS = ("made", "cooked", "bought", "ordered")
_TIMES = ("today", "last night", "for lunch", "again")
REPLIES = {
    "negative": ("not {} again", "those {} look burnt", "I cannot stand {}"),
    "neutral": ("how long do {} take", "what goes with {}", "were the {} fresh"),
    "positive": ("I love {}", "save me some {} please", "your {} look great"),
}
_REPLIES_TO_A_POST = 6


def write_posts(path: Path, seed: int = 1) -> None:
    rng = random.Random(seed)
    rows = []
    for cook, verb, dish, time in product(_COOKS, _VERBS, DISHES, _TIMES):
        comments = [
            {"text": rng.choice(REPLIES[label]).format(dish), "label": label}
            for label in rng.choices(list(REPLIES), k=_REPLIES_TO_A_POST)
        ]
        rows.append(json.dumps({"post": f"{cook} {verb} {dish} {time}", "comments": comments}))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(rows) + "\n")
