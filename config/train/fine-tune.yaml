# Adapt the default model to your camera. Name your extracted sets with data.recordings=[PATH],
# and others, kept apart, with validation.recordings=[PATH].
start_from: pa-evsnn-rt
steps: 2000
validate_every: 200
data: {procedural_textures: 192, recorded_share: 0.25, batch: 8, crop: 96, windows: 10}
validation: {procedural_textures: 12, recorded_share: 0.5, batch: 16, crop: 128, windows: 64}
loss: {l1: 1.0, ssim: 0.5, gradient: 1.0, stillness: 3.0, spike_rate: 1.0, spike_rate_target: 0.07}
optimizer: {muon_learning_rate: 0.002, learning_rate: 0.0003, decay_share: 1.0}
