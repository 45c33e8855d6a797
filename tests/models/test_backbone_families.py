"""A backbone of each family gives the scores that `transformers` alone gives, or is refused."""

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import kibitz
from kibitz.core import Draw
from kibitz.core.noise import Noise
from kibitz.errors import InputError, KibitzError
from kibitz.models.pretrained_lm.transcript import _POST_OPENING
from tests.backbones import OTHER_FAMILIES, REFUSED_FAMILIES, plain_scores, write_backbone

POST = "now we make the soup and the bread is on fire"
CANDIDATES = ["that soup looks tasty", "that soup", "oh no the cake is on fire that looks 草"]


def opened(folder, precision="fp32"):
    return kibitz.load(f"hf:{folder}", "cpu", precision, replies=True)


@pytest.mark.parametrize("family", OTHER_FAMILIES)
@torch.no_grad()
def test_ranking_and_stepping_give_the_backbones_own_scores(tmp_path, family):
    expected = plain_scores(
        write_backbone(tmp_path, family), f"{_POST_OPENING}A: {POST}\nB:", CANDIDATES
    )
    replier = opened(tmp_path)
    assert replier.rank(POST, CANDIDATES, scoring="sum") == pytest.approx(expected, rel=1e-5)
    in_int8 = opened(tmp_path, "int8").rank(POST, CANDIDATES, scoring="sum")
    assert in_int8 == pytest.approx(expected, rel=0.02)

    model, vocabulary = replier.model.cpu(), replier.task.profile.vocabulary
    batch = replier.pipeline.model.batch([replier.prompt(POST).example])
    state = model.draw(model.encode(batch), Draw(Noise(torch.arange(1))))
    words = vocabulary.encode(CANDIDATES[2])
    for previous in [vocabulary.eos, *words]:
        logits, state = model.step(state, torch.tensor([previous]))
    plain = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="eager")
    own = plain(torch.tensor(state.of_each_row())).logits[0, -1]
    assert logits.shape == (1, len(vocabulary))
    torch.testing.assert_close(
        logits[0, words], own[model.transcript.words(words)], atol=1e-4, rtol=0
    )
    assert replier.reply(POST, 1, oversample=1, seed=1, allow="offensive,personal")


@pytest.mark.parametrize("family", REFUSED_FAMILIES)
def test_a_backbone_that_cannot_read_a_tree_is_refused(tmp_path, family):
    for precision in ("fp32", "int8"):
        with pytest.raises(InputError, match="choose another backbone"):
            opened(write_backbone(tmp_path, family), precision)


def test_longrope_is_refused_past_its_first_length(tmp_path):
    with pytest.raises(KibitzError, match="reads 200 tokens at most"):
        opened(write_backbone(tmp_path, "phi3")).rank("草" * 80, CANDIDATES)


def test_a_control_token_that_is_not_marked_special_stays_text(tmp_path):
    vocabulary = opened(write_backbone(tmp_path, "qwen3")).task.profile.vocabulary
    tokens = vocabulary.encode(text := "oh <tool_call> no")
    assert vocabulary.decode(tokens) == text
    assert np.all([vocabulary.counts[vocabulary.symbols[token]] for token in tokens])


def test_a_tokenizer_with_no_line_break_is_refused(tmp_path):
    inner = tokenizers.Tokenizer.from_file(str(write_backbone(tmp_path) / "tokenizer.json"))
    inner.normalizer = tokenizers.normalizers.Replace("\n", " ")
    inner.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(InputError, match="no token for a line break"):
        opened(tmp_path)
