# MVSEC's two DAVIS346 cameras. Their lenses are fisheyes, so most consumers want image_rect.
# Pass the scene's own Kalibr file as calibration:=FILE, or the bag's CameraInfo is used.
/**:
  ros__parameters:
    rectify: true
    binning: 1
    events_topic: davis/left/events
    frame_id: davis_{side}
    left: {events_topic: davis/left/events, frame_id: davis_left}
    right: {events_topic: davis/right/events, frame_id: davis_right}
