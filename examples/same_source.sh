#!/usr/bin/env bash
# same_source.sh SRC OUT fails if OUT/data was prepared from other files than those of SRC.
# Otherwise it notes their checksum in OUT, for the next run. A recipe calls it before it prepares.
set -euo pipefail
src=$1 out=$2
[ -e "$src" ] || exit 0 # prepared data does without its source, and `prepare` reports a wrong name
mkdir -p "$out"
out=$(cd "$out" && pwd)
if [ -d "$src" ]; then
  sum=$(cd "$src" && find -L . ! -name . \( -name '.*' -o -samefile "$out" \) -prune -o \
    -type f -exec cksum {} + | LC_ALL=C sort | cksum)
else
  sum=$(cksum <"$src")
fi
if [ -d "$out/data" ] && [ -f "$out/.source" ] && [ "$(cat "$out/.source")" != "$sum" ]; then
  echo "error: $out/data was prepared from other files than $src; name a new OUT" >&2
  exit 1
fi
echo "$sum" >"$out/.source"
