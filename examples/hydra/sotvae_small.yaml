# fairseq-hydra-train --config-dir examples/hydra --config-name sotvae_small \
#   common.user_dir="$(kibitz user-dir)" task.data=DATA
#
# The architecture brings its sizes and its recipe, as under fairseq-train. Whatever you set here
# wins. On the command line, a setting of the model or the task that is not here takes a plus:
# +model.embed_dim=256.

common:
  user_dir: ???

task:
  data: ???

model:
  _name: sotvae_small

criterion:
  kl_floor: 8

checkpoint:
  save_dir: checkpoints
  keep_interval_updates: 3  # for `kibitz average`

# Hydra would move to a new folder for each run, where neither relative paths nor resuming work.
hydra:
  run:
    dir: .
  output_subdir: null
