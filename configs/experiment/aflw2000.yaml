# @package _global_
# Learns to correct the landmark fit, on real photos with fitted truth. Needs data.root.
defaults:
  - override /data: aflw2000

name: aflw2000
max_steps: 1000
