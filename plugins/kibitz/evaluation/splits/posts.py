"""This module reads splits whose cases are posts, each with its replies."""

from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.profile import Profile
from kibitz.evaluation.splits.base import Case, Split
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.storage.data_bin import DataBin

_MAX_REFERENCES = 100


class _ThreadSplit(Split):
    unit = "post"

    def _group_by_post(self, groups: np.ndarray) -> None:
        self.groups, order = groups, groups.argsort(kind="stable")
        self._posts, starts = np.unique(groups[order], return_index=True)
        self._comments = np.split(self.rows[order], starts[1:])
        self.case_groups = self._posts

    def __len__(self) -> int:
        return len(self._posts)

    def decoy_rows(self, case: Case) -> np.ndarray:
        return self.rows[self.groups != case.group]


class PostSplit(_ThreadSplit):
    """A PostSplit reads a folder of posts that `kibitz prepare` wrote."""

    def __init__(self, folder: Path, name: str, profile: Profile) -> None:
        super().__init__(folder, name, profile)
        self._group_by_post(open_array(folder, "owners")[self.rows])
        self._post_texts = Texts(folder, "posts")
        self._post_tokens = Ragged.open(folder, "posts.tokens")
        self._images = Ragged.open(folder, "frames") if profile.frame_dim else None

    def __getitem__(self, index: int) -> Case:
        post, rows = int(self._posts[index]), self._comments[index]
        self.tokens[self._post_texts[post]] = self._post_tokens[post]
        return Case(
            group=post,
            texts=[self._post_texts[post]],
            references=self.different(rows, _MAX_REFERENCES),
            sentiment=int(self._labels[rows[0]]),
            frames=None if self._images is None else self._images[post],
        )


class BinarizedSplit(_ThreadSplit):
    """This reads a fairseq-preprocess folder. Pairs with the same source belong to one post."""

    def __init__(self, folder: Path, name: str) -> None:
        data = DataBin(folder, None, None)
        self.folder, self.profile, self.tokens = folder, data.profile, {}
        own, training = (data.pairs(each, *[MAX_POST_LENGTH] * 2) for each in (name, "train"))
        decode = self.profile.vocabulary.decode
        examples = (pairs[at] for pairs in (own, training) for at in range(len(pairs)))
        self._texts = [decode(np.asarray(example.comment).tolist()) for example in examples]
        self.rows, self.training_rows = np.split(np.arange(len(self._texts)), [len(own)])
        posts = [decode(own[at].context.tolist()) for at in range(len(own))]
        self._post_texts, groups = np.unique(np.array(posts, object), return_inverse=True)
        self._group_by_post(groups)

    def text(self, row: int) -> str:
        return self._texts[row]

    def __getitem__(self, index: int) -> Case:
        references = self.different(self._comments[index], _MAX_REFERENCES)
        return Case([self._post_texts[index]], group=index, references=references)
