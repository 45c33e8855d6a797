"""This module defines the four rating scales, and the spellings of answers that each accepts."""

import re
import reprlib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

_BLANKS = {"", "-", "–", "—", "/", "n/a", "#n/a", "na", "nan", "null"}
_WHOLE_NUMBER = re.compile(r"\+?0*([0-9])(?:[.,]0*)?(?:e\+?0+)?\s*(?:分|/\s*5)?")


@dataclass(frozen=True)
class Scale:
    """A Scale is what raters are shown and asked, and the answers that they may give."""

    name: str
    shown: tuple[str, ...]  # the columns that hold comments
    questions: tuple[str, ...]  # the columns that raters fill
    answers: Mapping[str, set[str]]  # each answer, in order, with its other spellings
    task: str  # the instructions for raters

    def read(self, cell: str) -> int | None:
        """Return an answer's index, or None for a blank. Anything else raises ValueError."""
        text = unicodedata.normalize("NFKC", cell).strip().casefold()
        if text in _BLANKS:
            return None
        text = text.strip("'.。")
        if number := _WHOLE_NUMBER.fullmatch(text):
            text = number[1]
        for index, (answer, others) in enumerate(self.answers.items()):
            if text == answer.casefold() or text in others:
                return index
        *first, last = self.answers
        raise ValueError(f"is {reprlib.repr(cell.strip())}; write {', '.join(first)} or {last}")


ASPECTS = Scale(
    "aspects",
    shown=("comments",),
    questions=("fluency", "relevance", "correctness", "diversity"),
    answers={str(score): set() for score in range(1, 6)},
    task="""Each row holds a set of comments. Give the set a whole number from 1 (worst) to
5 (best) in each of four columns:

  fluency      Do the comments read naturally?
  relevance    Do they fit the video or the post?
  correctness  How sure are you that people wrote them?
  diversity    How much do they differ from one another?""",
)

# The next two scales refuse numbers, since raters count from 0 or from 1, and up or down.
GRADES = Scale(
    "grades",
    shown=("comment",),
    questions=("grade",),
    answers={
        "bad": {"b", "差", "坏", "壞", "不好", "差评", "差評"},
        "normal": {"n", "一般", "中", "中等", "普通", "正常", "中评", "中評"},
        "good": {"g", "好", "很好", "优", "優", "优秀", "優秀", "好评", "好評"},
    },
    task="""Each row holds one comment. Write one word in the column "grade":

  bad     (差)    It is ungrammatical, or has nothing to do with the context.
  normal  (一般)  It is grammatical and fits the context.
  good    (好)    It is grammatical, fits, and is interesting and says something too.""",
)

PAIRWISE = Scale(
    "pairwise",
    shown=("comment A", "comment B"),
    questions=("better",),
    answers={
        "A": {"comment a", "left", "左", "左边", "左邊"},
        "B": {"comment b", "right", "右", "右边", "右邊"},
        "tie": {"t", "=", "draw", "equal", "same", "平", "平局", "持平", "一样", "一樣", "相同"},
    },
    task="""Each row holds two comments, on sides that were chosen at random. Weigh their grammar,
how well they fit the context and how interesting they are. In the column "better", write:

  A    if comment A is better
  B    if comment B is better
  tie  (平) if neither is""",
)

READING = Scale(
    "reading",
    shown=("comment",),
    questions=("well formed", "fitting"),
    answers={"no": {"n", "0", "false", "否", "不是"}, "yes": {"y", "1", "true", "是"}},
    task="""Each row holds one comment. Write yes (是) or no (否) in each of two columns:

  well formed  Could a viewer have typed it, at any moment of any video?
  fitting      Is it well formed, and about this moment? A copy of the context does not fit,
               even if it is shortened or padded. Nor does a comment so generic that nothing
               ties it to the moment.""",
)

SCALES = {scale.name: scale for scale in (ASPECTS, GRADES, PAIRWISE, READING)}
