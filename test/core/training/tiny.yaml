# A recipe that trains in seconds.
network_options: {widths: [16, 16, 16, 16], filters: 4}
steps: 6
validate_every: 100
device: cpu
precision: float32
data: {procedural_textures: 4, batch: 2, crop: 32, windows: 4}
validation: {procedural_textures: 4, batch: 4, crop: 32, windows: 12}
loss: {temporal: 0.5, stillness: 1.0, spike_rate: 0.1}
optimizer: {muon_learning_rate: 0.02, warmup_steps: 2}
