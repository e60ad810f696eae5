name: CI
on:
  push: {branches: [main]}
  pull_request:
  schedule: [{cron: "0 4 * * 1"}]  # So that a new release of a library shows within a week.
permissions: {contents: read}

jobs:
  # On ARM there are no ROS wheels, so the Makefile excludes the tests of the node.
  linux:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: pinned, machine: ubuntu-24.04, unpinned: ""}
          - {name: unpinned, machine: ubuntu-24.04, unpinned: "1"}
          - {name: arm, machine: ubuntu-24.04-arm, unpinned: ""}
    runs-on: ${{ matrix.machine }}
    env: {UNPINNED: "${{ matrix.unpinned }}"}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version-file: .python-version}
      - name: Allow the tests a network namespace of their own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # The command line and the Python API, as `pip install` gives them.
  portable:
    strategy:
      fail-fast: false
      matrix: {machine: [macos-latest, windows-latest]}
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 30
    defaults: {run: {shell: bash}}
    env: {EVSNN_TEST_EXCLUDE: launch linux ros train}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version-file: .python-version}
      - run: python -m pip install ".[test]" --constraint constraints.txt
      - run: evsnn simulate --seconds 1 -o simulated.bag && evsnn reconstruct simulated.bag -o video.mp4
      - run: >-
          python -m pytest test/test_portability.py test/core/test_jit_cache.py test/core/camera
          test/core/engines test/core/io/test_formats.py test/core/pipeline/test_reconstructor.py

  # The README's install, then every test that needs no torch, with the real `ros2 launch`.
  on-ros:
    strategy:
      fail-fast: false
      matrix: {distro: [humble, jazzy, lyrical]}
    runs-on: ubuntu-24.04
    container: {image: "ros:${{ matrix.distro }}", options: --shm-size=1g}
    timeout-minutes: 30
    defaults: {run: {shell: bash}}
    env:
      DEBIAN_FRONTEND: noninteractive
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      EVSNN_TEST_EXCLUDE: train  # Not `launch`, so a missing `ros2 launch` fails.
    steps:
      - uses: actions/checkout@v4
        with: {path: src/evsnn_ros}
      - name: Install
        run: |
          apt-get update && rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages ~/evsnn_venv
          ~/evsnn_venv/bin/pip install "src/evsnn_ros[test]" -c src/evsnn_ros/config/beside-ros.txt
      - name: Build and test
        run: |
          # shellcheck disable=SC1090,SC1091
          source "/opt/ros/$ROS_DISTRO/setup.bash" && source ~/evsnn_venv/bin/activate
          colcon build --paths src/evsnn_ros src/evsnn_ros/test/ros_from_pypi/msgs/dvs_msgs
          source install/setup.bash
          python -m colcon test --packages-select evsnn_ros --event-handlers console_direct+ --return-code-on-test-failure
