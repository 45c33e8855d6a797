#!/usr/bin/env bash
# The body of each recipe's run.sh: prepare_and_train.sh KIND ARCH SRC OUT [prepare's flags]
#
#   ARCH=sotvae_small           in place of the recipe's architecture
#   TRAIN="--max-update 1500"   more flags for fairseq-train
#   FIT="--moments 4000"        more flags for kibitz fit-reranker
#   RERANK=yes or no            whether to add a reranker and an index; yes for stream_lm
set -euo pipefail

if [ $# -lt 4 ]; then
  echo "usage: run.sh SRC OUT [flags of 'kibitz prepare ${1-}', such as --labeller DIR]" >&2
  exit 2
fi
kind=$1 arch=${ARCH:-$2} src=$3 out=$4
shift 4
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$root/.venv/bin:$PATH
checkpoint=$out/checkpoints/checkpoint_last.pt

"$root/examples/same_source.sh" "$src" "$out"
if [ -f "$checkpoint" ] && [ -d "$out/data" ]; then
  echo "Resuming from $out/checkpoints, on $out/data as it was prepared." >&2
  arch=${ARCH:-$(python "$root/examples/architecture_of.py" "$checkpoint")}
else
  # The output layer is much of a small model's work, so 8,000 subwords train far faster than
  # 30,000 words.
  kibitz prepare "$kind" "$src" --out "$out/data" --tokenizer spm --vocab-size 8000 "$@"
fi

fairseq-train "$out/data" --user-dir "$root/user_dir" --arch "$arch" --save-dir "$out/checkpoints" \
  ${TRAIN-}

[[ $arch == stream_lm* ]] && rerank=yes || rerank=no
if [ "${RERANK:-$rerank}" = yes ]; then
  if kibitz fit-reranker "$out/data" "$checkpoint" ${FIT-}; then
    kibitz index "$out/data" "$checkpoint"
  else
    echo "The model is trained, and works without a reranker." >&2
  fi
fi
