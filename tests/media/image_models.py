"""Tiny image models with random weights, saved as their libraries save real ones."""

import torch
import transformers as hf

TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}
CROP = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}


def save_dinov2(folder, seed=0, **preprocessing):
    torch.manual_seed(seed)
    hf.Dinov2Model(hf.Dinov2Config(**TOWER, initializer_range=0.2)).save_pretrained(folder)
    hf.BitImageProcessorPil(**CROP | preprocessing).save_pretrained(folder)
    return folder


def save_resnet(folder, seed=0):
    torch.manual_seed(seed)
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 12], depths=[1, 1])
    model = hf.ResNetForImageClassification(config).eval()
    model.save_pretrained(folder)
    return model
