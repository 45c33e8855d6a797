#!/usr/bin/env bash
# danmaku/run.sh for a folder that has each video's subtitles beside its comments. The model then
# comments from speech, from viewers' comments, or from both.
export TRAIN="--max-update 2500 ${TRAIN-}"
exec "$(dirname "$0")/../danmaku/run.sh" "${@:1:2}" ${2+--subtitles "$1"} "${@:3}"
