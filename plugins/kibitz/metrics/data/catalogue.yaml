# Each table lists its metrics in order: the label, the better side, and the number of decimals.
# The side is "neither" where neither more nor less is better in itself, as real viewers copy too.

Ranking:
  r@1: [R@1, higher, 1]
  r@5: [R@5, higher, 1]
  r@10: [R@10, higher, 1]
  mr: [MR, lower, 1]
  mrr: [MRR, higher, 3]
  mrr_unseen: [MRR unseen, higher, 3]

Diversity:
  bleu_self@1: [BLEU_self@1, lower, 1]
  bleu_self@4: [BLEU_self@4, lower, 1]
  distinct@1: [Distinct-1, higher, 1]
  distinct@2: [Distinct-2, higher, 1]
  different: [Different, higher, 2]
  empty: [Empty, lower, 1]
  looping: [Looping, lower, 1]
  copied: [Copied, neither, 1]
  copied_loosely: [Copied loosely, neither, 1]
  stock: [Stock phrases, neither, 1]

Overlap with real comments:
  bleu_ref@1: [BLEU_ref@1, higher, 1]
  bleu_ref@4: [BLEU_ref@4, higher, 2]
  rouge_l: [ROUGE-L, higher, 1]
  cider: [CIDEr, higher, 3]
  meteor: [METEOR, higher, 1]
  average: [Average, higher, 1]
  extrema: [Extrema, higher, 1]
  greedy: [Greedy, higher, 1]

Control:
  control: [Control, higher, 1]
  predictor_f1: [Predictor F1, higher, 1]

Latents:
  context_gain: [Context gain, higher, 2]
  speech_gain: [Speech gain, higher, 2]
  frame_gain: [Frame gain, higher, 2]
  kl: [KL, neither, 2]
  active_units: [Active units, neither, 0]
  perplexity: [Perplexity, lower, 1]
