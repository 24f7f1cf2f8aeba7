# @package _global_
defaults:
  - paper

name: paper_no_discriminator
loss:
  adversarial: 0.0
