import helpers
import numpy as np
import pandas as pd
import pytest

import secml_suite
from secml_suite import cli, csv_files
from secml_suite.errors import UserError
from secml_suite.studies.pue import reports

CLEAN = "time,transmitter,receiver,db,label\n1,A,r1,-70.5,0\n1,A,r2,-80,0\n2,A,r1,-71.25,\n10,Bé,r2,-60,1\n"


def read(tmp_path, content):
    (path := tmp_path / "my réports.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return reports.read(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("time,transmitter,receiver,db", "Time,Claimed transmitter,RX,RSS (dBm)"),
        "Field test, day 2\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace(",", "\t").replace("-", "−"),
        CLEAN.replace(",", " , "),
        CLEAN + CLEAN,
        '"Run 4\nlab B",\nReceiver,roof\n' + CLEAN,
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",0\n", ",Normal\n").replace(",1\n", ",TRUE\n") + "2,A,r2,-inf,\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    clean, found = read(tmp_path, CLEAN), read(tmp_path, content)
    np.testing.assert_array_equal(clean.db, [[-70.5, -80], [-71.25, np.nan], [np.nan, -60]])
    pd.testing.assert_frame_equal(found.db, clean.db)
    pd.testing.assert_frame_equal(found.claims, clean.claims)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.splitlines()[0], "no reports"),
        (CLEAN.replace("db", "level"), "columns: db or dbm"),
        (CLEAN.replace(".", ","), "line 2 has more cells"),
        (CLEAN.replace("-80", "loud"), "line 3 has 'loud' for db"),
        (CLEAN.replace(",", ";").replace("-80", "-80,5"), "mixes decimal"),
        (CLEAN.replace("\n1,", "\n01/02/2024,"), "line 2 has the time"),
        (CLEAN.replace(",1\n", ",maybe\n"), "line 5 has the label"),
        (CLEAN.replace("-80,0", "-80,1"), "both 0 and 1"),
        (CLEAN + "1,A,r1,-3,0\n", "reports twice"),
        (CLEAN + "3,a,r1,-3,0\n", "second way"),
        (CLEAN + "3,A", "line 6 has no receiver"),
    ],
)
def test_an_ambiguous_or_broken_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_labels_only_score_and_without_them_claims_are_still_flagged(tmp_path):
    table = helpers.sensing_reports()
    table.to_csv(tmp_path / "with.csv", index=False)
    table.drop(columns="label").to_csv(tmp_path / "without.csv", index=False)
    texts = "experiment=pue", "model=ffn", "data.controlled_claims=2000"
    known, unknown = (
        helpers.run_study(tmp_path / name, *texts, f"data.path={tmp_path / name}.csv") for name in ("with", "without")
    )
    assert helpers.values(known)["auc"] > 0.98
    assert helpers.values(known)["false_alarm_rate"] < 0.1
    assert "auc" not in unknown.summary.metrics
    assert unknown.tables["claims"]["score"].equals(known.tables["claims"]["score"])
    with pytest.raises(UserError, match="needs I/Q"):
        helpers.run_study(tmp_path, "experiment=pue", "model=fft_rule", f"data.path={tmp_path}/with.csv")


def test_powder(tmp_path, powder_folder):
    assert reports.read(powder_folder).db.shape == (812, 23)
    results = helpers.run_study(tmp_path, "experiment=pue", f"data.path={powder_folder}")
    curve = results.summary.figures["auc_vs_receivers"].series[0]
    assert helpers.values(results)["auc"] >= 0.98
    assert curve.x == [3, 5, 11, 23]
    assert curve.y == sorted(curve.y)


def test_predict_repeats_the_runs_verdicts_in_any_order_and_chunks(tmp_path, store, monkeypatch, capsys):
    table = helpers.sensing_reports(60)
    table.to_csv(path := tmp_path / "a.csv", index=False)
    run = secml_suite.run("experiment=pue", "scale=smoke", f"data.path={path}", f"store={store}")
    expected = secml_suite.predict(run.id, path, store)
    assert (expected["class"] == "attack").tolist()[60:] == run.table("claims")["flagged"].tolist()

    monkeypatch.setattr(csv_files, "_CHUNK_ROWS", 100)
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    for name in ("a.csv", "shuffled.csv"):
        pd.testing.assert_frame_equal(secml_suite.predict(run.id, tmp_path / name, store), expected)
    table.replace("A", "new").to_csv(path, index=False)
    assert cli._dispatch(["predict", "latest", str(path), "--store", str(store)]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("position,time,transmitter,class,confidence\n0,0,'=B,")
    assert printed.count("new,unscored") == 60
    table.assign(transmitter=table["transmitter"].where(table["time"] > 30, "new")).drop_duplicates(
        ["time", "transmitter", "receiver"]
    ).to_csv(path, index=False)
    assert (secml_suite.predict(run.id, path, store)["class"] == "unscored").sum() == 31
    table.assign(receiver="x" + table["receiver"]).to_csv(path, index=False)
    with pytest.raises(UserError, match="no claim of an enrolled"):
        secml_suite.predict(run.id, path, store)
