"""`kibitz label` gives the sentiment of texts, and `kibitz moderate` whether they may be shown."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kibitz.cli import flags
from kibitz.errors import KibitzError
from kibitz.outputs import atomic_folder

logger = logging.getLogger(__name__)

TEXTS_AT_ONCE = 1500
Texts = Annotated[
    Path | None, Argument(help="A text a line. Without it, or with -, standard input.")
]


def label(
    file: Texts = None,
    labeller: Annotated[
        str | None,
        Option(
            metavar="SPEC",
            help="default, a folder made by --fit, or a Hugging Face classifier's name or folder.",
        ),
    ] = None,
    classes: Annotated[
        int | None,
        Option(metavar="N", help="3 (the default), 5 or 10. With --fit, read off the labels."),
    ] = None,
    fit: Annotated[
        Path | None, Option(help='Fit a labeller on these JSON lines of {"text", "label"}.')
    ] = None,
    out: Annotated[Path | None, Option(help="The folder that --fit writes.")] = None,
) -> None:
    """Put texts in ordered sentiment classes, or fit a labeller on your own labels."""
    if fit is None:
        if out is not None:
            raise KibitzError("--out goes with --fit; labels are printed, so save them with > FILE")
        _print_labels(file, labeller, 3 if classes is None else classes)
    elif out is None:
        raise KibitzError("--fit needs --out DIR, the folder for the new labeller")
    elif file is not None or labeller is not None:
        raise KibitzError(f"--fit takes no FILE or --labeller; fit, then use --labeller {out}")
    else:
        _fit(fit, out, classes)


def moderate(
    file: Texts = None,
    allow: Annotated[
        str, Option(metavar="offensive,personal", help="Categories that are not refused.")
    ] = "",
) -> None:
    """Say of each text whether it may be shown, and give the reasons if it may not."""
    from kibitz.moderation import Moderator

    moderator = Moderator(allow)
    texts, refused = _read_texts(file, "moderate"), 0
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        for verdict in moderator.check(texts[start : start + TEXTS_AT_ONCE]):
            reasons = list(map(str, verdict.reasons))
            _print_row({"text": verdict.text, "allowed": verdict.allowed, "reasons": reasons})
            refused += not verdict.allowed
    logger.info("Texts refused: %d of %d", refused, len(texts))


def _print_labels(file: Path | None, spec: str | None, classes: int) -> None:
    from kibitz.sentiment import class_names, load_labeller

    names = class_names(classes)
    labeller = load_labeller(spec)
    texts = _read_texts(file, "label")
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        chunk = texts[start : start + TEXTS_AT_ONCE]
        labels = labeller.label(chunk, classes)
        for text, index, score in zip(chunk, labels.index, labels.score, strict=True):
            shown = int(index) if classes == 10 else names[index]
            _print_row({"text": text, "label": shown, "score": round(float(score), 4)})
    if labeller.advice:
        logger.warning(labeller.advice)


def _print_row(row: dict[str, object]) -> None:
    """Print a JSON line in UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")


def _read_texts(file: Path | None, verb: str) -> list[str]:
    """Read a text a line, and count the empty lines aloud."""
    lines = [line.strip() for line in flags.read_lines(None if str(file) == "-" else file, "text")]
    texts = [line for line in lines if line]
    if len(texts) < len(lines):
        logger.warning("Empty lines skipped: %d", len(lines) - len(texts))
    if not texts:
        logger.warning("There is no text to %s.", verb)
    return texts


def _fit(path: Path, out: Path, classes: int | None) -> None:
    from kibitz.sentiment.labelled import read_labelled
    from kibitz.sentiment.linear import LinearLabeller, is_labeller_file

    labelled = read_labelled(path, classes)
    if labelled.empty:
        logger.warning("Rows with no text skipped: %d", labelled.empty)
    with atomic_folder(out, is_labeller_file) as folder:
        LinearLabeller.fit(labelled.texts, labelled.indices).save(folder)
    message = "Fitted on %d texts in %d classes. Use it with --labeller %s"
    logger.info(message, len(labelled.texts), labelled.classes, out)
