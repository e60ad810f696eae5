# The recipe of the paper's sections 3.4 and 4.1, with the rows of its Tables 2 to 4 as variants:
#   evsnn train config/train/paper.yaml --variant PA-EVSNN-OR "data.recordings=[E2VID_TRAINING_SET]"
# Without recordings it trains on the simulator.
network: evsnn
network_options: {reset: zero, shared_membrane: false}
steps: 11875  # 100 epochs of 950 sequences
validate_every: 500
precision: float32
# Eight windows are 40 steps. A stream shorter than that starts every batch from rest.
data: {recorded_share: 1, batch: 8, crop: 128, windows: 8, stream_s: [0.1, 0.1], slow_share: 0}
validation: {recorded_share: 1, batch: 16, crop: 128, windows: 8, slow_share: 0}
loss: {target: intensity, l1: 0, ssim: 0, gradient: 0, lpips: 1, temporal: 1, temporal_from: 2}
optimizer: {learning_rate: 0.002, warmup_steps: 0, decay_share: 0, gradient_clip: 1.0e+9}

variants:
  # Table 2. The first two are also the CONCAT rows of Table 3 and the e3-res1 rows of Table 4.
  EVSNN-LIF: {}
  PA-EVSNN-AMP_LIF: {network: pa-evsnn}
  EVSNN-IF: {network_options: {neuron: if}}
  EVSNN-PLIF: {network_options: {neuron: plif}}
  PA-EVSNN-MP_IF: {network: pa-evsnn, network_options: {mp_neuron: mp_if}}
  PA-EVSNN-MP_LIF: {network: pa-evsnn, network_options: {mp_neuron: mp_lif}}
  PA-EVSNN-MP_PLIF: {network: pa-evsnn, network_options: {mp_neuron: mp_plif}}
  # Table 3
  EVSNN-ADD: {network_options: {skip: add}}
  EVSNN-OR: {network_options: {skip: or}}
  EVSNN-IAND: {network_options: {skip: iand}}
  PA-EVSNN-ADD: {network: pa-evsnn, network_options: {skip: add}}
  PA-EVSNN-OR: {network: pa-evsnn, network_options: {skip: or}}
  PA-EVSNN-IAND: {network: pa-evsnn, network_options: {skip: iand}}
  # Table 4
  EVSNN-e2-res1: {network_options: {encoders: 2}}
  EVSNN-e4-res1: {network_options: {encoders: 4}}
  EVSNN-e3-res0: {network_options: {residual_blocks: 0}}
  EVSNN-e3-res2: {network_options: {residual_blocks: 2}}
  PA-EVSNN-e2-res1: {network: pa-evsnn, network_options: {encoders: 2}}
  PA-EVSNN-e4-res1: {network: pa-evsnn, network_options: {encoders: 4}}
  PA-EVSNN-e3-res0: {network: pa-evsnn, network_options: {residual_blocks: 0}}
  PA-EVSNN-e3-res2: {network: pa-evsnn, network_options: {residual_blocks: 2}}
  # The twins of Table 6 and Figure 8
  EVSNN-ReLU: {network_options: {neuron: relu, mp_neuron: null}}
  EVSNN-ReLU-LSTM: {network_options: {neuron: relu, mp_neuron: null, conv_lstm: true}}
  PA-EVSNN-ReLU: {network: pa-evsnn, network_options: {neuron: relu}}
