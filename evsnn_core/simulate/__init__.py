"""An event-camera simulator, for training, for tests and for `evsnn simulate`.

A `Scene` describes textured planes and how they move, `render` draws them, a `Sensor` turns the
changes of brightness into counts of events, and `Faults` spoils those as real hardware does.
`Cameras` runs these stages for a batch, and `Rig` gives each event a time.

The formulas use the array API, as `xp`, so that they run on NumPy and on torch. In shapes,
T counts time steps, B cameras, and H and W the rows and columns of pixels.
"""
