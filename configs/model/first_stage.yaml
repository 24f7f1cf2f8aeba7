_target_: facegan.networks.generator.GeneratorSettings
backbone: mobilenetv4_conv_small
template: face
image_size: 113
blocks: 2
widths: [48, 24]
octaves: 3
offset_mm: 2.0
locator: 64
conv: graph  # or sage, gcn, gat, feast
