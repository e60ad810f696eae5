"""Usage: block_compilation.py MARKER PATTERN MODULE [ARGUMENT]...

Runs MODULE. The first compilation that starts while PATTERN matches in the working directory
creates MARKER, and then blocks for ever in a C call that no signal interrupts, as LLVM's do.
"""

import runpy
import signal
import sys
from pathlib import Path

from numba.core import event

from evsnn_core.jit import kernel
from evsnn_core.lines.system import NativeLock, acquire_lock

marker, pattern, *sys.argv = sys.argv[1:]


@kernel
def block_on(address):
    acquire_lock(address)


class BlockingListener(event.Listener):
    def on_start(self, _):
        if any(Path().glob(pattern)):
            Path(marker).touch()
            block_on(lock.address)

    def on_end(self, _):
        pass


lock = NativeLock()
block_on.compile("(int64,)")
event.register("numba:compiler_lock", BlockingListener())
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
runpy.run_module(sys.argv[0], run_name="__main__")
