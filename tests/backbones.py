"""Tiny random language models of three families, with a byte-level tokenizer, built offline."""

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
_OTHERS = {"bloom": {"hidden_size": 32, "n_layer": 1, "n_head": 4}}
_TEXTS = [
    "A conversation between two people. Viewers react to a video in its live chat.",
    "A: B: Chat: Video: (upset): (calm): (happy):",
    "now we make the soup bread noodles salad curry cake oh no is on fire that looks tasty!\n",
]


def write_backbone(folder, family="llama", seed=0):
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
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<|endoftext|>"
    )
    tokenizer.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer) + 7,  # real models, too, have rows that no token uses
        initializer_range=0.2,
        bos_token_id=0,
        eos_token_id=0,
        **(FAMILIES | _OTHERS)[family],
    )
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder
