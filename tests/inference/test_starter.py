"""The default model. Tiny random backbones stand in for those that it downloads."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image
from sklearn.feature_extraction.text import HashingVectorizer

import kibitz
from kibitz import starter
from kibitz.errors import KibitzError
from kibitz.formats import read_comments
from kibitz.media.speech import Line
from kibitz.media.subtitles import write_subtitles
from kibitz.models.pretrained_lm.backbone import Backbone, with_lora
from kibitz.models.pretrained_lm.quantization import train_in_int8
from kibitz.moderation import Moderator
from kibitz.pipeline import Candidate
from kibitz.starter.corpus import DATA, read_corpus
from tests.backbones import plain_scores, write_backbone, write_seeing_backbone
from tests.commands import in_process, run, train
from tests.media.recordings import tone, write_recording

ANYTHING = ["--allow", "offensive,personal"]  # a random backbone's digits can look like an account
KNOWN = read_corpus("ja-lines")
CANDIDATES = ["that soup looks tasty", "草が生える"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Two parts, each with a folder in which peft itself has merged its adapter."""
    parts, merged = {}, {}
    for seed, language in enumerate(["en", "ja"]):
        folder, merged[language] = (tmp_path_factory.mktemp(language) for _ in range(2))
        backbone = Backbone.find(str(write_backbone(folder, seed=seed)), None)
        model = with_lora(backbone.model().float(), 2)
        adapter = {f"backbone.{k}": v.data.normal_(0, 0.1) for k, v in _trained(model).items()}
        safetensors.torch.save_file(adapter, path := merged[language] / "adapter")
        model.merge_and_unload().save_pretrained(write_backbone(merged[language]))
        parts[language] = starter.Part(backbone.name, backbone.revision, "1 MB", 2, path, 4)
    return parts | {"zh": parts["ja"]}, merged


def _trained(model):
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


@pytest.fixture
def merged(tiny, monkeypatch):
    def letters(texts):
        return HashingVectorizer(analyzer="char", n_features=512).transform(texts).toarray()

    monkeypatch.setattr("kibitz.inference.starter_reactions._vectors", letters)
    monkeypatch.setattr(starter, "ENCODER", "letters")
    monkeypatch.setattr(starter, "PARTS", tiny[0])
    return tiny[1]


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (["we make 寿司 today, and it is good"], "en"),
        (["今天做寿司", "OK"], "zh"),
        (["我的の世界真的很好玩啊"], "zh"),
        (["今日は寿司を作る", "全員集合"], "ja"),
        ([], "en"),
    ],
)
def test_the_language_is_that_of_most_of_the_text(texts, language):
    assert starter.language_of(texts) == language


@pytest.mark.parametrize(("language", "line"), [("en", "oh no"), ("ja", "それはだめ")])
def test_each_language_gets_its_backbone_with_its_adapter(merged, language, line):
    expected = plain_scores(
        merged[language], f"{starter.OPENING}\nVideo: {line}\nChat:", CANDIDATES
    )
    found = kibitz.load(precision="fp32").rank([], CANDIDATES, speech=[line], scoring="sum")
    replier = kibitz.load("starter", precision="fp32", replies=True)
    assert found == pytest.approx(expected, rel=1e-3)
    assert replier.rank(line, CANDIDATES, scoring="sum") == pytest.approx(expected, rel=1e-3)


def test_the_choice_adds_pmi_to_twice_the_likelihood(merged):
    class Favourite:
        def propose(self, prompt):
            yield Candidate("that soup", "positive", scores={"favourite": 1000})

    model = kibitz.load(precision="fp32", proposers=[Favourite()])
    [chosen] = model.suggest(speech=["oh no"], n=1, sentiment="positive")
    after, alone = (
        plain_scores(merged["en"], f"{starter.OPENING}\n{said}Chat (happy):", [chosen.text])[0]
        for said in ("Video: oh no\n", "")
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(merged["en"])
    length = len(tokenizer.encode(f" {chosen.text}\n"))
    assert chosen.scores["fit"] == pytest.approx((3 * after - alone) / length**0.5, rel=1e-3)


def test_a_video_alone_is_listened_to_and_opens_only_its_languages_backbone(
    merged, monkeypatch, tmp_path, caplog
):
    heard = [Line(0, "la la la, my love"), *(Line(4 * at, KNOWN[at].lines[0]) for at in (1, 2))]
    asked = []
    monkeypatch.setattr("kibitz.media.speech.transcribe", lambda *a: asked.append(a[1]) or heard)
    monkeypatch.setitem(starter.PARTS, "en", replace(starter.PARTS["en"], adapter=tmp_path / "no"))
    video = write_recording(tmp_path / "film.mkv", [0] * 14, tone(14))
    in_process("kibitz", "comment", "--video", video, "--out", tmp_path / "t.jsonl", *ANYTHING)
    track = read_comments(tmp_path / "t.jsonl", as_written=True).comments
    assert asked == ["openai/whisper-base"] and len(track) >= 2
    assert all(each.generated and not each.retrieved for each in track)


def test_with_no_speech_it_reads_a_description_of_each_scene(merged, monkeypatch, tmp_path):
    monkeypatch.setattr(starter, "DESCRIBER", (str(write_seeing_backbone(tmp_path / "eye")), None))
    read = []

    class Spy:
        def check(self, prompt, candidates):
            read.append(prompt.example.speech()[0].tobytes())
            return [None] * len(candidates)

    model = kibitz.load(precision="fp32", filters=[Spy()])
    video = write_recording(tmp_path / "film.mkv", [0] * 8 + [255] * 8)
    assert model.comment(video=video, allow=ANYTHING[1], seed=1)
    assert len(read) > 3 and len(set(read)) == 2 and all(read)
    Image.fromarray(np.full((8, 8, 3), 90, np.uint8)).save(tmp_path / "a.png")
    model.reply("", n=1, images=[tmp_path / "a.png"])
    assert read[-1]


def test_a_short_clip_gets_a_comment_and_a_long_silence_gets_its_picture(
    merged, monkeypatch, tmp_path
):
    monkeypatch.setattr("kibitz.inference.starter.describe", lambda *_: "a cat")
    model, said = kibitz.load(precision="fp32"), [Line(0.2, "one two three " * 6, 5.5)]
    clips = [write_recording(tmp_path / f"{n}.mkv", [0] * n) for n in (6, 60)]
    short, long = (model.comment(video=x, subtitles=said, allow=ANYTHING[1], seed=1) for x in clips)
    assert short and not [x for x in long if 10 < x.time < 35] and long[-1].time > 50
    with pytest.raises(KibitzError, match="no speech and no picture"):
        monkeypatch.setattr("kibitz.media.speech.transcribe", lambda *_: [])
        model.comment(video=write_recording(tmp_path / "tune.mkv", sound=tone(3)))


def test_japanese_gets_the_reactions_to_a_near_line_and_a_track_passes_over_others(merged):
    model, own = kibitz.load(precision="fp32"), {}
    for beat in read_corpus("ja") + KNOWN:
        own |= beat.reactions
    chosen = model.suggest(speech=KNOWN[5].lines, n=3, sentiment="negative")
    assert [(own[each.text], each.generated) for each in chosen] == [("negative", True)] * 3
    track = model.comment(subtitles=[Line(0, KNOWN[5].lines[0]), Line(20, "ゐゑヰヱヴ" * 3)])
    assert track and track[-1].time < 20
    assert model.suggest(speech=KNOWN[5].lines, source="written", seed=1)[0].text not in own


def test_with_no_other_text_the_title_tells_the_language(merged):
    assert kibitz.load().prompt(title="猫が箱に入る動画").context.language == "ja"


def test_it_replies_and_warns_of_a_language_that_it_lacks(merged, caplog):
    [thread] = json.loads(
        in_process("kibitz", "reply", "I made soup", "-n", 2, "--json", *ANYTHING)
    )
    assert len(thread["replies"]) == 2
    replier = kibitz.load(replies=True)
    assert not replier.text_warnings(["I made soup"])
    assert "another language" in replier.text_warnings(["오늘 수프를 만들었어요"])[0]
    assert kibitz.load().text_warnings([], ["Vamos a cocinar una paella", "Ponemos el aceite"])


def test_fine_tuning_starts_from_its_adapter(merged, demo, tmp_path):
    flags = ["--arch", "pretrained_lm", "--backbone", "starter:ja", "--max-update", 1, "--lr", 0]
    checkpoint, _ = train(demo.speech_data, tmp_path, *flags, "--disable-validation")
    found = kibitz.load(checkpoint, precision="fp32").rank([], CANDIDATES, scoring="sum")
    expected = plain_scores(merged["ja"], f"{starter.OPENING}\nChat:", CANDIDATES)
    assert found == pytest.approx(expected, rel=1e-3)


def test_offline_with_nothing_cached_it_says_what_to_download(tmp_path):
    write_subtitles(tmp_path / "a.srt", [Line(0, "hello there", 2)])
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    flags = ["--subtitles", tmp_path / "a.srt", "--out", tmp_path / "t.ass"]
    said = run("kibitz", "comment", *flags, ok=False, new_interpreter=True, env=offline).stderr
    names = [part.backbone for part in starter.PARTS.values()] + ["openai/whisper-base"]
    assert all(f"hf download {name} " in said for name in names) and "Traceback" not in said
    assert not (tmp_path / "t.ass").exists()


def test_training_in_int8_has_the_gradient_of_fp32(tmp_path):
    model = with_lora(Backbone.find(str(write_backbone(tmp_path)), None).model().float(), 2)
    tokens = torch.arange(40)[None]

    def gradient():
        loss = model(tokens, labels=tokens).loss
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, _trained(model).values())])

    exact = gradient()
    train_in_int8(model)
    assert torch.cosine_similarity(exact, rounded := gradient(), 0) > 0.98
    assert not exact.equal(rounded) and "forward" not in vars(model.get_output_embeddings())


@pytest.mark.parametrize(("language", "fewest"), [("en", 15_000), ("zh", 5000), ("ja", 5000)])
def test_the_corpus_is_whole_and_harmless(language, fewest):
    beats = read_corpus(language)
    reactions = [text for beat in beats for text in beat.reactions]
    assert len(reactions) >= fewest and all(beat.lines and beat.reactions for beat in beats)
    assert starter.language_of(reactions) == language
    refused = sum(not each.allowed for each in Moderator().check(reactions[::10]))
    assert refused < len(reactions) / 1000


def test_what_ships_is_small():
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 12e6
    for part in starter.PARTS.values():
        weights = safetensors.torch.load_file(part.adapter).values()
        assert all(min(each.shape) == part.lora_rank and each.abs().sum() > 0 for each in weights)
