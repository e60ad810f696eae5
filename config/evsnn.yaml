# The node's parameters, at their defaults. docs/node.md describes each.
/**:
  ros__parameters:
    model: pa-evsnn-rt
    queue_megabytes: 64.0
    max_lag_s: 0.3
    sync_topic: ""
    rectify: false

    # The stereo node takes these six under `left:` and `right:`.
    events_topic: ""
    frame_id: ""
    calibration: ""
    calibration_camera: ""
    camera_info_topic: ""
    frames_topic: ""

    rate_hz: 30.0
    events_per_frame: 0
    max_events_per_pixel: 3.0
    hot_pixel_filter: true
    hold: true
    tone_time_s: 0.5
    engine: sparse
    threads: 0
    device: cpu
    every_bin: false
    binning: 0
    crop: ""
    trigger: none
    mend_events: true
    fuse_frames: false
    precision: reduced
    invert_polarity: false
