# The shipped pa-evsnn, on a GPU. Repeat the command until the run is done.
network: pa-evsnn
steps: 1000000
total_minutes: 14
minutes: 8
validate_every: 1000
seed: 1
device: cuda
compile: true
# The network forgets within a few windows, so many short streams teach more than a few long ones.
data:
  {procedural_textures: 256, batch: 12, crop: 96, windows: 4, stream_s: [0.25, 1.5],
   speeds: [30, 300], slow_share: 0.05}
validation:
  {procedural_textures: 12, batch: 32, crop: 128, windows: 12, speeds: [30, 300], slow_share: 0}
loss:
  {l1: 0.8, l2: 2.5, ssim: 0.5, gradient: 0.7, lpips: 0.5, lpips_share: 0.25, temporal: 0.5,
   spike_rate: 3.0, spike_rate_target: 0.04}
optimizer:
  {muon_learning_rate: 0.006, learning_rate: 0.002, weight_decay: 0.05, decay_share: 0.9,
   frozen_norm_share: 0.25}
