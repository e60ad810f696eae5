# The default model on a GPU. Repeat the command until the run is done.
network: pa-evsnn-rt
steps: 1000000
total_minutes: 23.7
minutes: 8
validate_every: 2000
seed: 2
device: cuda
compile: true
data: {procedural_textures: 256, batch: 20, crop: 160, windows: 20}
validation: {procedural_textures: 12, batch: 48, crop: 128, windows: 64}
loss:
  {l1: 0.8, l2: 2.5, ssim: 0.5, gradient: 0.7, lpips: 0.5, lpips_share: 0.06, lpips_crop: 128,
   temporal: 0.5, stillness: 2.0, spike_rate: 1.0, spike_rate_target: 0.07}
optimizer:
  {muon_learning_rate: 0.014, learning_rate: 0.0015, weight_decay: 0.02, decay_share: 0.8,
   average_steps: 200}
