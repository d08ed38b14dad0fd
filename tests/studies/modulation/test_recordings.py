import json
import pickle
import tarfile
import zipfile

import h5py
import helpers
import numpy as np
import pandas as pd
import pytest
import sigmf
import torch

import secml_suite
from secml_suite import files
from secml_suite.errors import UserError
from secml_suite.studies.modulation import dataset, labelled

RNG = np.random.default_rng(0)
FRAMES = RNG.integers(-3000, 3000, (40, 2, 128)).astype(np.float32)
FRAMES[3] = 0
Z = (FRAMES[:, 0] + 1j * FRAMES[:, 1]).astype(np.complex64)
NAMES = np.repeat(["b", "a"], 20)


def save_sigmf(stem, samples, datatype="cf32_le", annotations=()):
    samples.tofile(stem.with_suffix(".sigmf-data"))
    marks = [{"core:sample_start": start, "core:sample_count": n, "core:label": name} for start, n, name in annotations]
    head = {"core:datatype": datatype, "core:version": "1.2.0"}
    meta = {"global": head, "captures": [{"core:sample_start": 0}], "annotations": marks}
    stem.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return stem.with_suffix(".sigmf-meta")


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The same frames in every format and at several gains."""
    folder = tmp_path_factory.mktemp("mes données é")
    Z.tofile(folder / "raw.cf32")
    np.append(Z * 2.0**-70, Z[0, :5]).tofile(folder / "no suffix")
    last = FRAMES.transpose(0, 2, 1)
    layouts = [Z, Z.ravel(), Z.reshape(1, -1), FRAMES, np.asfortranarray(last), last.reshape(-1, 2).astype(">i2")]
    layouts += [last.reshape(-1, 2).T, Z.astype(complex) * 2.0**-500]
    for number, layout in enumerate(layouts):
        np.save(folder / f"{number}.npy", layout)
    np.savez(folder / "plain.npz", Z)
    np.savez_compressed(folder / "labelled.npz", IQ=FRAMES, labels=NAMES)
    save_hdf5(folder / "labelled.hdf5", X=last, Y=np.eye(2)[1 * (NAMES == "b")], classes=[b"a", b"b"])
    meta = save_sigmf(folder / "labelled", Z, annotations=[(0, 2560, "b"), (2560, 2560, "a")])
    save_sigmf(folder / "integers", np.ascontiguousarray(last, "<i2"), "ci16_le")
    save_sigmf(folder / "faint", Z.astype(complex) * 2.0**-500, "cf64_le")
    sigmf.fromfile(meta).archive(folder / "labelled-archive.sigmf")
    (folder / "RML22.01A").write_bytes(pickle.dumps({("b", 12): FRAMES[:20], ("a", 12): FRAMES[20:]}))
    return folder


@pytest.fixture(scope="module")
def trained(saved, _empty_store):
    def run(*texts):
        own = ["experiment=modulation", "scale=smoke", "model=compact", "attack=none", "data.train_frames=9"]
        return secml_suite.run(*own, f"data.path={saved}/labelled.npz", f"store={store}", *texts).id

    store = helpers.copy_of(_empty_store)
    return store, run(), run("defense=pixeldp")


def test_the_same_frames_give_the_same_predictions_in_every_format(saved, trained):
    store, plain, smoothed = trained
    expected = secml_suite.predict(plain, saved / "raw.cf32", store)
    chances = secml_suite.load_model(plain, store)(torch.from_numpy(FRAMES)).softmax(1).max(1)
    assert expected["position"].tolist() == list(range(0, 40 * 128, 128))
    assert expected["class"].tolist() == ["ab"[index] for index in chances.indices]
    assert expected["confidence"].tolist() == pytest.approx(chances.values.tolist())
    for path in saved.iterdir():
        pd.testing.assert_frame_equal(secml_suite.predict(plain, path, store), expected, obj=path.name)
    first, second = (secml_suite.predict(smoothed, saved / name, store, draws=30) for name in ("no suffix", "3.npy"))
    pd.testing.assert_frame_equal(first, second)
    assert (first["certified_radius"] >= 0).all()


@pytest.mark.parametrize(
    "name", ["labelled.npz", "labelled.hdf5", "labelled.sigmf-data", "labelled-archive.sigmf", "RML22.01A"]
)
def test_labels_come_from_each_format(saved, name):
    cells = labelled.cells(saved / name, None if "sigmf" not in name else 128)
    assert [name for name, _ in cells] == ["a", "b"]
    np.testing.assert_array_equal(np.concatenate(list(cells.values())), np.roll(FRAMES, 20, 0))


def test_a_folder_names_its_classes_and_annotations_set_the_frame_length(tmp_path, saved):
    (tmp_path / "a").mkdir()
    Z[:20].tofile(tmp_path / "b")
    (tmp_path / ".Trash").mkdir()
    Z.tofile(tmp_path / ".Trash/old.cf32")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    np.save(tmp_path / "a/1.npy", Z[20:25].ravel())
    save_sigmf(tmp_path / "a/2", Z[25:])
    (tmp_path / "README.txt").write_text("notes")
    np.testing.assert_array_equal(np.concatenate(list(labelled.cells(tmp_path, None).values())), np.roll(FRAMES, 20, 0))
    assert {cell.shape for cell in labelled.cells(saved / "labelled.sigmf-meta", None).values()} == {(1, 2, 2560)}


def test_rml2018_has_its_true_names_and_only_the_frames_in_use_are_read(tmp_path):
    label, snr, _ = np.indices((24, 2, 20)).reshape(3, -1)
    x = np.full((960, 1024, 2), np.nan, np.float32)
    x[np.isin(np.arange(960) % 20, [6, 13, 17])] = RNG.normal(size=(144, 1, 1))
    path = save_hdf5(tmp_path / "GOLD.hdf5", X=x, Y=np.eye(24, dtype=int)[label], Z=10 * snr[:, None])
    keys = f"experiment=modulation data.path={path} data.train_frames=1 data.test_frames=1".split()
    data = dataset.load(helpers.configured(*keys)[1].data, torch.device("cpu"))
    assert (len(data.train), data.input_shape) == (48, [2, 1024])
    assert labelled.cells(path, None)["QPSK", 10].places[0, 1] == (4 * 40 + 20) * 1024


def test_training_refuses_copies_and_labels_that_it_would_misread(tmp_path):
    for name in ("one", "two"):
        np.savez(tmp_path / name, x=Z, y=NAMES)
    with pytest.raises(UserError, match="same frames twice"):
        dataset.load(helpers.configured("experiment=modulation", f"data.path={tmp_path}")[1].data, torch.device("cpu"))
    for arrays, message in [
        ({"x": Z, "y": np.full((40, 2), 3)}, "not one-hot"),
        ({"x": Z[0], "y": Z[0].real}, "no frames"),
    ]:
        np.savez(tmp_path / "one", **arrays)
        with pytest.raises(UserError, match=message):
            labelled.cells(tmp_path / "one.npz", None)


def test_a_changed_sigmf_data_file_is_another_run(tmp_path):
    from secml_suite.runner.identity import data_digest

    assert data_digest(save_sigmf(tmp_path / "a", Z)) != data_digest(save_sigmf(tmp_path / "a", Z[1:]))


def test_bad_recordings_get_one_line(tmp_path, saved, trained, monkeypatch):
    def written(name, content):
        path = tmp_path / name
        path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
        return path

    def cut(name):
        return written(name, (saved / name).read_bytes()[:-1500])

    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("x.npy", bytes(10**6))
    with tarfile.open(tmp_path / "2018.tar.gz", "w:gz") as archive:
        archive.add(saved / "labelled.hdf5", "GOLD.hdf5")
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 10**5)
    cases = {
        written("a.cf32", b""): "is empty",
        written("b.hdf5", b"version https://git-lfs.github.com/spec/v1\n"): "Git LFS",
        written("c.cf32", Z.tobytes()[:-3]): "truncated",
        written("d.npy", np.append(Z, np.full(128, np.nan))): "sample 5,120 has NaN",
        written("e.npy", FRAMES.ravel()): r"shape \[10240\]",
        written("f.npy", FRAMES[..., :64]): "frames of 64 samples, but the model takes 128",
        written("g.npy", np.array([print])): "pickled Python objects",
        written("h.dat", pickle.dumps({("a", 0): print})): "only a plain dict",
        written("i.cs16", Z.tobytes()): "raw complex64",
        written("j.dat", b"0.1, 0.2\n" * 800): "raw complex64",
        written("k.cf32", Z[0, :9].tobytes()): "has 9 samples",
        save_sigmf(tmp_path / "l", Z, annotations=[(0, 9999, "a")]): "truncated",
        save_sigmf(tmp_path / "m", FRAMES, "rf32_le"): "complex samples",
        save_hdf5(tmp_path / "n.h5", x=h5py.ExternalLink(str(saved / "labelled.hdf5"), "X")): "needs an array named",
        tmp_path / "bomb.npz": "limit",
        tmp_path / "2018.tar.gz": "unpack it and name 'GOLD.hdf5'",
    } | {cut(name): "truncated" for name in ("0.npy", "plain.npz", "labelled.hdf5", "RML22.01A")}
    for path, message in cases.items():
        with pytest.raises(UserError, match=message) as raised:
            secml_suite.predict(trained[1], path, trained[0])
        assert path.stem in str(raised.value)
        assert "\n" not in str(raised.value)
    with pytest.raises(UserError, match="has no labels"):
        labelled.cells(saved / "raw.cf32", None)
    with pytest.raises(UserError, match="overlap"):
        labelled.cells(save_sigmf(tmp_path / "o", Z, annotations=[(0, 999, "a"), (998, 999, "b")]), None)
