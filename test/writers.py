"""Every format that we read, with the writers of bags, text and the data sets' layouts."""

import gzip
import json
import zipfile

import h5py
import hdf5plugin
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import file_writers as files
from evsnn_core.camera.packets import Packet
from evsnn_core.io.writers.bag import BagWriter
from file_writers import columns, parts
from support import HEIGHT, ROOT, WIDTH, cdr_event_array

_MESSAGES = ROOT / "test/ros_from_pypi/msgs"


def evt3_words(events):
    t, x, y, on = columns(events)
    return (
        np.column_stack([0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, y, 0x2000 | on << 11 | x])
        .astype("<u2")
        .tobytes()
    )


def evt2_words(events):
    t, x, y, on = columns(events)
    return (
        np.column_stack([8 << 28 | t >> 6 & 0xFFFFFFF, on << 28 | (t & 63) << 22 | x << 11 | y])
        .astype("<u4")
        .tobytes()
    )


def evt21_words(events, order):
    """Each event is one bit of a mask that starts at a multiple of 32."""
    high, word = np.frombuffer(evt2_words(events), "<u4").reshape(-1, 2).T
    halves = [[0 * high, high], [1 << (events.x % 32).astype("<u4"), word & ~np.uint32(31 << 11)]]
    return np.array(halves, "<u4")[:, ::order].transpose(2, 0, 1).tobytes()


def payload(encoding, events):
    """The time base and the bytes of an `EventPacket`."""
    t, x, y, on = columns(events)
    since = t - t[0]
    words = {
        "libcaer": lambda: (since << 32 | x << 17 | y << 2 | on << 1 | 1).astype("<i8"),
        "libcaer_cmp": lambda: np.column_stack(
            [since >> 12 & 0xFFF, 0x1000 | since & 0xFFF, 0x2000 | x, 0x3000 | on << 11 | y]
        ).astype("<u2"),
        "mono": lambda: (on << 63 | y << 48 | x << 32 | 1000 * since).astype("<i8"),
    }
    if encoding in words:
        return int(events.t_ns[0]), words[encoding]().tobytes()
    return 0, {"evt2": evt2_words, "evt3": evt3_words}[encoding](events)


def _store(kind, message, package, name):
    store = get_typestore(kind)
    source = "dvs_msgs" if message == "EventArray" else "event_camera_msgs"
    for path in (_MESSAGES / source / "msg").glob("*.msg"):
        text = path.read_text().replace("dvs_msgs", package)
        own = name if path.stem == message else path.stem
        store.register(get_types_from_msg(text, f"{package}/msg/{own}"))
    return store


def _ros2(path, messages, store, type_name, storage="SQLITE3", compression=None):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/camera/events", type_name, typestore=store)
        for part, data in messages:
            writer.write(connection, int(part.t_ns[-1]), data)
    return path


def ros2_arrays(path, events, package="dvs_msgs", **options):
    store = _store(Stores.ROS2_HUMBLE, "EventArray", package, "EventArray")
    messages = ((part, cdr_event_array(part)) for part in parts(events))
    return _ros2(path, messages, store, f"{package}/msg/EventArray", **options)


def ros2_packets(
    path, events, encoding, package="event_camera_msgs", name="EventPacket", **options
):
    store, type_name = (
        _store(Stores.ROS2_HUMBLE, "EventPacket", package, name),
        f"{package}/msg/{name}",
    )
    header = store.types["std_msgs/msg/Header"](
        store.types["builtin_interfaces/msg/Time"](0, 0), ""
    )

    def message(part):
        base_ns, data = payload(encoding, part)
        fields = HEIGHT, WIDTH, 0, base_ns, encoding, False, np.frombuffer(data, np.uint8)
        return part, store.serialize_cdr(store.types[type_name](header, *fields), type_name)

    return _ros2(path, map(message, parts(events)), store, type_name, **options)


def ros2_split(path, events):
    """Eleven files and no metadata, so that _10 must sort after _9."""
    path.mkdir()
    for number, part in enumerate(parts(events, -(-len(events) // 11))):
        folder = ros2_arrays(path.with_name(f"part{number}"), part, storage="MCAP")
        next(folder.glob("*.mcap")).rename(path / f"run_{number}.mcap")
    return path


def ros1(path, events, compression=None, size=1500):
    writer = rosbag1.Writer(path := path.with_suffix(".bag"))
    writer.chunk_threshold = 30_000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        bag = BagWriter(writer)
        for part in parts(events, size):
            bag.events("/dvs/events", Packet(part, WIDTH, HEIGHT, int(part.t_ns[-1])))
    return path


def hdf5(path, events, layout):
    (t, x, y, on), seconds = columns(events), events.t_ns / 1e9
    with h5py.File(path := path.with_suffix(".h5"), "w") as file:
        if layout == "mvsec":
            file["davis/left/events"] = np.column_stack([x, y, seconds, events.polarity])
            file["davis/right/events"] = np.zeros((1, 4))
        elif layout == "dsec":
            file["t_offset"] = t[0]
            for name, values in zip("txyp", ((t - t[0]).astype("u4"), x, y, on), strict=True):
                file.create_dataset(f"events/{name}", data=values, **hdf5plugin.Blosc("zstd"))
        elif layout == "event_utils":
            file.update({"events/ts": seconds, "events/xs": x, "events/ys": y, "events/ps": on > 0})
            file.attrs["sensor_resolution"] = x.max(), y.max()  # As its converter writes it.
        elif layout == "v2e":
            file["events"] = np.column_stack([t, x, y, on]).astype("u4")
        elif layout == "raw_events":
            file.create_group(layout).update(t=seconds, x=x, y=y, p=on > 0)
        else:
            group = {"m3ed": "prophesee/left/", "e2calib": ""}[layout]
            file.update(
                {group + name: values for name, values in zip("txyp", (t, x, y, on), strict=True)}
            )
    return path


def evreal(path, events):
    path.mkdir()
    _, x, y, on = columns(events)
    for name, values in {"ts": events.t_ns / 1e9, "xy": np.column_stack([x, y]), "p": on}.items():
        np.save(path / f"events_{name}.npy", values)
    (path / "metadata.json").write_text(json.dumps({"sensor_resolution": [HEIGHT, WIDTH]}))
    return path


def text_lines(events):
    return "".join(
        f"{t // 10**6}.{t % 10**6:06d} {x} {y} {on}\n"
        for t, x, y, on in zip(*columns(events), strict=True)
    )


def text(path, events, wrapping):
    lines = text_lines(events)
    if wrapping == "ecd":
        path.mkdir()
        (path / "events.txt").write_text(lines)
    elif wrapping == "zip":
        with zipfile.ZipFile(
            path := path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED
        ) as archive:
            archive.writestr("scene.txt", f"{WIDTH} {HEIGHT}\n{lines}")
            archive.writestr("__MACOSX/._scene.txt", "\0")
    else:
        (path := path.with_suffix(".txt.gz")).write_bytes(gzip.compress(lines.encode()))
    return path


def raw(path, events, version):
    size = f"height={HEIGHT};width={WIDTH}"
    header, words = {
        2: (f"% evt 2.0\n% geometry {WIDTH}x{HEIGHT}\n", evt2_words(events)),
        21: (f"% format EVT21;{size}\n% end\n", evt21_words(events, 1)),
        "legacy": (f"% format EVT21;endianness=legacy;{size}\n% end\n", evt21_words(events, -1)),
        3: (f"% format EVT3;{size}\n% end\n", evt3_words(events)),
    }[version]
    (path := path.with_suffix(".raw")).write_bytes(header.encode() + words)
    return path


FORMATS = {
    **{f"ros1-{how}": (ros1, {"compression": how}) for how in (None, "BZ2", "LZ4")},
    **{
        name: (ros2_arrays, {"package": name})
        for name in ("dvs_msgs", "prophesee_event_msgs", "dv_ros_msgs", "dv_ros2_msgs")
    },
    **{f"sqlite-{how}": (ros2_arrays, {"compression": how}) for how in ("FILE", "MESSAGE")},
    "mcap-compressed": (ros2_arrays, {"storage": "MCAP", "compression": "STORAGE"}),
    "mcap-split": (ros2_split, {}),
    **{
        name: (ros2_packets, {"encoding": name, "storage": "MCAP"})
        for name in ("evt2", "evt3", "libcaer", "libcaer_cmp", "mono")
    },
    "old-packet-name": (
        ros2_packets,
        {"encoding": "evt3", "package": "event_array_msgs", "name": "EventArray"},
    ),
    **{
        name: (hdf5, {"layout": name})
        for name in ("mvsec", "dsec", "m3ed", "e2calib", "event_utils", "v2e", "raw_events")
    },
    "evreal": (evreal, {}),
    **{name: (text, {"wrapping": name}) for name in ("ecd", "zip", "gzip")},
    **{f"raw-{version}": (raw, {"version": version}) for version in (2, 21, "legacy", 3)},
    "aedat4": (files.aedat4, {}),
    "aedat4-lz4": (files.aedat4, {"compression": 1}),
    "aedat4-zstd": (files.aedat4, {"compression": 3}),
    "aedat2": (files.aedat2, {}),
    "metavision": (files.metavision, {}),
    "metavision-ecf": (files.metavision, {"chunk": 1000}),
    "dat": (files.dat, {}),
    "dat-1": (files.dat, {"version": 1}),
    "es": (files.event_stream, {}),
    "es-atis": (files.event_stream, {"is_atis": True}),
    "nmnist": (files.nmnist, {}),
    "evimo2": (files.evimo2, {}),
    **{
        f"npy-{shape}": (files.npy, {"shape": shape})
        for shape in ("tall", "wide", "fortran", *files.ROW_TYPES)
    },
    **{f"npz-{shape}": (files.npz, {"shape": shape}) for shape in ("columns", "wide")},
    **{f"mat-{shape}": (files.mat, {"shape": shape}) for shape in ("struct", "table", "7.3")},
}


def write(name, folder, events):
    writer, options = FORMATS[name]
    return writer(folder / "scene", events, **options)
