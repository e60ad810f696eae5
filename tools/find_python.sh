#!/bin/sh
# Usage: find_python.sh [INTERPRETER]
# Prints the path of a supported Python: INTERPRETER if given, or else the version in
# .python-version, or else the newest older one. Without one, prints a line of advice and fails.
version=$(cat "$(dirname "$0")/../.python-version")
min_minor=10
max_minor=${version#3.}

# Runs in /, since in the checkout pyenv's shims fail if .python-version is not installed.
# A second argument selects a version that pyenv has installed but not activated.
print_if_supported() {
  (cd / && PYENV_VERSION=${2:-${PYENV_VERSION:-}} "$1" -c "import os, sys
if not (3, $min_minor) <= sys.version_info[:2] <= (3, $max_minor): sys.exit(1)
print(os.path.realpath(sys.executable))" 2>/dev/null)
}

if [ -n "${1:-}" ]; then
  # Here, so that a relative path and pyenv's choice mean what they do in the user's shell.
  path=$("$1" -c "import sys; print(sys.executable)" 2>/dev/null) || path=$1
  print_if_supported "$path" && exit
  print_if_supported "$1" "${1#python}" && exit
  problem="PYTHON=$1 does not run Python 3.$min_minor to $version"
else
  minor=$max_minor
  while [ "$minor" -ge "$min_minor" ]; do
    print_if_supported "python3.$minor" && exit
    print_if_supported "python3.$minor" "3.$minor" && exit
    minor=$((minor - 1))
  done
  print_if_supported python3 && exit
  problem="evsnn_ros needs Python 3.$min_minor to $version"
fi
echo "$problem; get $version with 'uv python install $version', 'pyenv install $version' or from python.org"
exit 1
