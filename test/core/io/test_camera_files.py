"""What is particular to the formats of Prophesee, iniVation, jAER and the others."""

import gzip
import struct

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import file_writers as files
from evsnn_core import Events, open_recording
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.ecf import decode_chunk
from support import HEIGHT, WIDTH, all_events, assert_same_events, evsnn, random_events, shifted
from writers import evt2_words, evt3_words, text_lines, write


def camera_events(count=2000, width=WIDTH, height=HEIGHT, span_us=50_000):
    events = random_events(5, count, width, height, span_us)
    return Events(events.t_ns * 1000, *events.arrays[1:])


def size_of(path, **options):
    recording = open_recording(path, **options)
    return recording.width, recording.height


def triggers_of(path):
    return [tuple(one) for packet in open_recording(path).packets() for one in packet.triggers]


@pytest.mark.parametrize(
    "name",
    [
        *("ros1-None", "mono", "dvs_msgs", "dsec", "raw-3", "dat", "aedat4", "es", "zip"),
        *("gzip", "npy-tonic", "npz-columns", "mat-struct", "mat-7.3"),
    ],
)
def test_a_file_with_a_signature_opens_under_any_name(name, tmp_path):
    events = camera_events()
    path = write(name, tmp_path, events)
    if path.is_dir():
        path = next(one for one in path.iterdir() if one.suffix != ".yaml")
    for other in ("download", "take.csv", "take.aedat"):
        assert_same_events(all_events(path := path.rename(tmp_path / other)), events)


def test_text_may_be_named_dat_and_start_with_percent_lines(tmp_path):
    events = camera_events()
    (tmp_path / "a.dat").write_text("% Version 2\n% geometry 128x96\n" + text_lines(events))
    assert_same_events(all_events(tmp_path / "a.dat"), events)
    assert size_of(tmp_path / "a.dat") == (128, 96)


@pytest.mark.parametrize(
    ("system", "encode", "size"),
    [(28, evt2_words, (640, 480)), (26, evt2_words, (1280, 720)), (48, evt3_words, (1280, 720))],
)
def test_an_old_raw_header_gives_only_its_camera(tmp_path, system, encode, size):
    events = camera_events()
    (path := tmp_path / "old.raw").write_bytes(b"%% system_ID %d\n" % system + encode(events))
    assert_same_events(all_events(path), events)
    assert size_of(path) == size


def test_a_raw_files_t0_is_added_and_its_first_events_need_no_time_low(tmp_path):
    words = [0x8000, 3, 0x2804, 0x6007, 0xA001, 0x2005]
    header = b"% evt 3.0\n% geometry 64x48\n% t0 1700000000000123\n"
    (path := tmp_path / "a.raw").write_bytes(header + np.array(words, "<u2").tobytes())
    t0_ns = 1700000000000123000
    assert_same_events(all_events(path), Events.of([t0_ns, t0_ns + 7000], [4, 5], [3, 3], [1, 0]))
    assert triggers_of(path) == [(t0_ns + 7000, True)]


@pytest.mark.parametrize("version", [1, 2])
def test_a_dat_file_without_a_version_goes_by_its_bits(tmp_path, version):
    events = camera_events()
    assert_same_events(all_events(files.dat(tmp_path / "a", events, version, False)), events)


@pytest.mark.parametrize("writer", [files.dat, files.aedat2])
def test_32_bit_times_wrap_but_a_stale_start_is_no_wrap(tmp_path, writer):
    events = shifted(camera_events(140_000, span_us=2 * 10**6), (2**32 - 10**6) * 1000)
    assert_same_events(all_events(writer(tmp_path / "long", events)), events)
    events = camera_events()
    events.t_ns[:8] += 3 * 10**12
    assert_same_events(all_events(writer(tmp_path / "stale", events)), events)


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("chip", "size"),
    [
        ("DVS128", (128, 128)),
        ("DAVIS240C", (240, 180)),
        ("Davis346blue", (346, 260)),
        ("DVS640", (640, 480)),
    ],
)
def test_aedat2_of_each_chip_is_upright(tmp_path, chip, size, is_named):
    events = camera_events(2000, *size)
    path = files.aedat2(tmp_path / "a", events, chip, size, is_named)
    assert_same_events(all_events(path), events)
    assert size_of(path) == size


def test_aedat2_keeps_triggers_apart_from_events_and_skips_frames_and_the_imu(tmp_path):
    events = camera_events()
    events.x[0] = 239 - 160  # The first bytes are then those of a # and a line feed.
    events.y[0] = 179 - 140
    path = files.aedat2(tmp_path / "a", events, others=(0x403, 0x80001123, 0x80000C00, 0x402))
    assert b"\r\n#\n" in path.read_bytes()
    assert_same_events(all_events(path), events)
    assert triggers_of(path) == [(events.t_ns[10], True), (events.t_ns[10], False)]


def test_aedat4_brings_frames_imu_and_triggers_and_skips_other_streams(tmp_path):
    events = camera_events()
    blue = np.full((HEIGHT, WIDTH, 3), [255, 0, 0], np.uint8)
    others = [
        files.aedat4_frame(1000, 500, blue),
        files.aedat4_elements("IMUS", [(0, "Int64", 7), (4, "Float32", 1), (5, "Float32", 180)]),
        files.aedat4_elements("TRIG", *([(0, "Int64", 9), (1, "Int8", n)] for n in (2, 6))),
        ("POSE", b"anything"),
    ]
    path = files.aedat4(tmp_path / "a", events, 1, others)
    assert_same_events(all_events(path), events)
    (frame,) = open_recording(path).frames()
    assert (frame.t_ns, frame.image[0, 0]) == (1250_000, 29)
    (sample,) = open_recording(path).imu()
    assert [sample.t_ns, *sample.values[[13, 27]]] == pytest.approx([7000, np.pi, 9.80665])
    assert triggers_of(path) == [(9000, False)]


def test_prophesees_hdf5_brings_its_triggers(tmp_path):
    with h5py.File(path := files.metavision(tmp_path / "a", camera_events(), 512), "a") as file:
        row = np.dtype([("p", "i2"), ("t", "i8"), ("id", "i2")])
        file["EXT_TRIGGER/events"] = np.array([(1, 20, 0), (0, 10**6, 0)], row)
    assert triggers_of(path) == [(20_000, True), (10**9, False)]


def test_nmnists_overflow_rows_add_time(tmp_path):
    events = camera_events()
    data = files.nmnist(tmp_path / "a", events).read_bytes()
    (tmp_path / "a.bin").write_bytes(data[:50] + bytes([0, 240, 0, 0, 0]) + data[50:])
    events.t_ns[10:] += 8192_000
    assert_same_events(all_events(tmp_path / "a.bin"), events)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("weights.bin", np.random.default_rng(0).bytes(5000), "times do not rise"),
        ("gesture.aedat", b"#!AER-DAT3.1\r\n", "AER-DAT3.1"),
        ("ear.aedat", b"#!AER-DAT2.0\r\n# AEChip: ch.unizh.CochleaAMS1c\r\n", "CochleaAMS1c"),
        ("colour.es", b"Event Stream\2\0\0\4" + struct.pack("<HH", 9, 9), "type 4"),
        ("triggers.dat", b"% Version 2\n\x0e\x08" + bytes(8), "not a camera's events"),
        ("old.raw", b"% system_ID 999\n" + bytes(8), "no encoding"),
        ("packed.gz", gzip.compress(bytes(99)), "no lines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_known_is_named(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    assert cause in evsnn("info", tmp_path / name, status=1).stderr


@given(st.integers(0, 2), st.integers(1, 700), st.sampled_from([1, 4, 1280]), st.data())
def test_ecf_is_exact_and_a_cut_or_damaged_chunk_is_refused_or_harmless(mode, count, side, data):
    """Few pixels and times make long runs, and many make long steps."""
    events = camera_events(count, 5 * side % 2048, side, span_us=side**3)
    events.polarity[: count // 2] = 1
    chunk = files.ecf_chunk(events, mode)
    found = decode_chunk(chunk)
    assert_same_events(Events.of(*found.values(), time_unit="us"), events)
    with pytest.raises(RecordingError):
        decode_chunk(chunk[: data.draw(st.integers(12, len(chunk) - 1))])
    damaged = bytearray(chunk)
    damaged[data.draw(st.integers(0, len(chunk) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert len(decode_chunk(bytes(damaged))["x"]) == int.from_bytes(damaged[:4], "little") >> 2
    except RecordingError as error:
        assert "ECF" in str(error)
