#!/usr/bin/env bash
# Prepares SRC into OUT/data, then trains sotvae_small into OUT/checkpoints for half an hour.
# Run it again after an interruption, and training goes on from its last checkpoint.
set -euo pipefail

if [ $# -lt 2 ]; then
  echo "usage: $0 SRC OUT [flags of 'kibitz prepare danmaku', such as --labeller DIR]" >&2
  exit 2
fi
src=$1 out=$2
shift 2
root=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$root/.venv/bin:$PATH

if [ -f "$out/checkpoints/checkpoint_last.pt" ] && [ -d "$out/data" ]; then
  echo "Resuming from $out/checkpoints, on $out/data as it was prepared." >&2
else
  # The output layer is much of a small model's work, so 8,000 subwords train far faster than
  # 30,000 words.
  kibitz prepare danmaku "$src" --out "$out/data" --tokenizer spm --vocab-size 8000 "$@"
fi

fairseq-train "$out/data" --user-dir "$root/user_dir" --arch sotvae_small \
  --save-dir "$out/checkpoints"
