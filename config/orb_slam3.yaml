%YAML:1.0
# ORB-SLAM3's settings for 346x260 images, mono or stereo, as docs/slam.md measures them.

File.version: "1.0"

# Keep this type for rectified images too: with "Rectified", ORB-SLAM3 1.0 crashes in stereo.
Camera.type: "PinHole"
Camera.width: 346
Camera.height: 260
Camera.fps: 30
Camera.RGB: 1

# Replace these with your cameras'. For image_rect, take them from CameraInfo's P, with no distortion.
# ORB-SLAM3 refuses a whole number where it expects a real one, so keep the decimal points.
Camera1.fx: 276.8
Camera1.fy: 276.8
Camera1.cx: 172.5
Camera1.cy: 129.5
Camera1.k1: 0.0
Camera1.k2: 0.0
Camera1.p1: 0.0
Camera1.p2: 0.0

Camera2.fx: 276.8
Camera2.fy: 276.8
Camera2.cx: 172.5
Camera2.cy: 129.5
Camera2.k1: 0.0
Camera2.k2: 0.0
Camera2.p1: 0.0
Camera2.p2: 0.0

# The right camera's pose in the left one's frame. For image_rect, only the baseline of 0.1 m changes.
Stereo.T_c1_c2: !!opencv-matrix
  rows: 4
  cols: 4
  dt: f
  data: [1.0, 0.0, 0.0, 0.1,
         0.0, 1.0, 0.0, 0.0,
         0.0, 0.0, 1.0, 0.0,
         0.0, 0.0, 0.0, 1.0]

# Points nearer than this many baselines take their depth from one pair of images.
Stereo.ThDepth: 60.0

ORBextractor.nFeatures: 1000
ORBextractor.scaleFactor: 1.2
ORBextractor.nLevels: 8
ORBextractor.iniThFAST: 20
ORBextractor.minThFAST: 7

# These are required even without the viewer.
Viewer.KeyFrameSize: 0.05
Viewer.KeyFrameLineWidth: 1.0
Viewer.GraphLineWidth: 1.0
Viewer.PointSize: 2.0
Viewer.CameraSize: 0.1
Viewer.CameraLineWidth: 2.0
Viewer.ViewpointX: 0.0
Viewer.ViewpointY: -1.0
Viewer.ViewpointZ: -2.0
Viewer.ViewpointF: 500.0
