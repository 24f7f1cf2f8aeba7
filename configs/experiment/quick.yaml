# @package _global_
# Learns to shape the average face, on renders, in about four minutes on two cores.
name: quick
max_steps: 650
model:
  template: average_face
  offset_mm: 10.0
trainer:
  workers: 1
  validate_every: 130
