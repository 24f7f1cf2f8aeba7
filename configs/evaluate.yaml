defaults:
  - _self_
  - data: synthetic
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

checkpoint: ???  # model.safetensors, or its run's folder
split: test  # or validation, train, all
landmarks: given
limit: null  # score only the first photos
allow_training_photos: false
accelerator: auto  # or cpu, cuda
out_dir: runs/evaluate/${now:%Y-%m-%d_%H-%M-%S_%f}

hydra:
  output_subdir: null
  run:
    dir: ${out_dir}
  sweep:
    dir: ${out_dir}
  help:
    app_name: facegan.evaluate
