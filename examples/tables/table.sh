# What the tables' recipes share. Each is run as: RECIPE SRC OUT [prepare's flags]
#
#   SIZE=_small or _tiny         in place of the papers' sizes
#   TRAIN="--max-update 1500"    more flags for every fairseq-train
#   SEEDS="1 2 3"                of each row that `seeded_row` trains; these three by default
#   EVALUATE="--split valid"     more flags for kibitz evaluate
#
# Run a recipe again after an interruption, and it goes on from its checkpoints.
set -euo pipefail

if [ $# -lt 2 ]; then
  echo "usage: $0 SRC OUT [flags of 'kibitz prepare']" >&2
  exit 2
fi
src=$1 out=$2
prepare_flags=("${@:3}")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$root/.venv/bin:$PATH
rows=()

prepare() { # KIND [flags]
  "$root/examples/same_source.sh" "$src" "$out"
  [ -d "$out/data" ] ||
    kibitz prepare "$1" "$src" --out "$out/data" "${@:2}" ${prepare_flags[@]+"${prepare_flags[@]}"}
}

checkpoint() { # NAME
  echo "$out/$1/checkpoint_last.pt"
}

train() { # NAME ARCH [flags]
  # shellcheck disable=SC2086
  fairseq-train "$out/data" --user-dir "$root/user_dir" --save-dir "$out/$1" \
    --arch "$2${SIZE-}" ${TRAIN-} "${@:3}" >&2
}

row() { # NAME ARCH [flags]
  train "$@"
  rows+=(--path "$1=$(checkpoint "$1")")
}

seeded_row() { # NAME ARCH [flags]: one row, the mean over a model for each seed
  for seed in ${SEEDS-1 2 3}; do
    train "$1/seed$seed" "${@:2}" --seed "$seed"
    rows+=(--path "$1=$(checkpoint "$1/seed$seed")")
  done
}

variant() { # NAME MODEL OPTIONS: one more row, from a model that is already trained
  rows+=(--path "$1=$(checkpoint "$2"),$3")
}

video_baselines() {
  for arch in livebot_s2s fusional_rnn unified_transformer mml_cg matching_transformer; do
    row "$arch" "$arch"
  done
}

table() { # [flags]
  # shellcheck disable=SC2086
  kibitz evaluate "$out/data" "${rows[@]}" --samples "$out/samples" "$@" ${EVALUATE-}
}
