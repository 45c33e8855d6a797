#!/usr/bin/env bash
# Trains on every GPU of one node, or of several: run.sh DATA [fairseq-train's flags]
# For several, run it on each with NODES=2 NODE=0 (then 1, ...) HEAD=name-of-node-0, and a
# --save-dir that all of them see.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$root/.venv/bin:$PATH

gpus=$(python -c 'import torch; print(torch.cuda.device_count())')
if [ "$gpus" = 0 ]; then
  echo "error: torch sees no GPU" >&2
  exit 1
fi
exec fairseq-train "$@" --user-dir "$root/user_dir" --fp16 \
  --distributed-world-size $((gpus * ${NODES:-1})) --distributed-rank $((gpus * ${NODE:-0})) \
  --distributed-init-method "tcp://${HEAD:-127.0.0.1}:${PORT:-29500}"
