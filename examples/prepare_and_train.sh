#!/usr/bin/env bash
# The body of each recipe's run.sh: prepare_and_train.sh KIND ARCH SRC OUT [prepare's flags]
set -euo pipefail

if [ $# -lt 4 ]; then
  echo "usage: run.sh SRC OUT [flags of 'kibitz prepare ${1-}', such as --labeller DIR]" >&2
  exit 2
fi
kind=$1 arch=$2 src=$3 out=$4
shift 4
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$root/.venv/bin:$PATH

if [ -f "$out/checkpoints/checkpoint_last.pt" ] && [ -d "$out/data" ]; then
  echo "Resuming from $out/checkpoints, on $out/data as it was prepared." >&2
else
  # The output layer is much of a small model's work, so 8,000 subwords train far faster than
  # 30,000 words.
  kibitz prepare "$kind" "$src" --out "$out/data" --tokenizer spm --vocab-size 8000 "$@"
fi

fairseq-train "$out/data" --user-dir "$root/user_dir" --arch "$arch" --save-dir "$out/checkpoints" \
  ${TRAIN-}
