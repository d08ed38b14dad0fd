import pytest

from secml_suite.errors import UserError
from secml_suite.files import bundled
from secml_suite.report import named_sweeps
from secml_suite.runner import commands
from secml_suite.runner.plan import planner


def plan(*texts):
    with planner() as plans:
        return [plans.job(point) for point in plans.expand([plans.parse(text) for text in texts])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiment=modulaton", "experiment=modulaton is unknown: it accepts .*modulation"),
        ("model=resnet", "model=resnet is unknown: it accepts compact, vtcnn2"),
        ("model=ann", "model=ann is unknown: it accepts compact, vtcnn2"),
        ("scale=huge", "it accepts smoke, quick, paper"),
        ("data.pth=x", "unknown key data.pth: data accepts path, test_path"),
        ("epochs=3", "unknown key epochs: this experiment accepts .*train"),
        ("defense.temperature=3", "unknown key defense.temperature: defense accepts name"),
        ("+train.speed=3", "unknown key train.speed"),
        ("train.epochs=many", "train.epochs=many: must be a valid integer"),
        ("train.epochs=true", "train.epochs=true: must be a valid integer"),
        ("train.epochs=0", "train.epochs=0: must be greater than 0"),
        ("train.learning_rate=nan", "train.learning_rate=NaN: must be a finite number"),
        ("seed=-1", "seed=-1: must be greater than or equal to 0"),
        ("attack.norm=l3", "attack.norm=l3: must be 'l2' or 'linf'"),
        ("attack.budgets=0.1", r"attack.budgets=0.1: must be a list"),
        ("attack.budgets=[0.1,-1]", r"attack.budgets=\[0.1,-1\]: must be greater than or equal to 0"),
        ("attack.attacks=[pgd,Nope]", "attack.attacks=.*unknown attack Nope"),
        ("defense=pixeldp defense.epsilon=2", "defense.epsilon=2: must be less than or equal to 1"),
        ("model=compact model.width=2", "model.width=2: must be greater than or equal to 8"),
        ("model._target_=no.Such", "no.Such cannot be imported"),
        ("seed=0,1", "is a sweep: add -m"),
        ("seed", "write key=value"),
        ("data.path=/no/such.pkl", "data.path=/no/such.pkl: there is no such file"),
        ("hydra/launcher=ray", "it accepts basic, joblib, submitit_local, submitit_slurm"),
        ("hydra/launcher=joblib hydra.launcher.jobs=2", "hydra.launcher.jobs"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, text, message):
    words = ["experiment=modulation", f"store={tmp_path}/store", *text.split()]
    with pytest.raises(UserError, match=message) as raised:
        commands.run(words, multirun=False, config_dir=None, show=False)
    assert "\n" not in str(raised.value)
    assert not list(tmp_path.iterdir())


def test_a_mistake_in_a_sweeps_last_job_stops_its_first(tmp_path):
    words = ["experiment=modulation", f"store={tmp_path}/store", "train.epochs=1,0"]
    with pytest.raises(UserError, match=r"train\.epochs=0"):
        commands.run(words, multirun=True, config_dir=None, show=False)
    assert not list(tmp_path.iterdir())


def test_the_name_says_only_what_differs():
    texts = ["experiment=modulation", "model=vtcnn2", "seed=0", "store=x", "defense=pixeldp", "defense.noise=gaussian"]
    (job,) = plan(*texts, "scale=paper", "attack.norm=linf")
    assert job.name == "modulation defense=pixeldp scale=paper attack.norm=linf"


def test_the_name_is_against_the_defaults_for_the_same_data():
    (job,) = plan("experiment=modulation", "data.path=a.pkl", "train.epochs=5", "augment=[rotate,reverse]")
    assert job.settings == {"data.path": "a.pkl", "augment": ["rotate", "reverse"]}
    assert plan("experiment=modulation", "data.path=null", "augment=[rotate,reverse]")[0].settings == {}


def test_the_demos_glob_finds_each_experiment():
    found = {job.experiment for job in plan("experiment=glob(*)")}
    assert found == {file.stem for file in (bundled("conf") / "experiment").iterdir()}


def test_sweeps_expand_and_paths_need_no_quotes():
    jobs = plan("experiment=modulation", "seed=range(2)", "data.path=/a b/é (1).pkl,/<b>&_%.pkl")
    expected = [(seed, path) for seed in (0, 1) for path in ("/a b/é (1).pkl", "/<b>&_%.pkl")]
    assert [(job.common.seed, job.values["data"]["path"]) for job in jobs] == expected


@pytest.mark.parametrize("name", named_sweeps.load())
def test_a_named_sweep_runs_every_configuration_that_it_claims_or_draws(name):
    sweep = named_sweeps.load()[name]
    runs = [job.settings for grid in sweep.grids for job in plan(f"experiment={sweep.experiment}", *grid)]
    wanted = [where for claim in sweep.claims for where in (claim.where, claim.minus) if where is not None]
    wanted += [where for chart in sweep.charts.values() for where in chart.among or []]
    assert wanted
    assert all(where in runs for where in wanted)


def test_a_users_model_does_not_inherit_the_built_in_ones_arguments():
    (job,) = plan("experiment=cvqkd", "model._target_=toy_study.Net")
    assert job.values["model"] == {"_target_": "toy_study.Net"}
