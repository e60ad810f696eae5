# The second stage of the default model: larger crops, LPIPS, and a falling learning rate.
start_from: runs/pa-evsnn-rt/last.safetensors
steps: 6000
validate_every: 1000
seed: 1
compile: true
data: {procedural_textures: 192, batch: 3, crop: 128, windows: 10}
validation: {procedural_textures: 12, batch: 16, crop: 128, windows: 64}
loss:
  {l1: 1.2, ssim: 0.5, gradient: 0.7, lpips: 0.5, lpips_share: 0.1, lpips_crop: 64,
   stillness: 2.0, spike_rate: 1.0, spike_rate_target: 0.07}
optimizer:
  {muon_learning_rate: 0.008, learning_rate: 0.0007, weight_decay: 0.01, decay_share: 1.0,
   average_steps: 300}
