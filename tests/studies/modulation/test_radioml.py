import io
import os
import pickle
import tarfile

import numpy as np
import pytest

from secml_suite.errors import UserError
from secml_suite.studies.modulation import radioml

FRAMES = np.random.default_rng(0).normal(size=(8, 2, 16)).astype(np.float32)
CELLS = {("BPSK", -2): FRAMES, ("QPSK", 10): -FRAMES}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
    return path


def archive(path, members):
    with tarfile.open(path, "w:bz2") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return path


def assert_reads(path):
    cells = radioml.read(path)
    assert cells.keys() == CELLS.keys()
    assert all(cells[key].dtype == np.float32 and np.array_equal(cells[key], CELLS[key]) for key in CELLS)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    "respell",
    [
        lambda name, snr, frames: ((name, snr), frames),
        lambda name, snr, frames: ((name.encode(), float(snr)), frames.astype(">f8")),
        lambda name, snr, frames: ((np.str_(name), np.int64(snr)), np.asfortranarray(frames)),
        lambda name, snr, frames: ((name, snr), frames.transpose(0, 2, 1).copy().transpose(0, 2, 1)),
    ],
)
def test_every_protocol_key_type_and_layout(tmp_path, protocol, respell):
    content = dict(respell(*key, frames) for key, frames in reversed(CELLS.items()))
    assert_reads(write(tmp_path / "données 1.pkl", pickle.dumps(content, protocol)))


def test_a_text_pickle_with_windows_line_ends(tmp_path):
    assert_reads(write(tmp_path / "a.dat", pickle.dumps(CELLS, 0).replace(b"\n", b"\r\n")))


def test_an_archive_with_a_licence_and_macos_litter(tmp_path):
    members = {"LICENSE.TXT": b"text", "._RML.pkl": b"\0\5", "RML.pkl": pickle.dumps(CELLS)}
    assert_reads(archive(tmp_path / "RML.tar.bz2", members))


def test_deepsigs_python_2_files(radioml_folder):
    binary = radioml.read(radioml_folder / "RML2016.04C_subset.tar.bz2")
    assert len(binary) == 8 * 20
    assert {frames.shape for frames in binary.values()} == {(150, 2, 128)}
    assert np.array_equal(binary["QPSK", 18][20, :, 64:], binary["QPSK", 18][21, :, :64])
    text = radioml.read(radioml_folder / "tiny_protocol0.dat")
    assert sum(map(len, text.values())) == 192
    assert all(np.array_equal(frames, binary[key][: len(frames)]) for key, frames in text.items())


def test_a_pickle_that_names_code_is_refused_unrun(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in ({("BPSK", 0): Payload()}, {("BPSK", 0): np.array([Payload()])}):
        with pytest.raises(UserError, match=r"only a plain dict|not real numbers"):
            radioml.read(write(tmp_path / "a.pkl", content))
    assert not (tmp_path / "ran").exists()


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pkl", b"", "empty"),
        ("a.tar.bz2", b"", "empty"),
        ("a.pkl", pickle.dumps(CELLS)[:-300], "truncated"),
        ("a.tar.bz2", b"<html>" * 99, "another format"),
        ("a.tar.bz2", LFS, "Git LFS pointer"),
        ("a.pkl", [FRAMES], "dict of"),
        ("a.pkl", {"BPSK": FRAMES}, "not a .modulation, snr. pair"),
        ("a.pkl", {("BPSK", 0): FRAMES.transpose(0, 2, 1)}, r"shape \[8, 16, 2\]"),
        ("a.pkl", {("BPSK", 0): FRAMES, ("QPSK", 0): FRAMES[..., :12]}, "one length"),
        ("a.pkl", {("BPSK", 0): FRAMES * np.nan}, "NaN"),
        ("a.pkl", {("BPSK", 0): FRAMES, (b"BPSK", 0): FRAMES}, "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_one_line(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message) as raised:
        radioml.read(write(tmp_path / name, content))
    assert name in str(raised.value)
    assert "\n" not in str(raised.value)


def test_archives_that_are_ambiguous_or_too_large(tmp_path, monkeypatch):
    content = pickle.dumps(CELLS)
    with pytest.raises(UserError, match="both"):
        radioml.read(archive(tmp_path / "a.tar.bz2", {"a.pkl": content, "b.dat": content}))
    monkeypatch.setattr(radioml, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="limit"):
        radioml.read(archive(tmp_path / "b.tar.bz2", {"a.pkl": content}))
