import itertools
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from secml_suite.errors import UserError
from secml_suite.studies.modulation import dataset


def load(**changes):
    keys = {
        "path": None,
        "test_path": None,
        "test_split": False,
        "exclude": [],
        "train_frames": None,
        "seed": 0,
        "frame_length": None,
    }
    keys |= {"test_frames": None, "simulated_frames": 0, "simulated_snrs_db": [10, 30]}
    return dataset.load(dataset.DataSettings(**keys | changes), torch.device("cpu"))


def overlapping(n, start=1):
    """Frames of a stream of distinct samples, each sharing half with the next, as in RML2016.04C."""
    stream = np.arange(start, start + 2 * 8 * (n + 1), dtype=np.float32).reshape(2, -1)
    return np.stack([stream[:, 8 * i : 8 * i + 16] for i in range(n)])


def write(path, names, start=1):
    path.write_bytes(pickle.dumps({(name, 10): overlapping(20, start + 1000 * i) for i, name in enumerate(names)}))
    return path


def assert_disjoint(data):
    halves = [
        {half.numpy().tobytes() for frame in split.batch()[0] for half in frame.chunk(2, dim=1)}
        for split in (data.train, data.validation, data.test)
    ]
    assert all(one and not one & other for one, other in itertools.permutations(halves, 2))


@given(st.integers(8, 1000))
def test_no_sample_is_in_two_splits(n):
    parts = [cells["a", 0] for cells in dataset.split_cells({("a", 0): overlapping(n)})]
    assert all(len(one) and not np.intersect1d(one, other).size for one, other in itertools.permutations(parts, 2))
    assert [len(part) for part in parts] == pytest.approx([0.6 * n, 0.1 * n, 0.3 * n], abs=2)


def test_no_real_sample_is_in_two_splits(radioml_folder):
    data = load(path=radioml_folder / "RML2016.04C_subset.tar.bz2")
    assert [len(split) / 160 for split in (data.train, data.validation, data.test)] == [90, 14, 44]
    assert_disjoint(data)


def test_simulated_splits_are_apart_and_the_test_set_ignores_training():
    data = load(train_frames=3, test_frames=3, simulated_frames=2)
    assert_disjoint(data)
    assert len(data.train) == 11 * (20 * 3 + 2 * 2)
    assert (
        data.test_set
        == load(train_frames=5, test_frames=3).test_set
        != load(train_frames=3, test_frames=3, seed=1).test_set
    )


def test_a_test_file_is_matched_by_name(tmp_path):
    train, test = write(tmp_path / "a.pkl", "ABCE"), write(tmp_path / "b.pkl", "CDE", start=50_000)
    data = load(path=train, test_path=test, exclude=["A"])
    x, y = data.test.batch()
    assert data.classes == ("B", "C", "E")
    assert y.tolist() == [1] * 20 + [2] * 20
    assert x[[0, 20], 0, 0].tolist() == [50_000, 52_000]
    assert "never saw them: D" in data.notes[0]


def test_a_test_file_that_overlaps_training_is_refused(tmp_path):
    path = write(tmp_path / "a.pkl", "AB")
    with pytest.raises(UserError, match="shares samples"):
        load(path=path, test_path=path)
    assert load(path=path, test_path=path, test_split=True).test_set == load(path=path).test_set


def test_a_cap_on_frames_spreads_them_over_the_recording(tmp_path):
    data = load(path=write(tmp_path / "a.pkl", "AB"), train_frames=3)
    assert data.train.batch()[0][:3, 0, 0].tolist() == [1 + 8 * frame for frame in (2, 6, 10)]
    assert "data.train_frames=null" in data.notes[0]


def test_unknown_class_to_exclude():
    with pytest.raises(UserError, match="names SSB, but the classes are 8PSK, AM-DSB"):
        load(exclude=["SSB"])


def test_extra_simulated_frames_are_counted_in_a_note_and_the_frame_length_is_not_ignored():
    data = load(simulated_frames=3, simulated_snrs_db=[14, 18])
    assert len(data.train) - len(load().train) == 66
    assert "66 simulated frames" in data.notes[0]
    with pytest.raises(UserError, match=r"frame_length needs data\.path"):
        load(frame_length=64)
