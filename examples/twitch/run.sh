#!/usr/bin/env bash
# danmaku/run.sh for chat in a language with spaces. Its tokenizer keeps common emotes whole.
# Chat has longer comments, so fewer updates fit in the hour.
export TRAIN="--max-update 2500 ${TRAIN-}"
exec "$(dirname "$0")/../danmaku/run.sh" "${@:1:2}" ${2+--tokenizer chat} "${@:3}"
