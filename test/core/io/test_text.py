import numpy as np
import pytest

from evsnn_core import Events, open_recording
from evsnn_core.errors import RecordingError
from file_writers import columns
from support import EPOCH_NS, all_events, assert_same_events, joined, shifted
from writers import text_lines


@pytest.fixture(scope="module")
def scene(views):
    return shifted(joined(views[:3]), -EPOCH_NS)


def saved(tmp_path, contents, encoding="utf-8"):
    (tmp_path / "events.csv").write_bytes(contents.encode(encoding))
    return tmp_path / "events.csv"


def rows(events, form):
    return "".join(
        form.format(
            i=i,
            s=f"{t // 10**6}.{t % 10**6:06d}",
            f=t / 1e6,
            ms=t / 1000,
            us=t,
            ns=t * 1000,
            x=x,
            y=y,
            p=on,
            sign=2 * on - 1,
            word=bool(on),
        )
        for i, (t, x, y, on) in enumerate(
            zip(*(one.tolist() for one in columns(events)), strict=True)
        )
    )


@pytest.mark.parametrize("start_ns", [0, EPOCH_NS])
@pytest.mark.parametrize(
    ("head", "form", "encoding"),
    [
        ("", "{s} {x} {y} {p}\r\n", "utf-8-sig"),
        ("", "{s} {x} {y} {p}\r", "utf-8"),
        ("", "{s}\t{x}\t{y}\t{sign}\r\n", "utf-16"),
        ("Caméra 2, take 3 (µs)\n\n100 70\n", "  {s}   {x:4} {y:4} {p} \n\n", "cp1252"),
        ("# t x y p\n", "{s}, {x}, {y}, {p}  # seen\n", "utf-8"),
        ("t,x,y,p,,\r\n", "{s},{x},{y},{word},,\r\n,,,,,\r\n", "utf-8-sig"),
        ('sep=;\n"polarity";"y";"x";"timestamp"\n', '"{p}";"{y}";"{x}";"{s}"\n', "utf-8"),
        (",t,x,y,p\n", "{i},{us},{x},{y},{p}\n", "utf-8"),
        ("x y p t [ms]\n", "{x} {y} {p} {ms:.3f}\n", "utf-8"),
        ("Time (µs),X,Y,Pol\n", "{us},{x},{y},{p}\n", "cp1252"),
        ("% geometry:100,70\n", "{x},{y},{p},{us}\n", "utf-8"),
        ("", "{ms:.3f} {x} {y} {p}\n#0 1 2 1\n#lights 2 on\n", "utf-8"),
        ("Take 3\nlabel,t,x,y,note,p\n", 'car {i},{s},{x},{y},"near, 2 m",{p}\n', "utf-8"),
        ("t;x;y;depth;p\n", "{us};{x};{y};;{p}\n# seen\n;;;;\n", "utf-8"),
        ("#bias 1 2 3\n", "{s} {x} {y} {p}\n", "utf-8"),
        ("", "{x} {y} {ns} {sign}\n", "utf-8"),
        ("", "{f:.18e} {x:.18e} {y:.18e} {sign:.18e}\n", "utf-8"),
    ],
)
def test_text_as_people_save_it_gives_the_clean_files_events(
    scene, tmp_path, start_ns, head, form, encoding
):
    events = shifted(scene, start_ns)
    assert_same_events(all_events(saved(tmp_path, head + rows(events, form), encoding)), events)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_decimal_commas_and_a_last_line_without_its_end(scene, tmp_path, separator):
    contents = text_lines(scene).replace(" ", separator).replace(".", ",").rstrip()
    assert_same_events(all_events(saved(tmp_path, contents)), scene)


def test_epoch_nanoseconds_in_decimals_keep_every_digit(tmp_path):
    path = saved(tmp_path, "1700000000.000000001 5 6 1\n1700000000.123456789 7 8 0\n")
    assert (all_events(path).t_ns - EPOCH_NS).tolist() == [1, 123456789]


@pytest.mark.parametrize(
    "head",
    [
        "346 260",
        "%geometry:346,260",
        "# Resolution: 346 x 260",
        "# height=260\n# width=346",
        "t x@346 y@260 on",
    ],
)
def test_a_header_gives_the_size(scene, tmp_path, head):
    recording = open_recording(saved(tmp_path, f"{head}\n{text_lines(scene)}"))
    assert (recording.width, recording.height, recording.size_source) == (346, 260, "file")


@pytest.mark.parametrize(
    ("contents", "named", "options", "expected"),
    [
        (
            "1 2 3 1\n2 9 4 0\n3 4 1 1\n9000 4 5 1\n",
            "--time-unit",
            {"time_unit": "ms"},
            (10**6, 2, 3),
        ),
        ("2 2 30 1\n3 3 70 0\n", "--columns", {"columns": "x,y,t,p"}, (30_000, 2, 2)),
        ("7 0.5 2 3 1\n8 0.6 2 3 1\n", "--columns", {"columns": "_,t,y,x,p"}, (5 * 10**8, 3, 2)),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    tmp_path, contents, named, options, expected
):
    with pytest.raises(RecordingError, match=named):
        open_recording(saved(tmp_path, contents))
    events = all_events(saved(tmp_path, contents), **options)
    assert (events.t_ns[0], events.x[0], events.y[0]) == expected


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("0.1 5 6 2", "polarity must be"),
        ("0.1 5 6", "not 4 numbers"),
        ("0.1 inf 6 1", "x must be"),
        ("#N/A 5 6 1", "not 4 numbers"),
        ("#DIV/0!,#DIV/0!,#DIV/0!,#DIV/0!", "not 4 numbers"),
        ("########;5;6;1", "not 4 numbers"),
        ("nan 5 6 1", "cannot be a time"),
        ("oops", "not 4 numbers"),
    ],
)
def test_a_bad_line_is_named_with_its_number(scene, tmp_path, line, named):
    with pytest.raises(RecordingError, match=rf"line {len(scene) + 2}, .*{named}"):
        all_events(saved(tmp_path, f"t x y p\n{text_lines(scene)}{line}\n{text_lines(scene[-5:])}"))


def test_a_thousands_separator_is_not_taken_for_a_decimal_point(scene, tmp_path):
    with pytest.raises(RecordingError, match="thousands separator"):
        open_recording(saved(tmp_path, "t [us];x;y;p\n" + rows(scene, "{ms:.3f};{x};{y};{p}\n")))


def test_a_row_that_lacks_a_cell_is_named_beside_a_column_of_words(scene, tmp_path):
    contents = "t,x,y,p,label\n" + rows(scene[:200], "{s},{x},{y},{p},car\n") + "1,2,3,1\n\n"
    with pytest.raises(RecordingError, match="line 202, '1,2,3,1'"):
        all_events(saved(tmp_path, contents))


def test_lines_are_whole_across_blocks(tmp_path):
    events = Events.of(
        np.arange(150_000) * 1000,
        *np.random.default_rng(0).integers(2, 99, (2, 150_000)),
        np.arange(150_000) % 2,
    )
    assert_same_events(
        all_events(saved(tmp_path, "title\n" + text_lines(events).replace("\n", "\r\n"))), events
    )


@pytest.mark.parametrize(
    ("contents", "named"),
    [
        ("", "no lines"),
        ("x" * 2_000_000, "over 65536 characters"),
        ("t,x,y,p\n" + "1.70E+09,5,6,1\n" * 15_000, "spreadsheet"),
    ],
    ids=["empty", "endless", "rounded"],
)
def test_hopeless_files_are_refused(tmp_path, contents, named):
    with pytest.raises(RecordingError, match=named):
        open_recording(saved(tmp_path, contents))


@pytest.mark.parametrize("head", ["t x y p", "Take 3"])
@pytest.mark.parametrize("first", ["NaN 3 4 1", "#N/A 3 4 1", "0.000000 3 x 1", "about 0 3 4 1"])
def test_a_bad_first_row_is_not_taken_for_a_title(tmp_path, head, first):
    rows = "".join(f"0.00000{number} 3 4 1\n" for number in range(1, 9))
    with pytest.raises(RecordingError, match=f"line 2, '{first}'"):
        open_recording(saved(tmp_path, f"{head}\n{first}\n{rows}"))
