#!/usr/bin/env bash
# Prepares SRC into OUT/data, then trains sotvae_plus_small into OUT/checkpoints.
# ARCH=sotvae_small trains So-TVAE instead.
# Run it again after an interruption, and training goes on from its last checkpoint.
exec "$(dirname "$0")/../prepare_and_train.sh" danmaku "${ARCH:-sotvae_plus_small}" "$@"
