#!/usr/bin/env bash
# So-TVAE's comparison on VideoIC, under the published protocol. See table.sh.
source "$(dirname "$0")/table.sh"

prepare videoic
row sotvae sotvae
video_baselines
table --candidates livebot --limit 0
