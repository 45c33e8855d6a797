"""Speech recognition: once with the real models, and otherwise with stand-ins that hear notes."""

import shutil
import subprocess
import sys
import wave

import huggingface_hub.constants
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from kibitz.errors import KibitzError
from kibitz.formats import read_comments
from kibitz.media import Line, NoSpeech, read_subtitles, transcription, video_speech
from kibitz.media.sound import Clip, Span, group_spans
from kibitz.media.transcription import Whisper
from tests.commands import in_process
from tests.media.recordings import RATE, tone, write_recording

SCRIPT = {
    1: "oh no the bread is on fire",
    9: "now we make the salad",
    12: "oh no the soup is on fire",
}


def speak(text, folder):
    subprocess.run(["flite", "-voice", "rms", "-t", text, "-o", folder / "voice.wav"], check=True)
    with wave.open(str(folder / "voice.wav")) as file:
        assert file.getframerate() == RATE
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15


def music(seconds):
    """Plucked chords with overtones, over a drum."""
    random, time = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    beats = []
    for root in 220 * 2 ** (random.choice([0, 3, 5, 7, 10], 2 * seconds) / 12):
        pitches = [(root * step * n, n) for step in (1, 1.25, 1.5) for n in (1, 2, 3)]
        chord = sum(np.sin(2 * np.pi * pitch * time) / n for pitch, n in pitches)
        drum = random.normal(size=len(time)) * np.exp(-40 * time)
        beats.append(0.1 * (chord * np.exp(-3 * time) + drum))
    return np.concatenate(beats)


@pytest.fixture
def tiny_whisper(monkeypatch):
    if not shutil.which("flite"):
        pytest.skip("needs the text-to-speech program flite")
    with monkeypatch.context() as patch:
        patch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        try:
            files = ["*.json", "*.txt", "*.safetensors"]
            folder = huggingface_hub.snapshot_download("openai/whisper-tiny", allow_patterns=files)
        except OSError as error:
            pytest.skip(f"openai/whisper-tiny cannot be downloaded: {error}")
    return f"whisper:{folder}"


def test_a_voice_then_music_then_silence_gives_comments_and_no_invented_line(
    tiny_whisper, demo, tmp_path
):
    sound = np.concatenate([np.zeros(16 * RATE), music(14), np.zeros(10 * RATE)])
    for second, text in SCRIPT.items():
        voice = speak(text, tmp_path)
        sound[second * RATE :][: len(voice)] = voice
    video = write_recording(tmp_path / "v.mp4", [0] * 40, sound, codecs=("mpeg4", "aac"))
    track, transcript = tmp_path / "track.jsonl", tmp_path / "v.srt"
    flags = ("--video", video, "--speech", tiny_whisper, "--out", track, "--seed", 1, "-n", 2)
    in_process("kibitz", "comment", demo.speech_checkpoint, *flags, "--oversample", 1)
    in_process("kibitz", "transcribe", video, "--speech", tiny_whisper, "--out", transcript)

    lines = read_subtitles(transcript)
    assert [line.time for line in lines] == pytest.approx(list(SCRIPT), abs=1)
    for line, text in zip(lines, SCRIPT.values(), strict=True):
        assert Levenshtein.distance(line.text.lower(), text) <= 4
        assert 1 < line.end - line.time < 3.5
    comments = read_comments(track).comments
    for dish, start, end in [("bread", 2, 8), ("soup", 14, 20)]:
        assert np.mean([dish in each.text for each in comments if start <= each.time < end]) > 0.5


class NoteListener:
    """This stands in for Whisper, and says how many seconds each clip lasts."""

    def __init__(self):
        self.clips, self.interrupt_at = 0, None

    def hear(self, clip, language):
        self.clips += 1
        if self.clips == self.interrupt_at:
            raise KeyboardInterrupt
        seconds = len(clip) / RATE
        return [Line(0, f"{seconds:.0f} s", seconds), Line(0, "la " * 50, seconds)], language


def loud_clips(samples):
    loud = np.abs(samples[: len(samples) // 160 * 160]).reshape(-1, 160).max(1) > 0.1
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)).reshape(-1, 2) * 160
    return group_spans([Span(*edge) for edge in edges.tolist()])


@pytest.fixture
def listener(monkeypatch):
    listener = NoteListener()
    monkeypatch.setattr(transcription, "load_whisper", lambda *name: listener)
    monkeypatch.setattr(transcription, "find_clips", loud_clips)
    return listener


def test_a_transcript_goes_on_after_an_interruption_and_is_then_cached(listener, tmp_path, caplog):
    expected = [Line(5, "2 s", 7), Line(57, "6 s", 63), Line(121, "3 s", 124)]
    sound = np.zeros(124 * RATE)
    for line in expected:
        sound[line.time * RATE : line.end * RATE] = tone(line.end - line.time)
    video = write_recording(tmp_path / "talk.flac", sound=sound)
    listener.interrupt_at = 2
    with pytest.raises(KeyboardInterrupt):
        video_speech(video, "whisper:tiny")
    for _ in range(2):
        assert video_speech(video, "whisper:tiny") == expected
        assert listener.clips == 4  # only the interrupted clip was heard twice
    assert "lines skipped as Whisper repeating itself: 3" in caplog.text
    assert video_speech(video, "whisper:base") == expected
    assert listener.clips == 7


def test_a_voice_that_whisper_stops_short_of_is_heard_again(listener, tmp_path):
    listener.hear = lambda clip, language: ([Line(0, "one sentence", 2)], language)
    video = write_recording(tmp_path / "talk.flac", sound=tone(8, 1, 3) + tone(8, 4, 6.5))
    lines = video_speech(video, "whisper:tiny")
    assert [(line.time, line.end) for line in lines] == [(1, 3), (4, 6)]


def test_large_is_the_third_version():
    assert transcription.whisper_name("whisper:Large") == "openai/whisper-large-v3"


def test_a_whisper_without_its_generation_config_is_named(tmp_path):
    import transformers

    config = transformers.WhisperConfig(d_model=12, encoder_layers=0, decoder_layers=0)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").unlink()
    with pytest.raises(KibitzError, match=r"has no generation_config\.json"):
        Whisper(str(tmp_path))


def test_listening_needs_no_cache(listener, tmp_path):
    (tmp_path / "cache").touch()
    video = write_recording(tmp_path / "v.mkv", [0], tone(4, 1, 3))
    assert video_speech(video, "whisper:tiny") == [Line(1, "2 s", 3)]


def test_sound_with_no_voice_never_reaches_whisper(listener, tmp_path):
    with pytest.raises(NoSpeech, match="has sound, but no speech was heard"):
        video_speech(write_recording(tmp_path / "v.mkv", [0], np.zeros(RATE)), "whisper:tiny")
    assert listener.clips == 0


def test_a_line_begins_with_its_voice_and_one_without_a_voice_is_dropped():
    clip = Clip([Span(RATE, 3 * RATE), Span(4 * RATE, 6 * RATE)])
    assert clip.place(Line(0, "a", 2.5), 60 * RATE) == Line(61, "a", 63)
    assert clip.place(Line(1.75, "b", 9), 60 * RATE) == Line(64, "b", 66)
    assert clip.place(Line(5, "thanks for watching", 9), 60 * RATE) is None


def test_a_missing_model_or_extra_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(KibitzError, match="is not a Whisper with safetensors weights"):
        Whisper(str(tmp_path))
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(KibitzError, match=r"pip install '\.\[speech\]'"):
        Whisper("openai/whisper-tiny")
