import bz2
import gzip
import lzma
from functools import partial

import pyarrow as pa
import pytest

from mdetr.errors import UserError
from xmdetr import files

PACKERS = {
    "gz": gzip.compress,
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": partial(pa.compress, codec="zstd", asbytes=True),
}


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers_however_they_were_saved(tmp_path, start, end):
    (tmp_path / "a").write_bytes(f"{start}Tür{end} \t{end}  桌子 {end}".encode())
    assert list(files.read_lines(tmp_path / "a")) == [(1, "Tür"), (3, "桌子")]


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_parts_that_were_joined_are_all_read(tmp_path, suffix):
    path = tmp_path / f"ä.txt.{suffix}"
    path.write_bytes(PACKERS[suffix](b"one\n") + PACKERS[suffix](b"two\n"))
    assert list(files.read_lines(path)) == [(1, "one"), (2, "two")]


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("kept", [slice(None, -20), slice(3, None)], ids=["end", "start"])
def test_a_compressed_file_that_lost_a_part_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"a.txt.{suffix}"
    path.write_bytes(PACKERS[suffix]("\n".join(map(str, range(999))).encode())[kept])
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        list(files.read_lines(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Tür".encode("cp1252"), "Save it as UTF-8"),
        ("Tür".encode("utf-16"), "Save it as UTF-8"),
        (b"a\n" + b"b" * 11, "line 2: longer than 10"),
    ],
)
def test_unreadable_lines_are_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 10)
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(files.read_lines(tmp_path / "a"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "a.json is empty"),
        (b'{\n"a": "b",\n"c": NaN}', "a.json, line 3, near .*NaN"),
        (b'{"a": "b"', "truncated"),
        (b"[]", "Expected `object`, got `array`"),
        ('{"a": "ü"}'.encode("cp1252"), "UTF-8"),
        ('{"a": "ü"}'.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_json_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(UserError, match=message):
        files.read_json(tmp_path / "a.json", dict[str, str])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.json"
    files.write_json(path, ["Tür"])
    with pytest.raises(UserError, match="No space"), files.written_whole(path) as scratch:
        scratch.write_text("half")
        raise OSError("No space left on device")
    assert list(tmp_path.iterdir()) == [path]
    assert files.read_json(path, list[str]) == ["Tür"]


@pytest.mark.parametrize("version", [0, 3, None, "1"])
def test_an_unknown_format_version_is_refused(tmp_path, version):
    with pytest.raises(UserError, match="Upgrade xmdetr"):
        files.check_format_version(version, 2, tmp_path)
