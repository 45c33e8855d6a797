#!/usr/bin/env bash
# So-TVAE's comparison and ablations on Livebot, under the published protocol. See table.sh.
source "$(dirname "$0")/table.sh"

prepare livebot
row sotvae sotvae
variant true_sentiment sotvae rank_sentiment=reference
row no_diversity sotvae --diversity off
row send sotvae --diversity sentiment
row smd sotvae --diversity gaussian
row no_mask sotvae --mask-ratio 0
row no_batch_attention sotvae --batch-attention off
row no_coattention sotvae --coattention off
video_baselines
table --candidates livebot --limit 0
