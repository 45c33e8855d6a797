"""This module writes live comments: for one moment, or as a track for a whole video."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.corpus.summary import late_comment_warnings
from kibitz.decoding.options import Options
from kibitz.errors import InputError, KibitzError
from kibitz.formats import Comment, read_comments
from kibitz.inference.front import Front, count_refusals_aloud
from kibitz.inference.track import Track
from kibitz.media import load_encoder, video_features, video_pictures, video_seconds
from kibitz.media.recording import Recording
from kibitz.media.speech import Line, NoSpeech, read_subtitles, video_speech
from kibitz.media.transcription import load_whisper
from kibitz.pipeline import Answer, Context, Prompt
from kibitz.pipeline.abilities import Forecast
from kibitz.progress import Progress

logger = logging.getLogger(__name__)

_MAX_SILENCE = 60  # with no video, a track pauses so many seconds after a viewer's comment
_MAX_PAUSE = 180  # or so many after a line of speech, since a song may have no subtitles
NO_SPEECH = "This model was trained without speech, so it does not read what is said."
NO_COMMENTS = "This model was trained with --context-comments 0, so it does not read comments."
NO_FRAMES = "This model was trained without frames, so it does not look at the picture."
_LATE_SUBTITLES = "The subtitles begin at %.0f s, after the video's end at %d s, so none is read."
_ONLY_LENGTH = "This model was trained without frames: only the video's length counts."


class Commenter(Front):
    """A Commenter writes and ranks live video comments. `kibitz.load` returns one."""

    @property
    def reads_speech(self) -> bool:
        return self.abilities.speech_lines > 0

    def suggest(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        n: int = 5,
        **options: Any,
    ) -> Answer:
        """Write `n` comments for one moment. The arguments are those of `prompt`."""
        count_refusals_aloud(answers := self.write([self.prompt(context, frames, n=n, **options)]))
        return answers[0]

    def rank(
        self,
        context: Sequence[str],
        candidates: Sequence[str],
        frames: np.ndarray | None = None,
        *,
        ages: Sequence[float] | None = None,
        speech: Sequence[str] = (),
        speech_ages: Sequence[float] | None = None,
        **ranking: Any,
    ) -> list[float]:
        """Score each candidate; higher fits better. `ranking` takes the fields of `Ranking`."""
        prompt = self.prompt(context, frames, ages=ages, speech=speech, speech_ages=speech_ages)
        return self._rank(prompt, candidates, **ranking)

    def comment(
        self,
        comments: str | Path | Iterable[Comment] | None = None,
        video: str | Path | None = None,
        *,
        frame_encoder: str | None = None,
        features: np.ndarray | None = None,
        subtitles: str | Path | Iterable[Line] | None = None,
        speech: str | None = None,
        progress: Progress = iter,
        on_comment: Callable[[Comment], object] = id,
        **options: Any,
    ) -> list[Comment]:
        """Write a track from any of a video, its subtitles, and its comments so far.

        With no `subtitles`, the video's own are read, or else the recognizer that `speech` names
        listens to it, such as "whisper:base". `features`, a row for each second, stand in for the
        video's frames. `options` are the fields of `Pace` and `Options`. `on_comment` is called
        with each comment once it is written, so that a failure need not lose the finished ones.
        """
        track, viewers = Track(self.pipeline, **options), _sorted_comments(comments)
        lines = self._lines(video, subtitles, speech, bool(viewers or self.abilities.pictures))
        if video is None and features is None and not viewers and not lines:
            raise KibitzError("there is nothing to comment on: give a video, subtitles or comments")
        self._warn_once(
            *self.ignored_inputs(comments=viewers),
            *self.ignored_options(track.options),
            *self.text_warnings([each.text for each in viewers], [each.text for each in lines]),
        )
        if video is None and features is None:
            heard = list(map(track.heard, lines))
            seconds: Sequence[int] = _active_seconds(viewers, heard, track.pace.every)
        else:
            length = video_seconds(Path(str(video))) if features is None else len(features)
            seconds = range(0, length, track.pace.every)
            timelines = {str(video or "the features"): ([c.time for c in viewers], length)}
            self._warn_once(*late_comment_warnings(timelines if viewers else {}))
            if lines and lines[0].time >= length:
                logger.warning(_LATE_SUBTITLES, lines[0].time, length)
            lines = [_ending_by(seconds[-1], x) if x.time < length else x for x in lines]
        for comment in viewers:
            track.add_viewer_comment(comment)
        for line in lines:
            track.add_speech(line)
        if (video or features is not None) and not self.abilities.pictures:
            self._warn_once(NO_FRAMES if lines and self.reads_speech else _ONLY_LENGTH)
        elif video and features is None:
            if self._looks_at(Path(video), any(map(track.is_wordless, seconds))):
                features = self.frame_features(video, frame_encoder)
            elif not (lines or viewers or track.options.title):
                raise InputError(video, "has no speech and no picture; say what it is with --title")

        written: list[Comment] = []
        answers: list[Answer] = []
        stride = 1 if track.uses_own_context else self.abilities.at_once
        moments = (
            track.prompt(second, None if features is None else features[: second + 1])
            for second in seconds
        )
        done = iter(progress(seconds))  # this lags behind `moments`, which runs a batch ahead
        next(done, None)
        while prompts := list(islice(filter(None, moments), stride)):
            for prompt, answer in zip(prompts, self.write(prompts), strict=True):
                for comment in track.place(prompt, answer):
                    written.append(comment)
                    on_comment(comment)
                answers.append(answer)
            next((second for second in done if second > prompts[-1].context.second), None)
        deque(done, maxlen=0)
        count_refusals_aloud(answers)
        return written

    def prompt(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        ages: Sequence[float] | None = None,
        second: int = 0,
        speech: Sequence[str] = (),
        speech_ages: Sequence[float] | None = None,
        **options: Any,
    ) -> Prompt:
        """Build the input for the moment that follows the comments in `context`, oldest first.

        `ages` gives the seconds since each comment. `frames` are rows of `frame_features`, ending
        with this moment's. `speech` holds the lines that have begun, oldest first, and
        `speech_ages` the seconds since each began. `options` are the fields of `Options`.
        """
        self._warn_once(*self.ignored_inputs(len(speech) > 0, frames is not None, len(context) > 0))
        moment = Context(context, ages, speech, speech_ages, frames, second)
        self._warn_once(*self.ignored_options(asked := Options(**options)))
        return self.pipeline.model.prompt(moment, asked)

    def ignored_inputs(self, speech: Any = (), frames: Any = (), comments: Any = ()) -> list[str]:
        """Return a warning for each input that is not empty, and that the model does not read."""
        is_unread = {
            NO_SPEECH: speech and not self.reads_speech,
            NO_FRAMES: frames and not self.abilities.pictures,
            NO_COMMENTS: comments and not self.pipeline.reach,
        }
        return list(filter(is_unread.get, is_unread))

    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        """Predict the sentiment and the density of the viewers' comments at each moment."""
        return self.pipeline.model.forecast(prompts)

    def frame_features(self, video: str | Path, frame_encoder: str | None = None) -> np.ndarray:
        """Encode a video as [seconds, features]. Give `frame_encoder` if the encoder has moved."""
        if self.abilities.takes_jpeg:
            return np.array(video_pictures(Path(video)), object)
        if not self.abilities.pictures:
            logger.warning(_ONLY_LENGTH)
            return video_features(Path(video), load_encoder("pixels"))
        return video_features(Path(video), self.pipeline.model.frame_encoder(frame_encoder))

    def _looks_at(self, video: Path, has_silence: bool) -> bool:
        """Tell whether to look at a file. A general language model can do without a picture."""
        if self.abilities.recognizer and not has_silence:
            return False
        with Recording(video) as recording:
            return bool(recording.picture) or not self.abilities.is_general

    def _lines(
        self,
        video: str | Path | None,
        subtitles: str | Path | Iterable[Line] | None,
        recognizer: str | None,
        has_other_input: bool,
    ) -> list[Line]:
        """Return what is said. For a model that reads no speech, it only sets a track's length."""
        if recognizer and video is None:
            raise KibitzError("--speech listens to a video, so it needs --video FILE")
        if (subtitles is not None or recognizer) and not self.reads_speech:
            logger.warning(NO_SPEECH)
        elif subtitles is not None and recognizer:
            logger.warning("The subtitles are read, so --speech %s is not used.", recognizer)
        if isinstance(subtitles, str | Path):
            return read_subtitles(Path(subtitles))
        if subtitles is not None or video is None or not self.reads_speech:
            return sorted(subtitles or (), key=lambda line: line.time)
        try:
            return video_speech(Path(video), recognizer or self.abilities.recognizer)
        except NoSpeech as error:
            if not has_other_input:
                raise
            logger.warning("Commenting without speech: %s", error)
            return []
        finally:
            load_whisper.cache_clear()  # a backbone needs the memory


def _ending_by(second: int, line: Line) -> Line:
    """End a line before the last moment, or a track that waits for its end would pass it over."""
    return replace(line, end=min(line.end or second, second - 0.001))


def _sorted_comments(comments: str | Path | Iterable[Comment] | None) -> list[Comment]:
    if isinstance(comments, str | Path):
        comments = read_viewer_comments(Path(comments))
    timeline = sorted(comments or (), key=lambda comment: comment.time)
    if len({comment.video for comment in timeline}) > 1:
        raise KibitzError("the comments name several videos, and a track is for one")
    return timeline


def read_viewer_comments(
    path: Path, *layout: str | None, video: Path | None = None
) -> list[Comment]:
    """Read a comment file, and warn of what was skipped. `layout` goes to `read_comments`."""
    file = read_comments(path, *layout, video_seconds=video_seconds(video) if video else None)
    file.drop_generated()
    for reason, count in file.skipped.items():
        logger.warning("%s: skipped %d (%s)", path, count, reason)
    return file.comments


def _active_seconds(viewers: list[Comment], lines: list[Line], every: int) -> list[int]:
    """Return the moments up to the first one after the last input, skipping long silences.

    Real files have stray times days past the video's end, which must not stretch the track.
    """
    silences = {int(comment.time): _MAX_SILENCE for comment in viewers}
    if lines:
        silences |= dict.fromkeys([-1, *(int(line.time) for line in lines)], _MAX_PAUSE)
    last = max(silences) + every
    seconds: set[int] = set()
    for second, silence in silences.items():
        following = (second // every + 1) * every
        seconds.update(range(following, min(following + silence, last + 1), every))
    return sorted(seconds)
