"""Prints each kernel that troubled scenes need and the warm-up has not made ready."""

import gc
import itertools

from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher

from evsnn_core import Reconstructor, Settings, load_model
from evsnn_core.pipeline.warm_up import warm_up
from evsnn_core.simulate.faults import Faults
from evsnn_core.simulate.motion import Pace
from support import HEIGHT, WIDTH, small_rig


def compiled():
    kernels = (one for one in gc.get_objects() if type(one).__mro__[1:2] == (Dispatcher,))
    forms = {(one.py_func.__qualname__, str(form)) for one in kernels for form in one.signatures}
    operations = {(one.__name__, one.native_name) for one in gc.get_objects() if type(one) is CFunc}
    return forms | operations


scenes = [
    small_rig(Pace.with_stop(80, 0.4, 99), faults=Faults(lost_share=0.2, blinking_lights=9)),
    small_rig(Pace.steady(60), faults=Faults(flicker_depth=0.3)),
    small_rig(Pace.steady(60), small_objects=True),
]
films = [[left for (left,) in itertools.islice(rig.film(), 25)] for rig in scenes]
model = load_model()
warm_up(model, Settings(fuse_frames=True))
ready = compiled()
assert ready
choices = Settings(rate_hz=60), Settings(fuse_frames=True), Settings(hold=False, crop="96x64+0+0")
for views, chosen in itertools.product(films, choices):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, chosen)
    if chosen.fuse_frames:
        reconstructor.fuse_from((view.packet.header_ns, view.image) for view in views[::4])
    for view in views:
        reconstructor.push(view.packet.events)
for name, form in sorted(compiled() - ready):
    print(name, form)
