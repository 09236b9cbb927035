from functools import partial

import numpy as np
import pytest
import torch

from recombine.core.dataset import Target
from recombine.core.settings import FitSettings
from recombine.data.inputs.images.store import ImageInputs
from recombine.estimators.networks.methods.iterated import Teacher, draw_labels
from recombine.estimators.networks.training.context import TrainContext
from recombine.estimators.networks.training.generations import Generations
from recombine.estimators.networks.training.loop import Trainer
from recombine.estimators.spec import ModelSpec
from recombine.estimators.training_data import TrainingData
from recombine.models.runtime.batches import Examples
from recombine.models.weights import weights_of


def examples(rows, first=0, last=1):
    pixels = np.random.default_rng(rows).integers(0, 256, (rows, 4, 4, 1), np.uint8)
    return Examples(
        ImageInputs(pixels, np.arange(rows)),
        np.linspace(first, last, rows)[:, None],
        np.empty((rows, 0), np.int32),
    )


class Watched(Generations):
    """Keeps each phase's student as it began, and each generation's result."""

    def __init__(self, valid=None, **options):
        options = {"method": "sem-il", "generations": 4, "steps": 40, "batch_size": 8} | options
        settings = FitSettings(backbone="mlp", width=8, **options)
        data = TrainingData([Target("y", "number")], examples(24), {"valid": valid or examples(10)})
        spec = ModelSpec(settings, "image", {"side": 4, "channels": 1}, data.targets, data.scaling())
        super().__init__(spec.build, TrainContext(data, settings))
        self.method, self.phases = spec.method, spec.method.phases(settings, 24, 24)
        self.began, self.results, self.rebuilt = {}, {}, []

    def objective(self, phase, student, generations):
        self.began[phase.generation, phase.name] = weights_of(student)
        return self.method.objective(phase, student, generations)

    def network(self, weights):
        self.rebuilt.append((super().network(weights), weights))
        return self.rebuilt[-1][0]

    def graduate(self, student, generation):
        super().graduate(student, generation)
        self.results[generation] = self.lineage.teacher

    def teacher(self):
        return Teacher(partial(self.method.teach, self.model, self.context.settings), self.context, steps=100)

    def train(self):
        self.trainer = Trainer(self, self.phases, self.objective)
        self.model = self.trainer.run("test")
        return self


def same(first, second, prefix=""):
    return all(torch.equal(first[name], second[name]) for name in first if name.startswith(prefix))


def test_sampled_labels_follow_the_teacher_and_differ_between_draws():
    torch.manual_seed(0)
    probabilities = torch.tensor([[0.7, 0.2, 0.1], [0.0, 0.4, 0.6]]).expand(20_000, 2, 3)
    first, second = (draw_labels(probabilities, "sample") for _ in range(2))
    assert torch.allclose(torch.nn.functional.one_hot(first).float().mean(0), probabilities[0], atol=0.01)
    assert not torch.equal(first, second)
    assert draw_labels(probabilities, "argmax").unique(dim=0).tolist() == [[0, 2]]


@pytest.mark.parametrize("how", ["sample", "argmax"])
def test_imitation_draws_its_labels_anew_each_epoch(how):
    run = Watched(imitation_labels=how).train()
    student = run.student(1).eval()
    objective = run.objective(run.phases[1], student, run)
    first, second = (objective.loss(np.arange(24)) for _ in range(2))
    assert (first == second) == (how == "argmax")


def test_the_teacher_never_changes():
    run = Watched().train()
    assert len(run.rebuilt) >= 3
    assert all(same(weights_of(network), weights) for network, weights in run.rebuilt)


def test_each_head_is_new():
    run = Watched().train()
    heads = [run.began[g, "interact"]["heads.readouts.0.weight"] for g in (1, 2, 3, 4)]
    heads += [run.results[g]["heads.readouts.0.weight"] for g in (1, 2, 3, 4)]
    assert len({head.sum().item() for head in heads}) == 8


def test_a_seeded_student_is_the_previous_generations_teacher():
    seeded, fresh = Watched(student="seeded").train(), Watched(student="fresh").train()
    assert not same(seeded.began[2, "imitate"], seeded.results[1], "wiring")
    assert same(seeded.began[3, "imitate"], seeded.results[1], "wiring")
    assert same(seeded.began[4, "imitate"], seeded.results[2], "wiring")
    assert not same(fresh.began[3, "imitate"], fresh.results[1], "wiring")


def test_the_best_student_is_the_best_generation_before_its_teacher():
    class Marked(Watched):
        def consider(self, student, score, step):
            super().consider(student, [[3, 1, 2, 5, 4, 0][len(self.results)]], step)

    run = Marked(student="best", generations=6, steps=60).train()
    parents = [
        [elder for elder in run.results if same(run.began[g, "imitate"], run.results[elder], "wiring")]
        for g in range(2, 7)
    ]
    assert parents == [[], [1], [1], [1], [4]]


def test_imitation_leaves_the_head_and_the_warm_up_leaves_the_rest():
    began = Watched(head_epochs=1).train().began
    assert same(began[2, "imitate"], began[2, "head"], "heads")
    assert not same(began[2, "imitate"], began[2, "head"], "wiring")
    assert same(began[2, "head"], began[2, "interact"], "wiring")
    assert not same(began[2, "head"], began[2, "interact"], "heads")


@pytest.mark.parametrize("method", ["il", "sem-il"])
def test_the_cached_teacher_equals_the_live_one(method):
    run = Watched(method=method).train()
    teacher, rows = run.teacher(), np.array([2, 5, 17])
    assert teacher.cache is not None
    assert torch.allclose(teacher(rows, None), teacher.live(run.context.loader(rows)), atol=1e-6)


def test_augmentation_keeps_the_teacher_live():
    run = Watched(augment="rotate").train()
    assert run.teacher().cache is None


def test_selection_keeps_the_best_on_validation_or_the_last():
    contrary = examples(24, first=1, last=0)  # so that validation worsens as the training rows are learned
    runs = {rule: Watched(contrary, select=rule, steps=300, generations=2).train() for rule in ("id", "last")}
    curve = [line["valid"]["mse"] for line in runs["id"].trainer.at.history if "valid" in line]
    kept = {rule: run.trainer.evaluator(run.model)[0]["valid"]["mse"] for rule, run in runs.items()}
    assert kept == {"id": min(curve), "last": curve[-1]}
    assert min(curve) < curve[-1]


def test_patience_ends_an_interaction():
    assert Watched(method="baseline", steps=3000, patience=2).train().trainer.at.total_steps < 500


@pytest.mark.parametrize("keep_head", [True, None])
def test_a_seeded_student_inherits_the_head_only_on_request(keep_head):
    run = Watched(student="seeded", keep_head=keep_head).train()
    assert same(run.began[3, "imitate"], run.results[1], "wiring.")
    assert same(run.began[3, "interact"], run.results[1], "heads.") == bool(keep_head)
