# libcaer_driver (DAVIS, DVXplorer). Its events, IMU and frames share one clock, which is kept.
# It sends CameraInfo only with frames, so without those pass calibration:=FILE.
# A DAVIS can time the images by its own frames: set sync_topic to /event_camera/image_raw.
/**:
  ros__parameters:
    events_topic: event_camera/events
