"""Stores only a checkpoint's LoRA weights, in fp16: keep_adapter.py CHECKPOINT OUT"""

import sys
from pathlib import Path

import safetensors.torch

from kibitz.storage.checkpoints import read_checkpoint

weights = read_checkpoint(Path(sys.argv[1]))["model"]
adapter = {name: each.half() for name, each in weights.items() if ".lora_" in name}
safetensors.torch.save_file(adapter, sys.argv[2])
