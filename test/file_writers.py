"""Writes events in the formats that are a single table or a plain stream, from their layouts."""

import itertools
import struct

import flatbuffers
import h5py
import lz4.frame
import numpy as np
import scipy.io
import zstandard

from support import HEIGHT, WIDTH

ECF_FILTER = 0x8ECF
METAVISION_ROW = np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True)
ROW_TYPES = {
    "tonic": [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")],
    "metavision": METAVISION_ROW,
    "faery": [("t", "u8"), ("x", "u2"), ("y", "u2"), (("p", "on"), "?")],
    "dv": [("timestamp", "i8"), ("x", "i2"), ("y", "i2"), ("polarity", "i1")],
}


def parts(events, size=1500):
    return [events[at : at + size] for at in range(0, len(events), size)]


def columns(events):
    """Microseconds, x, y, and 0 or 1."""
    return (
        events.t_ns // 1000,
        events.x.astype(np.int64),
        events.y.astype(np.int64),
        (events.polarity > 0).astype(np.int64),
    )


def rows_of(events, library):
    rows = np.zeros(len(events), ROW_TYPES[library])
    by_letter = dict(zip("txyp", columns(events), strict=True))
    for name in rows.dtype.names:
        rows[name] = by_letter[name[0].replace("o", "p")]
    return rows


def _saved(path, suffix, contents):
    (path := path.with_suffix(suffix)).write_bytes(contents)
    return path


def npy(path, events, shape):
    t, x, y, on = columns(events)
    table = np.column_stack([x, y, t / 1e6, 2 * on - 1])
    arrays = {"tall": table, "wide": table.T.copy(), "fortran": np.asfortranarray(table)}
    array = rows_of(events, shape) if shape in ROW_TYPES else arrays[shape]
    np.save(path := path.with_suffix(".npy"), array)
    return path


def npz(path, events, shape):
    t, x, y, on = columns(events)
    arrays = {
        "columns": {"timestamps": t, "xy": np.column_stack([x, y]), "polarities": on > 0},
        "wide": {"events": np.array([t, x, y, on]), "pose": np.eye(4)},
    }
    np.savez_compressed(path := path.with_suffix(".npz"), **arrays[shape])
    return path


def evimo2(path, events):
    path.mkdir()
    t, x, y, on = columns(events)
    for name, values in {"t": t / 1e6, "xy": np.column_stack([x, y]), "p": on}.items():
        np.save(path / f"dataset_events_{name}.npy", values.reshape(len(t), -1))
    return path


def mat(path, events, shape):
    t, x, y, on = columns(events)
    path = path.with_suffix(".mat")
    if shape == "7.3":
        with h5py.File(path, "w", userblock_size=512) as file:
            file["events"] = np.array([t, x, y, on], float)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    elif shape == "struct":
        scipy.io.savemat(path, {"TD": {"ts": t, "x": x, "y": y, "p": on + 1}, "note": "a take"})
    else:
        scipy.io.savemat(path, {"data": np.column_stack([x, y, on, t])}, do_compression=True)
    return path


def _run(value, length, bits, word):
    full = (1 << bits) - 1
    head = struct.pack(word, value << bits | min(length, full))
    return head + struct.pack("<H", length) * (length >= full)


def _runs(values):
    return [(value, len(list(same))) for value, same in itertools.groupby(values.tolist())]


def _ecf_packed(values, bits):
    a, b, c, d = np.append(values, [0] * (-len(values) % 4)).astype(np.int64).reshape(-1, 4).T
    words = [
        a << bits | b % (1 << bits),
        b >> bits << 2 * bits | c % (1 << 2 * bits),
        c >> 2 * bits << 3 * bits | d,
    ]
    return np.column_stack(words).astype(f"<u{bits // 2}").tobytes()


def _ecf_masked(x):
    words = []
    before = np.inf
    for one in x.tolist():
        if before < one <= (words[-1] >> 5) + 5:
            words[-1] |= 32 >> one - (words[-1] >> 5)
        else:
            words.append(one << 5)
        before = one
    return np.array(words, "<u2").tobytes()


def ecf_chunk(events, mode):
    t, x, y, on = columns(events)
    now = int(t[0])
    pieces = [struct.pack("<Iq", len(t) << 2 | mode, now)]
    for time, length in _runs(t):
        step = time - now
        now = time
        if step >= 15:
            pieces.append(bytes(0xF0 | int(digit, 16) for digit in reversed(f"{step:x}")))
        pieces.append(_run(step * (step < 15), length, 4, "B"))
    if mode == 2:
        return b"".join([*pieces, _ecf_packed(y << 12 | x << 1 | on, 8)])
    pieces += [_run(*run, 5, "<H") for run in _runs(y)]
    if mode == 1:
        return b"".join([*pieces, _ecf_packed(x << 1 | on, 4)])
    return b"".join([*pieces, _ecf_masked(x), *(_run(*run, 7, "B") for run in _runs(on))])


def metavision(path, events, chunk=None):
    """With `chunk`, as ECF, whose three modes take turns."""
    with h5py.File(path := path.with_suffix(".hdf5"), "w") as file:
        file.attrs["geometry"] = f"{WIDTH}x{HEIGHT}"
        if not chunk:
            file["CD/events"] = rows_of(events, "metavision")
            return path
        options = {"chunks": (chunk,), "compression": ECF_FILTER, "allow_unknown_filter": True}
        stored = file.create_dataset("CD/events", (len(events),), METAVISION_ROW, **options)
        for number, part in enumerate(parts(events, chunk)):
            stored.id.write_direct_chunk((number * chunk,), ecf_chunk(part, number % 3))
    return path


def dat(path, events, version=2, says_version=True):
    t, x, y, on = columns(events)
    header = f"% Version {version}\n" * says_version
    origin_us = t[0] if t[0] > 2**40 else 0
    header += f"% Height {HEIGHT}\n% Width {WIDTH}\n% T0 {origin_us}\n"
    address = x | y << 14 | on << 28 if version == 2 else x | y << 9 | on << 17
    words = np.column_stack([t - origin_us, address]).astype("<u4")
    return _saved(path, ".dat", header.encode() + b"\x0c\x08" + words.tobytes())


def aedat2(path, events, chip="DAVIS240C", size=(240, 180), is_named=True, others=()):
    """`others` are addresses that are no events, put after the tenth event."""
    t, x, y, on = columns(events)
    x = size[0] - 1 - x
    y = size[1] - 1 - y
    addresses = {"DVS128": y << 8 | x << 1 | 1 - on, "DVS640": y << 11 | x << 1 | on}
    words = np.column_stack([addresses.get(chip, y << 22 | x << 12 | on << 11), t])
    for address in others[::-1]:
        words = np.insert(words, 10, [address, t[10]], 0)
    header = "#!AER-DAT2.0\r\n" + f"# AEChip: eu.seebetter.ini.chips.{chip}\r\n" * is_named
    return _saved(path, ".aedat", header.encode() + words.astype(">u4").tobytes())


def event_stream(path, events, is_atis=False):
    """An ATIS measures the brightness after each event."""
    t, x, y, on = columns(events)
    pieces = [b"Event Stream\2\0\0", struct.pack("<BHH", 1 + is_atis, WIDTH, HEIGHT)]
    for step, *place, is_on in np.column_stack([np.diff(t, prepend=0), x, HEIGHT - 1 - y, on]):
        long_steps, step = divmod(int(step), 63 if is_atis else 127)
        if is_atis:
            pieces += [b"\xff" * (long_steps // 3), bytes([0xFC | long_steps % 3])]
            pieces.append(struct.pack("<BHHBHH", step << 2 | is_on << 1, *place, 1, *place))
        else:
            pieces += [b"\xff" * long_steps, struct.pack("<BHH", step << 1 | is_on, *place)]
    return _saved(path, ".es", b"".join(pieces))


def nmnist(path, events):
    t, x, y, on = columns(events)
    rows = np.column_stack([x, y, on << 7 | t >> 16, t >> 8, t])
    return _saved(path, ".bin", rows.astype("u1").tobytes())


def _flat_table(builder, identifier, fields):
    """`fields` are the number, the kind and the value of each."""
    builder.StartObject(13)
    for number, kind, value in fields:
        getattr(builder, f"Prepend{kind}Slot")(number, value, 0)
    table = builder.EndObject()
    if not identifier:
        return table
    builder.FinishSizePrefixed(table, identifier)
    return bytes(builder.Output())


def aedat4_events(events):
    t, x, y, on = columns(events)
    builder = flatbuffers.Builder()
    vector = builder.CreateNumpyVector(np.column_stack([t, on << 32 | y << 16 | x]).ravel())
    struct.pack_into("<I", builder.Bytes, len(builder.Bytes) - vector, len(t))  # Two words each.
    return "EVTS", _flat_table(builder, b"EVTS", [(0, "UOffsetTRelative", vector)])


def aedat4_frame(t_us, exposure_us, pixels):
    builder = flatbuffers.Builder()
    height, width, channels = pixels.shape
    fields = [(10, "UOffsetTRelative", builder.CreateNumpyVector(pixels.ravel()))]
    fields += [(0, "Int64", t_us), (11, "Int64", exposure_us), (5, "Int8", 8 * (channels - 1))]
    fields += [(6, "Int16", width), (7, "Int16", height)]
    return "FRME", _flat_table(builder, b"FRME", fields)


def aedat4_elements(kind, *elements):
    builder = flatbuffers.Builder()
    vector = builder.CreateVectorOfTables([_flat_table(builder, None, one) for one in elements])
    return kind, _flat_table(builder, kind.encode(), [(0, "UOffsetTRelative", vector)])


def aedat4(path, events, compression=0, others=()):
    """As before it is closed, with no index. `others` are packets of other kinds."""
    packets = [*others, *map(aedat4_events, parts(events))]
    kinds = sorted({kind for kind, _ in packets})
    streams = "".join(
        f"""<node name="{number}"><attr key="typeIdentifier" type="string">{kind}</attr>
        <node name="info"><attr key="sizeX" type="int">{WIDTH}</attr>
        <attr key="sizeY" type="int">{HEIGHT}</attr></node></node>"""
        for number, kind in enumerate(kinds)
    )
    builder = flatbuffers.Builder()
    text = builder.CreateString(f'<dv version="2.0"><node name="outInfo">{streams}</node></dv>')
    fields = [(0, "Int32", compression), (2, "UOffsetTRelative", text)]
    pieces = [b"#!AER-DAT4.0\r\n", _flat_table(builder, b"IOHE", fields)]
    compress = {0: bytes, 1: lz4.frame.compress, 3: zstandard.compress}[compression]
    for kind, packet in packets:
        data = compress(packet)
        pieces += [struct.pack("<ii", kinds.index(kind), len(data)), data]
    return _saved(path, ".aedat4", b"".join(pieces))
