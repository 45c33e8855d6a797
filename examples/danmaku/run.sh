#!/usr/bin/env bash
# Prepares SRC into OUT/data, trains stream_lm_small into OUT/checkpoints, and adds its reranker
# and its index of training comments. ARCH=sotvae_small trains So-TVAE alone instead.
# Run it again after an interruption, and training goes on from its last checkpoint.
exec "$(dirname "$0")/../prepare_and_train.sh" danmaku stream_lm_small "$@"
