# metavision_driver (Prophesee, SilkyEvCam). It publishes no CameraInfo, so pass calibration:=FILE.
# These sensors can send tens of megabytes a second; see "Lost messages" in docs/node.md.
/**:
  ros__parameters:
    events_topic: event_camera/events
    queue_megabytes: 128.0
    left: {events_topic: event_cam_0/events}
    right: {events_topic: event_cam_1/events}
