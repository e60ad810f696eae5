"""Runs `evsnn` commands, given as a JSON list of argument lists, under Windows's restrictions.

It removes the POSIX-only modules and functions, denies symbolic links, and reports each use of the
locale's encoding by the package and each attempt to move or delete an open file.
"""

import json
import os
import signal
import sys
import warnings

import psutil  # Its Linux backend needs some of what is removed below.

for module_name in ("fcntl", "resource", "pwd", "grp", "termios"):
    sys.modules[module_name] = None
for module, names in {
    os: "sysconf sched_getaffinity sched_yield fork killpg setsid set_blocking pread O_DIRECTORY",
    signal: "SIGKILL SIGHUP SIGALRM pthread_sigmask",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
warnings.filterwarnings("error", category=EncodingWarning, module="evsnn_core")


def check_operation(event, arguments):
    if event == "os.symlink":
        raise PermissionError("a required privilege is not held by the client")
    if event == "os.remove" and os.path.split(arguments[0])[1] == "lock":
        return  # filelock's fallback here. On Windows it has a backend of its own.
    paths = {"os.rename": arguments[:2], "os.remove": arguments[:1], "shutil.rmtree": arguments[:1]}
    for path in map(os.path.realpath, paths.get(event, ())):
        for file in psutil.Process().open_files():
            if f"{file.path}{os.sep}".startswith(f"{path}{os.sep}"):
                print(f"violation: {event} while {file.path} is open")


sys.addaudithook(check_operation)

from evsnn_core.cli import main

for command in json.loads(sys.argv[1]):
    main(command, standalone_mode=False)
