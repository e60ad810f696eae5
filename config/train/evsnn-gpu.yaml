# EVSNN on a GPU, with the paper's losses, batch, crop and optimizer.
# Each run of the command trains for eight minutes and can be repeated.
network: evsnn
steps: 12000
minutes: 8
validate_every: 500
device: cuda
data: {procedural_textures: 192, batch: 8, crop: 128, windows: 10}
validation: {procedural_textures: 12, batch: 16, crop: 128, windows: 32}
loss: {target: intensity, l1: 0.0, ssim: 0.0, gradient: 0.0, lpips: 1.0, temporal: 1.0}
optimizer: {learning_rate: 0.002}
