name: quick
run_dir: .
resume: null
init: null
pretrained: false
seed: 0
max_steps: 1
batch_size: 2
landmark_noise_mm: 0.5
validation_photos: 2
data:
  name: synthetic
  root: null
  render_size: 144
model:
  backbone: mobilenetv3_small_100
  template: average_face
  image_size: 65
  blocks: 2
  widths:
  - 8
  - 8
  - 8
  - 8
  octaves: 3
  offset_mm: 10.0
loss:
  chamfer: 0.1
  chamfer_squared: 0.0
  normal: 1.0
  laplacian: 0.05
  edge: 0.05
  edge_centre: 1.0
  vertex: 1.0
  landmark: 0.2
  adversarial: 0.01
optimiser:
  rate: 0.003
  backbone_rate: 0.0003
  discriminator_rate: 0.001
  warmup_steps: 0
  clip_norm: 10.0
trainer:
  accelerator: cpu
  precision: float32
  workers: 0
  validate_every: 130
  log_every: 1
  max_minutes: null
logger:
  wandb: false
  project: facegan
  entity: null
  offline: false
