defaults:
  - _self_
  - data: synthetic
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

checkpoint: ???  # model.safetensors, its run's folder, or release
split: test  # or validation, train, all
landmarks: given  # or detected, from the photo only
region_mm: 95.0  # round the true nose tip
surfaces: true  # false scores only the landmarks, which is far quicker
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
