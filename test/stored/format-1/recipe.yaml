network_options: {widths: [2, 2, 2, 2], filters: 2}
steps: 2
device: cpu
precision: float32
data: {procedural_textures: 2, batch: 2, crop: 16, windows: 2, recordings: [clip.h5]}
validation: {procedural_textures: 2, batch: 1, crop: 16, windows: 2}
optimizer: {muon_learning_rate: 0.02}
