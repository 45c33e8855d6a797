"""This module prepares news articles with precomputed image features (`kibitz prepare cmac`)."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import open_array
from kibitz.corpus.benchmarks import chunks
from kibitz.corpus.posts import PostStore, digest
from kibitz.corpus.preparation import Preparation, Settings, preparing
from kibitz.corpus.summary import Summary
from kibitz.errors import InputError
from kibitz.formats.benchmarks.folder import find_json, find_splits, read_dictionary
from kibitz.formats.benchmarks.pickles import FeatureFile
from kibitz.formats.benchmarks.record import CMAC_DICTIONARY, CMAC_SPLITS, read_news
from kibitz.formats.posts import Reply
from kibitz.progress import progress
from kibitz.text.tokenizers import PRESPLIT


def prepare_cmac(source: Path, out: Path, settings: Settings | None = None) -> Summary:
    """Write the prepared folder `out`, whole or not at all."""
    settings = replace(settings or Settings(), tokenizer=PRESPLIT)
    files, dictionary = find_splits(source, CMAC_SPLITS), find_json(source, [CMAC_DICTIONARY])
    image_files = [path.with_name(path.name.split(".")[0] + ".img") for path in files]
    has_images = any(map(Path.exists, image_files))
    for path in image_files:
        if has_images and not path.exists():
            raise InputError(path, "does not exist, though another split has its images")

    with preparing(out, settings, [source]) as preparation:
        words = read_dictionary(dictionary, preparation.skipped) if dictionary else None
        store, width = PostStore(preparation), 0
        pairs: list[bytes] = []
        for split, path in enumerate(progress(files, "Reading and labelling")):
            before = len(pairs)
            if images := FeatureFile(image_files[split]) if has_images else None:
                images.width = width  # all splits must have the same number of features
            for chunk in chunks(_usable_news(path, images, preparation)):
                replies, features = zip(*chunk, strict=True)
                keys = [digest(each.tobytes()) if len(each) else b"" for each in features]
                store.add(replies, split, path, keys, features.__getitem__)
                pairs += [digest(f"{each.post}\n{each.text}".encode()) for each in replies]
            width = images.width if images else 0
            if len(pairs) == before:
                raise InputError(path, "holds no article with a comment")
        given, articles = zip(*store.posts, strict=True)
        splits = np.array(given)
        summary = store.finish(splits, dictionary=words, benchmark="cmac")

    others = {CMAC_DICTIONARY: dictionary} | {path.name: has_images for path in image_files}
    summary.add_files(files, others)
    summary.add_overlap("articles", np.array(articles), splits)
    summary.add_overlap(
        "comments (same article and text)", np.array(pairs), open_array(out, "splits")
    )
    return summary


def _usable_news(
    path: Path, images: FeatureFile | None, preparation: Preparation
) -> Iterator[tuple[Reply, np.ndarray]]:
    for reply, features in read_news(path, images, preparation.skipped):
        if fault := reply.fault():
            preparation.skipped[fault] += 1
        else:
            yield reply, features
