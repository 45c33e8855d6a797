#!/usr/bin/env bash
# Kibitz's models and fairseq's, on each other's data: run.sh VIDEO_DATA POST_DATA OUT [train's flags]
# `kibitz demo --out DIR` leaves such folders in DIR/data and DIR/post-data.
set -euo pipefail
videos=${1?VIDEO_DATA} posts=${2?POST_DATA} out=${3?OUT}
flags=("${@:4}")
root=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$root/.venv/bin:$PATH

try() { # NAME DATA "fairseq-train's flags" "fairseq-generate's flags"
  echo "== $1"
  fairseq-train "$2" --user-dir "$root/user_dir" --save-dir "$out/$1" --max-update 300 $3 \
    ${flags[@]+"${flags[@]}"} >&2
  fairseq-generate "$2" --user-dir "$root/user_dir" --path "$out/$1/checkpoint_last.pt" \
    --eval-limit 2 $4 | grep '^[SD]-'
}
lstm="lstm --encoder-embed-dim 64 --decoder-embed-dim 64 --decoder-out-embed-dim 64 --lr 0.01"

try stock "$videos" "--arch $lstm" "--beam 5 --nbest 3"
try stock_with_a_latent "$posts" \
  "--arch latent_seq2seq --latent-prior mixture --base-arch $lstm" "--sentiment all"
try sotvae_on_posts "$posts" "--arch sotvae_tiny" "--sentiment positive --sampling-latents 3"
try sarn_on_videos "$videos" "--arch sarn_tiny" "--sampling-latents 3"
