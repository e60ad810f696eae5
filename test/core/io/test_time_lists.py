import pytest
from hypothesis import given
from hypothesis import strategies as st

from evsnn_core.errors import SettingsError
from evsnn_core.io.time_lists import format_seconds, read_stamps


@given(st.sets(st.integers(-(10**10), 2 * 10**18), min_size=1))
def test_times_survive_text_to_the_nanosecond(tmp_path_factory, times):
    path = tmp_path_factory.getbasetemp() / "times.txt"
    path.write_text("\n".join(map(format_seconds, sorted(times))))
    assert read_stamps(path) == sorted(times)


@pytest.mark.parametrize("text", ["\ufeff1.5\r\n2\r\n\r\n", '# t\n "1.5" \n2e0,', "1.5\r2.0"])
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "t").write_bytes(text.encode())
    assert read_stamps(tmp_path / "t") == [1_500_000_000, 2_000_000_000]


@pytest.mark.parametrize("text", ["1\n1,5", "1\nnan", "1\n#REF!", "2\n1", "1\n1504645177000003000"])
def test_a_bad_line_is_named(tmp_path, text):
    (tmp_path / "t").write_text(text)
    with pytest.raises(SettingsError, match="line 2"):
        read_stamps(tmp_path / "t")
