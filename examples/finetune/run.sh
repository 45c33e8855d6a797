#!/usr/bin/env bash
# Fine-tunes a checkpoint on a few videos: run.sh CHECKPOINT SRC OUT [prepare's flags]
# The result is OUT/checkpoints/checkpoint_best.pt.
set -euo pipefail
model=${1?CHECKPOINT} src=${2?SRC} out=${3?OUT}
root=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$root/.venv/bin:$PATH
arch=${ARCH:-$(python "$root/examples/architecture_of.py" "$model")}

"$root/examples/same_source.sh" "$src" "$out"
kibitz prepare danmaku "$src" --out "$out/data" --like "$model" "${@:4}"
# A few videos are soon learned by heart, so the rate is low and validation is frequent.
fairseq-train "$out/data" --user-dir "$root/user_dir" --arch "$arch" \
  --finetune-from-model "$model" --save-dir "$out/checkpoints" \
  --lr "${LR:-5e-4}" --lr-scheduler linear_decay --warmup-updates 20 \
  --max-update 300 --save-interval-updates 50 --patience 3
echo "A reranker is not carried over; 'kibitz fit-reranker' and 'kibitz index' add their own." >&2
