%YAML:1.0
# OpenVINS' settings for 346x260 images, as docs/slam.md measures them. It requires every key.

verbosity: "WARNING"
relative_config_imu: "openvins_imu.yaml"
relative_config_imucam: "openvins_cameras.yaml"

# For one camera, set these to 1 and false.
max_cameras: 2
use_stereo: true

# Tracking
use_klt: true
track_frequency: 31.0
histogram_method: "HISTOGRAM"
num_pts: 200
fast_threshold: 20
grid_x: 5
grid_y: 5
min_px_dist: 10
knn_ratio: 0.7
downsample_cameras: false
num_opencv_threads: 1
use_mask: false

# The filter
use_fej: true
integration: "rk4"
gravity_mag: 9.81
max_clones: 11
max_slam: 50
max_slam_in_update: 25
max_msckf_in_update: 40
dt_slam_delay: 1
feat_rep_msckf: "GLOBAL_3D"
feat_rep_slam: "ANCHORED_MSCKF_INVERSE_DEPTH"
up_msckf_sigma_px: 1
up_msckf_chi2_multipler: 1
up_slam_sigma_px: 1
up_slam_chi2_multipler: 1

# What the filter refines as it runs. Turn the first three on unless your calibration is exact.
calib_cam_extrinsics: false
calib_cam_intrinsics: false
calib_cam_timeoffset: false
calib_imu_intrinsics: false
calib_imu_g_sensitivity: false

# The start, from rest. The benchmark starts from the true state, and so does not try these.
init_window_time: 2.0
init_imu_thresh: 1.5
init_max_disparity: 10.0
init_max_features: 50

# A start in motion, which is off
init_dyn_use: false
init_dyn_num_pose: 6
init_dyn_min_deg: 10.0
init_dyn_min_rec_cond: 1e-12
init_dyn_mle_opt_calib: false
init_dyn_mle_max_iter: 50
init_dyn_mle_max_time: 0.05
init_dyn_mle_max_threads: 1
init_dyn_inflation_ori: 10
init_dyn_inflation_vel: 100
init_dyn_inflation_bg: 10
init_dyn_inflation_ba: 100
init_dyn_bias_g: [0.0, 0.0, 0.0]
init_dyn_bias_a: [0.0, 0.0, 0.0]

# Updates at a standstill, which are off
try_zupt: false
zupt_only_at_beginning: false
zupt_chi2_multipler: 0
zupt_max_velocity: 0.1
zupt_max_disparity: 0.5
zupt_noise_multiplier: 10

# Markers, which are off
use_aruco: false
num_aruco: 0
downsize_aruco: false
feat_rep_aruco: "ANCHORED_MSCKF_INVERSE_DEPTH"
up_aruco_sigma_px: 1
up_aruco_chi2_multipler: 1

# Logs, which are off
record_timing_information: false
record_timing_filepath: "openvins_timing.txt"
