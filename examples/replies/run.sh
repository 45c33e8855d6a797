#!/usr/bin/env bash
# Prepares SRC into OUT/data, then trains sarn_small into OUT/checkpoints for 6,000 updates.
# Run it again after an interruption, and training goes on from its last checkpoint.
exec "$(dirname "$0")/../prepare_and_train.sh" posts sarn_small "$@"
