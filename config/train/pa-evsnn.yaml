# PA-EVSNN on a CPU, with the cheaper losses. A window is five network steps.
network: pa-evsnn
steps: 4000
validate_every: 200
data: {procedural_textures: 192, batch: 4, crop: 48, windows: 4}
validation: {procedural_textures: 12, batch: 4, crop: 64, windows: 16}
loss: {target: intensity, l1: 1.0, ssim: 0.5, gradient: 1.0}
optimizer: {muon_learning_rate: 0.004, learning_rate: 0.002}
