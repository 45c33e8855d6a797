#!/usr/bin/env bash
# So-TVAE, its main ablations and the baselines, on any folder of comment files. See table.sh.
source "$(dirname "$0")/table.sh"
TRAIN="--context-dropout 0.1 ${TRAIN-}"  # so that every model can be scored by pmi

prepare danmaku --tokenizer spm --vocab-size 8000
seeded_row sotvae sotvae
seeded_row no_diversity sotvae --diversity off
seeded_row no_mask sotvae --mask-ratio 0
seeded_row no_batch_attention sotvae --batch-attention off
seeded_row no_kl_floor sotvae --kl-floor 0
video_baselines
variant unified_nucleus unified_transformer top_p=0.9
row sotvae_plus sotvae_plus
row stream_lm stream_lm
table
