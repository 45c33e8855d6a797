"""Tiny random language models of many families, with their kinds of tokenizer, built offline."""

import json
from copy import deepcopy

import tokenizers
import torch
import transformers

_SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
_HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
FAMILIES = {
    "llama": _SIZES | _HEADS | {"tie_word_embeddings": True},
    "qwen2": _SIZES | _HEADS,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
}
_WINDOW = {"sliding_window": 6}
_MIXED = _WINDOW | {"head_dim": 8, "layer_types": ["sliding_attention", "full_attention"]}
_LONGROPE = {"rope_type": "longrope", "short_factor": [1, 1.5, 2, 3], "long_factor": [2, 4, 8, 9]}
_LENGTHS = {"original_max_position_embeddings": 200, "max_position_embeddings": 800}
OTHER_FAMILIES = {
    "mistral": _SIZES | _HEADS | _WINDOW,
    "gemma2": _SIZES
    | _HEADS
    | _MIXED
    | {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0},
    "gemma3_text": _SIZES | _HEADS | _MIXED,
    "phi3": _SIZES | _HEADS | _LENGTHS | {"rope_parameters": _LONGROPE, "pad_token_id": 0},
    "granite": _SIZES | _HEADS | {"logits_scaling": 4.0, "embedding_multiplier": 3.0},
    "qwen3": _SIZES | _HEADS | {"head_dim": 8},
    "opt": {"hidden_size": 32, "ffn_dim": 48, "num_hidden_layers": 2, "num_attention_heads": 4},
}
REFUSED_FAMILIES = {
    "bloom": {"hidden_size": 32, "n_layer": 1, "n_head": 4},
    "falcon": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "alibi": True},
    "lfm2": _SIZES | _HEADS | {"layer_types": ["conv", "full_attention"]},
}
_TEXTS = [
    "A conversation between two people. Viewers react to a video in its live chat.",
    "A: B: Chat: Video: (upset): (calm): (happy):",
    "now we make the soup bread noodles salad curry cake oh no is on fire that looks tasty!\n",
]


def _sentencepiece():
    """This is Phi-3's kind, which puts a space before a text, and spells the rest in bytes."""
    inner, steps = tokenizers.Tokenizer(tokenizers.models.BPE()), tokenizers.decoders
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    specials = ["<|endoftext|>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=specials, show_progress=False)
    inner.train_from_iterator(map(str.strip, _TEXTS), trainer)
    found = json.loads(inner.to_str())["model"]
    merges = list(map(tuple, found["merges"]))
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(found["vocab"], merges, byte_fallback=True))
    spaces = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
    inner.normalizer = tokenizers.normalizers.Sequence(spaces)
    inner.decoder = steps.Sequence(
        [steps.Replace("▁", " "), steps.ByteFallback(), steps.Fuse(), steps.Strip(" ", 1, 0)]
    )
    return inner


def _byte_level(family):
    levels = tokenizers.pre_tokenizers.ByteLevel
    inner = tokenizers.Tokenizer(tokenizers.models.BPE())
    inner.pre_tokenizer = levels(add_prefix_space=False)
    if family == "qwen2":  # its tokenizer keeps a line break with the marks before it
        words = tokenizers.Regex(r" ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+\n*|\s*\n+|\s+")
        split = tokenizers.pre_tokenizers.Split(words, "isolated")
        steps = [split, levels(add_prefix_space=False, use_regex=False)]
        inner.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(steps)
    inner.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["<|endoftext|>", "</s>"],
        initial_alphabet=levels.alphabet(),
        show_progress=False,
    )
    inner.train_from_iterator(_TEXTS, trainer)
    if family == "qwen3":
        inner.add_tokens(["<tool_call>"])
    if family == "gemma3_text":
        inner.add_special_tokens(["<image_soft_token>"])
    return inner


def write_backbone(folder, family="llama", seed=0):
    inner = _sentencepiece() if family == "phi3" else _byte_level(family)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<|endoftext|>"
    )
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family,
        # Real models, too, have rows that no token uses, and Gemma 3 has a token with no row.
        vocab_size=len(tokenizer) + (-1 if family == "gemma3_text" else 7),
        initializer_range=0.2,
        bos_token_id=0,
        eos_token_id=0,
        **deepcopy((FAMILIES | OTHER_FAMILIES | REFUSED_FAMILIES)[family]),
    )
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


@torch.no_grad()
def plain_scores(folder, prompt, candidates):
    """The backbone's own log-likelihoods, by `transformers` alone, one candidate at a time."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    start, scores = len(tokenizer.encode(prompt)), []
    for text in candidates:
        ids = torch.tensor(tokenizer.encode(f"{prompt} {text}\n"))
        log_probs = model(ids[None]).logits[0, start - 1 : -1].log_softmax(-1)
        scores.append(log_probs.gather(1, ids[start:, None]).sum().item())
    return scores


# The first is the form of SmolVLM's chats, and the second that of LLaVA 1.5's.
_PARTS = "{% for p in m.content %}{{ '<image>' if p.type == 'image' else p.text }}{% endfor %}"
_TURNS = {"idefics3": "<end_of_utterance>{{ '\\n' }}", "llava": " ", "paligemma": ""}


def write_seeing_backbone(folder, family="idefics3", seed=0):
    """A vision-language model that makes four tokens of a picture."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(write_backbone(folder))
    special = ["<image>", "<global-img>", "<fake_token_around_image>", "<end_of_utterance>"]
    tokenizer.add_special_tokens({"additional_special_tokens": special})
    turn = "{{ m.role | capitalize }}:" + _PARTS + _TURNS[family]
    template = "{% for m in messages %}" + turn + "{% endfor %}"
    template += "{% if add_generation_prompt %}Assistant:{% endif %}"
    parts = {"tokenizer": tokenizer, "chat_template": template}
    square = {"height": 16, "width": 16}
    if family == "idefics3":
        images = transformers.Idefics3ImageProcessorPil(
            size={"longest_edge": 64}, max_image_size={"longest_edge": 16}
        )
        processor = transformers.Idefics3Processor(images, image_seq_len=4, **parts)
    elif family == "llava":
        images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=square)
        processor = transformers.LlavaProcessor(images, patch_size=8, **parts)
    else:
        images = transformers.SiglipImageProcessorPil(size=square)
        images.image_seq_length, tokenizer.bos_token = 4, "</s>"
        processor = transformers.PaliGemmaProcessor(images, **parts)
    processor.save_pretrained(folder)
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 0}
    text = {"vocab_size": len(tokenizer), "initializer_range": 0.2, **ids}
    text["model_type"] = "gemma" if family == "paligemma" else "llama"
    vision = {"image_size": 16, "patch_size": 4 if family == "idefics3" else 8}
    config = transformers.AutoConfig.for_model(
        family,
        text_config=text | _SIZES | _HEADS,
        vision_config=vision | _SIZES | {"num_attention_heads": 4},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        initializer_range=0.2,
        pad_token_id=1,
    )
    torch.manual_seed(seed)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return folder
