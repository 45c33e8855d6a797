#!/usr/bin/env bash
# Trains one of the starter's adapters on its corpus: run.sh en|zh-ja OUT [fairseq-train's flags]
# The result is OUT/PART.safetensors, which ships in plugins/kibitz/starter/data.
set -euo pipefail
part=${1?en or zh-ja} out=${2?OUT}
here=$(cd "$(dirname "$0")" && pwd)
PATH=$here/../../.venv/bin:$PATH

case $part in
  en) own="--backbone HuggingFaceTB/SmolLM2-1.7B-Instruct --lora-rank 2 --lr 2e-3 --max-update 100" ;;
  zh-ja) own="--backbone ibm-granite/granite-4.0-350m --lora-rank 4 --lr 6e-4 --max-update 150" ;;
  *) echo "the first argument is en or zh-ja, not $part" >&2 && exit 2 ;;
esac

python "$here/write_source.py" ${part/-/ } "$out/source"
kibitz prepare danmaku "$out/source" --subtitles "$out/source" --out "$out/data" --tokenizer space
# A batch is about one scene. Without comments in a context, its reactions all share one reading.
fairseq-train "$out/data" --user-dir "$here/../../user_dir" --arch pretrained_lm $own \
  --save-dir "$out/checkpoints" --int8-training --disable-validation --save-interval-updates 25 \
  --opening "Viewers react to a video in its live chat." --shortest-pause 0 --speech-lines 12 \
  --context-comments 0 --comments-dropout 0 --speech-dropout 0 --context-dropout 0.04 \
  --marker-dropout 0.15 --run-length 16 --batch-size 16 --lr-scheduler linear_decay \
  --warmup-updates 8 "${@:3}"
python "$here/keep_adapter.py" "$out/checkpoints/checkpoint_last.pt" "$out/$part.safetensors"
