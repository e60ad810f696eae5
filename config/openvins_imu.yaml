%YAML:1.0
# The simulated IMU of docs/slam.md, for openvins.yaml. Replace its noise with your own IMU's.

imu0:
  rostopic: /evsnn_player/imu
  update_rate: 1000.0
  gyroscope_noise_density: 1.7e-4
  gyroscope_random_walk: 2.0e-5
  accelerometer_noise_density: 2.0e-3
  accelerometer_random_walk: 3.0e-3

  # Its axes are ideal, and acceleration does not disturb its gyroscope.
  model: "kalibr"
  Tw: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
  Ta: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
  R_IMUtoGYRO: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
  R_IMUtoACC: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
  Tg: [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
