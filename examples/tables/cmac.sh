#!/usr/bin/env bash
# So-TVAE's comparison on CMAC's news with images. See table.sh.
source "$(dirname "$0")/table.sh"

prepare cmac
for arch in sotvae cmac_s2s cmac_transformer; do
  row "$arch" "$arch"
done
table --only writing -n 1 --limit 0
