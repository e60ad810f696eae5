# The first stage of the default model, on a CPU. Name photographs with data.textures=[FOLDER].
network: pa-evsnn-rt
steps: 4321
validate_every: 1000
compile: true
data: {procedural_textures: 192, batch: 4, crop: 96, windows: 10}
validation: {procedural_textures: 12, batch: 16, crop: 128, windows: 64}
loss: {l1: 1.0, ssim: 0.5, gradient: 1.0, stillness: 3.0, spike_rate: 1.0, spike_rate_target: 0.07}
optimizer: {muon_learning_rate: 0.014, learning_rate: 0.0015, weight_decay: 0.01, decay_share: 0.0}
