"""Training runs: recipes, learning, checkpoints and resuming."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from evsnn_core import Reconstructor, load_model
from evsnn_core.errors import ModelError, OutputError, SettingsError
from support import HEIGHT, ROOT, WIDTH, evsnn, joined, needs_training_extra

needs_training_extra()

import torch
from ruamel.yaml import YAML
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from evsnn_core.training.recipe import load_recipe
from evsnn_core.training.run import train
from evsnn_core.training.team import Team
from evsnn_core.training.trainer import Trainer

TINY = Path(__file__).with_name("tiny.yaml")
PAPER = ROOT / "config/train/paper.yaml"
CPU = Team(torch.device("cpu"))


def tiny(*overrides):
    return load_recipe(TINY, list(overrides))


def command(folder, *overrides):
    return ["-m", "evsnn_core.cli", "train", TINY, "-o", folder, *overrides]


def run_two_processes(*arguments):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-endpoint=127.0.0.1:0",
        "--rdzv-backend=c10d",
        "--local-addr=127.0.0.1",
    ]
    subprocess.run([sys.executable, *launcher, *arguments], check=True)


def assert_same_weights(first, second):
    for name, array in first.items():
        np.testing.assert_array_equal(array, second[name], err_msg=name)


def last_weights(folder):
    return load_model(folder / "last.safetensors").weights


@pytest.fixture
def trained_steps(monkeypatch):
    """Record each step's number, and give the run a clock on which each step takes a minute."""
    steps = []
    train_step = Trainer.train_step

    def record_step(trainer):
        metrics = train_step(trainer)
        steps.append(trainer.step)
        return metrics

    monkeypatch.setattr(Trainer, "train_step", record_step)
    clock = SimpleNamespace(monotonic=lambda: 60.0 * len(steps))
    monkeypatch.setattr("evsnn_core.training.run.time", clock)
    return steps


def test_a_short_run_lowers_the_validation_loss(tmp_path):
    trainer = train(tiny("steps=80", "validate_every=40"), tmp_path)
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    losses = {event.step: event.value for event in board.Scalars("validation/loss")}
    assert losses[80] < 0.9 * losses[0]
    assert load_model(tmp_path / "best.safetensors").training["step"] == min(losses, key=losses.get)
    assert trainer.best_loss == pytest.approx(min(losses.values()))
    assert "train/spike_rate_head" in board.Tags()["scalars"]
    assert board.Tags()["images"] == ["validation/output_over_reference"]


def test_a_killed_and_resumed_run_equals_an_unbroken_one(tmp_path, bag, trained_steps):
    evsnn("extract", bag, "-o", tmp_path / "clip.h5")
    recipe = ("steps=12", "checkpoint_every_s=0", f"data.recordings=[{tmp_path / 'clip.h5'}]")
    broken = tmp_path / "broken"
    whole = tmp_path / "whole"
    script = TINY.with_name("exit_at_step.py")
    process = subprocess.run([sys.executable, script, "6", TINY, broken, *recipe], check=False)
    assert process.returncode == 137
    assert load_model(broken / "last.safetensors").training["step"] == 5
    train(tiny(*recipe), broken)
    assert len(trained_steps) == 12 - 5
    train(tiny(*recipe), whole)
    assert_same_weights(last_weights(broken), last_weights(whole))


def test_the_time_budget_stops_a_run_that_then_goes_on(tmp_path, trained_steps):
    assert train(tiny("minutes=2.5"), tmp_path).step == 3
    train(tiny(), tmp_path)
    assert trained_steps == [1, 2, 3, 4, 5, 6]
    with pytest.raises(SettingsError, match="another seed"):
        train(tiny("seed=1"), tmp_path)


def test_two_processes_on_gloo_train_one_model(tmp_path):
    run_two_processes(*command(tmp_path, "steps=1"))
    saved = torch.load(tmp_path / "checkpoint.pt", weights_only=True)["trainer"]
    first, second = (own["streams"]["parts"][0]["shot_seeds"] for own in saved["processes"])
    assert not set(first) & set(second)
    # One process that averages the gradients of both streams must arrive at the same weights.
    pair = [Trainer(tiny("steps=1"), Team(CPU.device, rank)) for rank in (0, 1)]
    for trainer in pair:
        trainer.compute_gradients()
    for own, other in zip(*(trainer.network.parameters() for trainer in pair), strict=True):
        own.grad = (own.grad + other.grad) / 2
    pair[0].optimizers.step(0, 0)
    for name, array in pair[0].network.weights().items():
        np.testing.assert_allclose(last_weights(tmp_path)[name], array, atol=3e-4, err_msg=name)


@pytest.mark.linux  # It reads thread names from /proc.
def test_no_gloo_thread_outlives_a_run(tmp_path):
    run_two_processes(TINY.with_name("list_threads.py"), TINY, tmp_path)
    for rank in (0, 1):
        assert "gloo" in (tmp_path / f"during-{rank}.txt").read_text()
        assert "gloo" not in (tmp_path / f"after-{rank}.txt").read_text()


@pytest.mark.parametrize("network", ["evsnn", "pa-evsnn"])
def test_the_papers_networks_train_and_then_reconstruct(tmp_path, views, network):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(TINY.read_text().replace("network_options", "#"))
    small = (
        "steps=2",
        "data.crop=16",
        "data.windows=2",
        "validation.crop=16",
        "validation.windows=2",
    )
    chosen = load_recipe(
        recipe, [f"network={network}", "loss.target=intensity", "precision=bfloat16", *small]
    )
    before = Trainer(chosen, CPU).network.weights()
    train(chosen, tmp_path / "run")
    model = load_model(tmp_path / "run/last.safetensors")
    assert not np.array_equal(model.weights["down3.weight"], before["down3.weight"])
    (frame,) = Reconstructor(WIDTH, HEIGHT, model).push(joined(views[:2]))
    assert (frame.steps, len(frame.spike_rates)) == (5, 9)


@pytest.mark.parametrize("variant", YAML(typ="safe").load(PAPER)["variants"])
def test_each_of_the_papers_variants_gives_every_weight_a_gradient(variant):
    small = "data={procedural_textures: 2, batch: 2, crop: 32, windows: 3}"
    overrides = [small, "network_options.channels=4", "loss={lpips: 0, l1: 1}"]
    trainer = Trainer(load_recipe(PAPER, overrides, variant), CPU)
    assert 0 < trainer.compute_gradients()["loss"] < 10
    for name, parameter in trainer.network.named_parameters():
        assert parameter.grad.isfinite().all() and parameter.grad.any(), name
    assert trainer.model().graph.parameters == sum(map(torch.numel, trainer.network.parameters()))


def test_frozen_norms_keep_their_statistics():
    small = "data={procedural_textures: 2, batch: 2, crop: 16, windows: 2}"
    overrides = [small, "network_options.channels=2", "loss={lpips: 0, l1: 1}", "steps=4"]
    trainer = Trainer(load_recipe(PAPER, [*overrides, "optimizer.frozen_norm_share=0.5"]), CPU)
    variances = []
    for _ in range(4):
        trainer.train_step()
        variances.append(trainer.network.head.norm.running_var.tolist())
    assert variances[0] != variances[1] == variances[2] == variances[3]


def test_a_run_ends_when_its_total_time_is_spent(tmp_path, trained_steps):
    assert train(tiny("total_minutes=3.5", "minutes=1.5"), tmp_path).step == 2
    assert [train(tiny("total_minutes=3.5"), tmp_path).step for _ in range(2)] == [4, 4]
    assert trained_steps == [1, 2, 3, 4]


def test_fine_tuning_starts_from_the_shipped_weights(model):
    tuned = Trainer(tiny("start_from=pa-evsnn-rt"), CPU).model()
    assert (tuned.graph, tuned.training["before"]) == (model.graph, model.training)
    for name, array in model.weights.items():
        np.testing.assert_allclose(tuned.weights[name], array, atol=1e-5)


def test_pa_evsnn_can_borrow_evsnns_backbone():
    small = ["data.procedural_textures=2", "borrow_from=evsnn"]
    ours = Trainer(load_recipe(PAPER, small, "PA-EVSNN-AMP_LIF"), CPU).network.weights()
    theirs = load_model("evsnn").weights
    np.testing.assert_array_equal(ours["up3.norm.running_var"], theirs["up3.norm.running_var"])
    assert ours["predict.weight"].shape != theirs["predict.weight"].shape


def test_lpips_gives_gradients():
    trainer = Trainer(tiny("loss={l1: 0, ssim: 0, gradient: 0, lpips: 1, lpips_share: 0.25}"), CPU)
    figures = trainer.compute_gradients()
    assert 0.05 < figures["loss_lpips"] < 1
    assert trainer.network.head.bias.grad.abs().sum() > 0


def test_a_non_finite_loss_never_reaches_the_weights_or_a_checkpoint(tmp_path, monkeypatch):
    train(tiny("steps=2"), tmp_path)
    before = last_weights(tmp_path)
    checkpoint = (tmp_path / "checkpoint.pt").read_bytes()
    monkeypatch.setattr("evsnn_core.training.losses.ssim", lambda a, _: a.mean((2, 3, 4)) + np.inf)
    with pytest.raises(ModelError, match="not finite"):
        train(tiny("steps=50", "checkpoint_every_s=0"), tmp_path)
    assert_same_weights(last_weights(tmp_path), before)
    assert (tmp_path / "checkpoint.pt").read_bytes() == checkpoint
    trainer = Trainer(tiny(), CPU)
    start = trainer.network.weights()
    assert trainer.train_step() is None
    assert_same_weights(trainer.network.weights(), start)


def test_a_folder_of_other_files_or_a_damaged_checkpoint_is_refused(tmp_path):
    (tmp_path / "recipe.yaml").write_text("steps: 5  # mine")
    with pytest.raises(OutputError, match="neither empty"):
        train(tiny(), tmp_path)
    train(tiny("steps=1"), tmp_path / "run")
    (tmp_path / "run/checkpoint.pt").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(ModelError, match="not a whole"):
        train(tiny(), tmp_path / "run")


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("stepz=3", "stepz"),
        ("data.batch=0", "batch"),
        ("data.crop=40", "multiple of 16"),
        ("network=x", "pa-evsnn-rt"),
        ("steps", "key=value"),
        ("data.speeds=[9, 3]", "low to high"),
        ("--variant=x", "no variant"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(tmp_path, override, named):
    assert named in evsnn("train", TINY, "-o", tmp_path / "run", override, status=1).output
    assert not (tmp_path / "run").exists()


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "r.yaml").write_bytes(b"\xef\xbb\xbf" + TINY.read_bytes().replace(b"\n", b"\r\n"))
    assert load_recipe(tmp_path / "r.yaml") == tiny()


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("config/train/*.yaml")), ids=lambda path: path.stem
)
def test_each_shipped_recipe_takes_a_step(path):
    small = [
        "device=cpu",
        "compile=false",
        "loss={lpips: 0, l1: 1}",
        "data={procedural_textures: 2, batch: 2, crop: 32, windows: 2}",
    ]
    stand_in = ["start_from=pa-evsnn-rt"] if load_recipe(path).start_from else []
    recipe = load_recipe(path, small + stand_in)
    assert 0 < Trainer(recipe, CPU).train_step()["loss"] < 10
    assert recipe.minutes < 10 if path.stem.endswith("gpu") else recipe.minutes is None


@pytest.mark.parametrize("share", [0.8, 1.0, 1.1])
def test_the_apparent_speed_is_that_of_the_output_over_the_references(share):
    from evsnn_core.nn.temporal import apparent_speed

    def waves(shift):
        return 0.1 * torch.sin(0.4 * (torch.arange(200.0) + shift)).expand(1, 1, 20, 200)

    before = torch.cat([waves(0), waves(0)], 1)
    now = torch.cat([waves(1.5 * share), waves(1.5)], 1)
    flow = torch.tensor([1.5, 0]).view(1, 2, 1, 1).expand(1, 2, 20, 200)
    assert apparent_speed(now, before, flow) == pytest.approx(share, abs=0.01)


def test_a_run_resumes_from_its_own_recipe_and_leaves_that_as_it_is(tmp_path):
    evsnn("train", TINY, "-o", tmp_path / "run", "steps=1")
    own = tmp_path / "run/recipe.yaml"
    own.write_text(text := own.read_text() + "# my note\n")
    evsnn("train", own, "-o", tmp_path / "run")
    assert own.read_text() == text
