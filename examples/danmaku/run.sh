#!/usr/bin/env bash
# Prepares SRC into OUT/data, then trains sotvae_small into OUT/checkpoints for half an hour.
# Run it again after an interruption, and training goes on from its last checkpoint.
exec "$(dirname "$0")/../prepare_and_train.sh" danmaku sotvae_small "$@"
