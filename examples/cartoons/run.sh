#!/usr/bin/env bash
# Prepares SRC, posts that are pictures, into OUT/data with DINOv2's features. Then it trains
# sotvae_small for 600 updates into OUT/checkpoints. Run it again to go on after an interruption.
TRAIN="--max-update 600 ${TRAIN-}" exec "$(dirname "$0")/../prepare_and_train.sh" \
  posts sotvae_small "${@:1:2}" ${2+--frame-encoder facebook/dinov2-small} "${@:3}"
