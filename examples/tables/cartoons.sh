#!/usr/bin/env bash
# What models learn from pictures alone. It prints two tables: on unseen captions of the training
# pictures, then on unseen pictures. See table.sh, and ../cartoons/split.py for SRC.
source "$(dirname "$0")/table.sh"
SIZE=${SIZE-_small}
TRAIN="--max-update 600 --batch-size 128 --disable-validation ${TRAIN-}"

python "$root/examples/cartoons/split.py" "$src" "$out/corpora"
src=$out/corpora/known
prepare posts --tokenizer spm --vocab-size 8000 --frame-encoder facebook/dinov2-small
row sotvae sotvae
row no_coattention sotvae --coattention off
row livebot_s2s livebot_s2s
row stream_lm stream_lm
table --only ranking,latents

[ -d "$out/unseen" ] ||
  kibitz prepare posts "$out/corpora/unseen" --out "$out/unseen" --like "$(checkpoint sotvae)"
# shellcheck disable=SC2086
kibitz evaluate "$out/unseen" "${rows[@]}" --only ranking,latents ${EVALUATE-}
