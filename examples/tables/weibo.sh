#!/usr/bin/env bash
# SARN's comparison and its table of KLs, on any corpus of posts. See table.sh.
source "$(dirname "$0")/table.sh"

prepare posts
row sarn sarn
variant sarn_search sarn "search=$out/data"
row alpha_0 sarn --bow-weight 0
row beta_0 sarn --aux-weight 0
for arch in vrnn cvrnn spacefusion seq2seq; do
  row "$arch" "$arch"
done
train reverse seq2seq --reverse
variant mmi seq2seq "mmi_model=$(checkpoint reverse)"
table --only writing,latents
