"""Which model to build, how to train it, and on what machine."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator

from recombine.core.registry import ESTIMATORS, METHODS
from recombine.core.settings.base import PathText, SettingsGroup, as_assignments, as_list, one_of, setting
from recombine.core.settings.data import DataSettings, SplitSettings, TableSettings
from recombine.core.settings.views import VIEWS

if TYPE_CHECKING:
    Model = str
    Method = str
    View = str
else:
    Model, Method, View = one_of(ESTIMATORS), one_of(METHODS), one_of(VIEWS)
Augmentations = Annotated[list[Literal["blur", "rotate"]], BeforeValidator(as_list)]


def _named(backbone: object) -> object:
    if callable(backbone):
        raise ValueError(
            "a run must build it again later, so name it as 'module:factory', or use recombine.fit"
        )
    return backbone


class ModelSettings(SettingsGroup):
    model: Model = setting("monolithic", "The wiring. Default: the best recipe for the kind of data.")
    method: Method = setting("baseline", "A bottleneck and a schedule of phases.")
    backbone: Annotated[str, BeforeValidator(_named)] = setting(
        "resnet-small",
        "mlp, cnn4, resnet-small, resnet18, timm:NAME, gcn, gin, gcn-virtual, gin-virtual, "
        "or your own package.module:factory.",
    )
    width: int | None = setting(None, "The backbone's width. Default: its own.", ge=1, le=8192)
    depth: int | None = setting(None, "Its layers (mlp, graphs) or blocks a stage (ResNets).", ge=1, le=200)
    dropout: float = setting(0.0, "Dropout in a graph backbone, or on vectors.", ge=0, lt=1)
    pretrained: bool = setting(False, "Start a timm backbone from its published weights.")
    encoder: PathText | None = setting(
        None,
        "A frozen encoder of images, text or sound: its Hugging Face name, a folder, or none. "
        "Default: one that suits the inputs.",
    )
    as_published: bool | None = setting(
        None, "Build mlp, resnet18, its AIN or ViT-B/16 as Camposampiero et al.'s code does."
    )
    private_stages: int = setting(1, "AIN: stages after the stem that each attribute owns (k).", ge=0)
    views: Annotated[dict[str, View], BeforeValidator(as_assignments)] = setting(
        {}, "Factored: a target's view, as in pose=whole. Default: a short survey chooses."
    )
    readout: Literal["linear", "mlp", "fpe", "slice"] = setting(
        "linear", "What reads each target off the features."
    )
    groups: int = setting(4, "SEM: the number of groups (m).", ge=1, le=10_000)
    values: int = setting(10, "SEM: the values in each group (v).", ge=2, le=10_000)
    temperature: float = setting(1.0, "SEM: the softmax's temperature (tau).", gt=0)
    sem_norm: bool = setting(False, "SEM: batch-normalize the logits for the task.")
    members: int = setting(2, "Ensemble: the networks beside the forest.", ge=1, le=100)
    trees: int = setting(
        500, "Forest and ensemble: trees in all; each target gets 50 or more.", ge=1, le=100_000
    )
    latents: int = setting(10, "beta-VAE: the number of latents.", ge=1, le=10_000)

    @property
    def imports_code(self) -> bool:
        """Whether the backbone is the user's own, so that building it runs their code."""
        return ":" in self.backbone and not self.backbone.startswith("timm:")


class TrainingSettings(SettingsGroup):
    epochs: int | None = setting(None, "The whole run's length, in passes over the training rows.", ge=1)
    steps: int | None = setting(None, "The whole run's length, in optimizer steps.", ge=1)
    batch_size: int = setting(128, "Rows a step.", ge=2)
    optimizer: Literal["adamw", "sgd"] = setting("adamw", "AdamW, or SGD with Nesterov momentum 0.9.")
    lr: float = setting(5e-3, "The peak learning rate.", gt=0)
    weight_decay: float = setting(0.01, "Weight decay.", ge=0)
    schedule: Literal["one-cycle", "cosine", "constant"] = setting(
        "one-cycle", "The learning rate's course within each phase."
    )
    number_loss: Literal["mse", "l1"] = setting("mse", "The loss on numeric targets.")
    aux_loss: float = setting(1.0, "AIN: weight of the loss on each private encoder's pooled output.", ge=0)
    combination_loss: bool = setting(False, "Train classes by one softmax over the seen combinations.")
    conditional_loss: bool | None = setting(
        None, "Train each class against only the levels that occur with the row's other attributes."
    )
    augment: Augmentations = setting([], "Augmentations of training images: blur, rotate.")
    select: Literal["id", "ood", "wio", "last", "oracle"] = setting(
        "id", "Which weights to keep. oracle looks at the test rows, and is labelled so."
    )
    patience: int | None = setting(None, "End an interaction after so many validations without gain.", ge=1)
    init: PathText | None = setting(None, "A run whose backbone this one starts from.")
    seed: int = setting(0, "Seed of the weights and the batches.", ge=0)


class GenerationSettings(SettingsGroup):
    generations: int = setting(5, "il and sem-il: the number of generations.", ge=1, le=1000)
    student: Literal["fresh", "seeded", "best", "checkpoint"] = setting(
        "seeded",
        "A student starts anew, as its teacher's teacher, as the best before its teacher, or from --init.",
    )
    keep_head: bool | None = setting(None, "A seeded student inherits the head too.")
    teacher: Literal["last", "best"] = setting("last", "Which of a generation's weights teach the next.")
    imitation_share: float = setting(0.2, "Imitation's share of a generation's steps.", gt=0, lt=1)
    imitation_steps: int | None = setting(None, "Steps of each imitation, instead of a share.", ge=1)
    imitation_epochs: int | None = setting(None, "Epochs of each imitation, instead of a share.", ge=1)
    imitation_lr: float | None = setting(None, "Imitation's own peak learning rate.", gt=0)
    imitation_labels: Literal["sample", "argmax"] = setting(
        "sample", "How labels are drawn from the teacher."
    )
    imitate_norm: bool | None = setting(
        None, "With --sem-norm, imitate the logits after the norm, not before."
    )
    teacher_temperature: float = setting(1.0, "Above 1, softens the teacher before labels are drawn.", gt=0)
    unlabelled: PathText | None = setting(None, "More inputs to learn from; they need no labels.")
    head_epochs: int = setting(0, "Epochs in which a new head trains alone, after imitation.", ge=0)
    interaction_epochs: int | None = setting(
        None, "Epochs of each interaction. The run's length then follows from its phases.", ge=1
    )
    pretrain_share: float = setting(
        0.5, "given-g and beta-vae: the first phase's share of steps.", gt=0, lt=1
    )
    factor_loss: float | None = setting(
        None, "given-g: the weight of the factors' loss during the task.", ge=0
    )
    beta: float = setting(3.0, "beta-VAE: the weight of the KL term.", ge=0)


class MachineSettings(SettingsGroup):
    """These say where and how a run executes, not what it is: a run may be resumed under others."""

    device: str = setting("auto", "auto, cpu, mps, cuda or cuda:N.")
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "auto takes bfloat16 only on hardware where it is faster."
    )
    threads: int | None = setting(None, "CPU threads. Default: PyTorch's choice.", ge=1, le=4096)
    compile: bool | None = setting(
        None, "Use torch.compile. Default: in long runs of the built-in image backbones on a CUDA GPU."
    )
    checkpoint_seconds: float = setting(30.0, "Time between checkpoints.", ge=0)
    tensorboard: bool = setting(False, "Also log the curves for TensorBoard.")
    page: bool = setting(True, "Write the run's report.html.")


class PresetSettings(SettingsGroup):
    preset: Literal["paper"] | None = setting(None, "Start from the published settings for this data.")


class RefitSettings(SettingsGroup):
    refit: bool | None = setting(None, "After scoring, fit again on every row. predict uses that model.")
    labelled: PathText | None = setting(
        None, "More rows to train on: a plan with its labels typed in, or several, as 'plan*.csv'."
    )


class FitSettings(MachineSettings, GenerationSettings, TrainingSettings, ModelSettings):
    """All that the training loop needs."""


class Settings(RefitSettings, PresetSettings, FitSettings, TableSettings):
    """All that defines a run: the keys of config.toml."""

    def identity(self) -> dict[str, object]:
        """The settings that make this run the run that it is."""
        return self.model_dump(exclude={*MachineSettings.model_fields}, exclude_none=True)


# The settings as help and the reference list them.
GROUPS = (
    DataSettings, SplitSettings, PresetSettings, ModelSettings, TrainingSettings, GenerationSettings,
    RefitSettings, MachineSettings,
)  # fmt: skip
