#!/usr/bin/env bash
# SARN's comparison and its table of KLs, on any corpus of posts. See table.sh.
source "$(dirname "$0")/table.sh"

prepare posts
row sarn sarn
variant sarn_search sarn "search=$out/data"
row no_kl_floor sarn --kl-floor 0  # a floor would hide what α and β do
row alpha_0 sarn --kl-floor 0 --bow-weight 0
row beta_0 sarn --kl-floor 0 --aux-weight 0
for arch in vrnn cvrnn spacefusion seq2seq; do
  row "$arch" "$arch"
done
train reverse seq2seq --reverse
variant mmi seq2seq "mmi_model=$(checkpoint reverse)"
row sotvae_plus sotvae_plus --max-context-tokens 50
table
