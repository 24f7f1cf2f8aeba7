# @package _global_
defaults:
  - paper

name: paper_no_last_block
model:
  blocks: 3
