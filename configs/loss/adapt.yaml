# For self-labelled photos: loss=dense without the terms that would make the model surer of itself than it should be.
_target_: facegan.losses.objective.Objective
chamfer: 0.0
normal: 0.0
laplacian: 0.2
vertex: 0.3
photometric: 1.0
adversarial: 0.01
r1: 0.0
shape: 1.0
points: 1.0
fit: 1.0
surface: 3.0
identity: 0.5
dense_expression: 1.0
camera: 0.3
mask: 1.0
