# Groups the node's reports for rqt_robot_monitor, which reads /diagnostics_agg.
/**:
  ros__parameters:
    path: Robot
    evsnn:
      type: diagnostic_aggregator/GenericAnalyzer
      path: Event camera
      startswith: [evsnn]
