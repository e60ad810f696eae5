%YAML:1.0
# The simulated pair of docs/slam.md, for openvins.yaml. Replace it with your own calibration.

cam0:
  rostopic: /evsnn/left/image_raw
  resolution: [346, 260]
  camera_model: pinhole
  intrinsics: [276.8, 276.8, 172.5, 129.5]
  distortion_model: radtan
  distortion_coeffs: [0.0, 0.0, 0.0, 0.0]
  T_imu_cam:
    - [1.0, 0.0, 0.0, 0.0]
    - [0.0, 1.0, 0.0, 0.0]
    - [0.0, 0.0, 1.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]

cam1:
  rostopic: /evsnn/right/image_raw
  resolution: [346, 260]
  camera_model: pinhole
  intrinsics: [276.8, 276.8, 172.5, 129.5]
  distortion_model: radtan
  distortion_coeffs: [0.0, 0.0, 0.0, 0.0]
  T_imu_cam:
    - [1.0, 0.0, 0.0, 0.1]
    - [0.0, 1.0, 0.0, 0.0]
    - [0.0, 0.0, 1.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]
