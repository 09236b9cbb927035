"""The settings as typed keywords. Written by `python -m tests.settings.test_keywords`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

from recombine.core.files import PathLike


class SplitLike(Protocol):
    """A `recombine.Split`."""

    def rows(self, part: str) -> Any: ...


class DataKeywords(TypedDict, total=False):
    factors: str | Sequence[str] | None
    """Columns (or substructures) to split on."""
    targets: str | Sequence[str] | None
    """Columns to predict, or a pattern such as 'p*'. Default: the factors."""
    input: str | None
    """The column (or array) of image paths, SMILES or vectors, where it is ambiguous."""
    inputs: str | Sequence[str] | None
    """The columns that a model reads in a table of components: names, numbers, SMILES or reactions."""
    unordered: str | Sequence[str] | None
    """Columns that can be swapped, as in drug_a,drug_b; or none. Default: found out."""
    describe: str | Sequence[str] | Mapping[str, Any] | None
    """A table of numbers that describe a component's levels, as ligand=FILE."""
    matrix: str | Sequence[str] | None
    """DATA is a two-way table: names for its rows, columns and values."""
    pattern: str | None
    """File names in an image folder, as in 'obj{object}__{pose}.png'."""
    root: PathLike | None
    """The folder that a table's file names count from. Default: the table's own."""
    where: str | Sequence[str] | Mapping[str, Any] | None
    """Use only the rows with one of these values, as in units=nM."""
    sheet: str | None
    """The sheet of a workbook. Default: the first that is no cover."""
    encoding: str | None
    """The encoding of a text file, such as cp1251. Default: found out."""
    order: str | Sequence[str] | Mapping[str, Any] | None
    """A factor's levels in order, as in size=small,medium,large."""
    nominal: str | Sequence[str] | None
    """Columns whose levels have no order, though they are numbers."""
    bins: str | Sequence[str] | Mapping[str, Any] | None
    """Cut a numeric column into equally wide levels, as in pose=12."""
    positive: str | Sequence[str] | Mapping[str, Any] | None
    """The value that means yes in a yes/no target, as in result=toxic."""
    log_targets: str | Sequence[str] | None
    """Numeric targets to learn and score on log10, or none. Default: those that span powers of ten."""
    relation: str | None
    """The column of =, < and > that marks the target's bounds."""
    standardize: bool | None
    """Strip salts and neutralize molecules, here and in predict."""
    smarts: str | Sequence[str] | Mapping[str, Any] | None
    """A substructure of your own to use as a factor, as NAME=SMARTS."""
    image_size: int | None
    """Side of the square that images are resized to. Default: their own, up to 64."""
    task: Literal["linear", "product", "multi"] | None
    """Predict a synthetic number made from the factors."""
    task_seed: int | None
    """Seed of the synthetic target's coefficients."""
    task_noise: float | None
    """Standard deviation of the noise on the synthetic target."""
    strict: bool | None
    """Refuse unreadable molecules and vectors instead of leaving them out."""


class SplitKeywords(TypedDict, total=False):
    rule: (
        Literal[
            "orthotopic",
            "pairwise",
            "combinations",
            "interpolation",
            "extrapolation",
            "random",
            "stratified",
            "group",
            "time",
            "scaffold",
            "scaffold-ogb",
            "scaffold-half",
            "cluster",
            "official",
            "new-sets",
            "new-members",
            "new-sites",
        ]
        | None
    )
    """What to hold out. Default: orthotopic, or stratified for a lopsided table; for molecules the official
    split, else scaffold; for pairs new-sets."""
    thresholds: str | Sequence[int] | None
    """Each factor's first hard level, counted from 0."""
    hard: str | Sequence[str] | Mapping[str, Any] | None
    """Hard levels by name, as in shape=heart."""
    ladder: Literal["published", "fixed"] | None
    """Thresholds change with c as in the paper, or stay at those of c=1 so that the rungs nest."""
    pair: str | Sequence[str] | None
    """Pairwise: the two factors whose corner is held out."""
    by: str | None
    """A column whose groups each stay on one side, under any rule. For the time rule, the dates."""
    fold: int | None
    """Use only this one of the folds, counted from 1."""
    test_share: float | None
    """Share of rows to test on. Default: by rule."""
    train_share: float | None
    """Combinations: the share of them that is seen (alpha)."""
    valid_share: float | None
    """Share of the rows outside test that validate."""
    valid_ood: Literal["none", "random", "nested"] | None
    """Also validate on unseen combinations: random ones, or a nested orthotopic split."""
    max_rows: int | None
    """Use a seeded sample of this many rows."""
    keep_levels: str | Sequence[str] | Mapping[str, Any] | None
    """Use only so many evenly spaced levels of a factor, as in x=10."""
    per_combination: int | None
    """Use only so many rows of each combination."""
    split_seed: int | None
    """Seed of the split and of every sample of rows."""


class PresetKeywords(TypedDict, total=False):
    preset: Literal["paper"] | None
    """Start from the published settings for this data."""


class ModelKeywords(TypedDict, total=False):
    model: (
        Literal[
            "monolithic",
            "separate",
            "ain",
            "factored",
            "readouts",
            "probe",
            "reweighted",
            "dfr",
            "adaptive",
            "forest",
            "ensemble",
            "blend",
            "set-blend",
            "epistasis",
            "additive",
            "boosted",
        ]
        | None
    )
    """The wiring. Default: the best recipe for the kind of data."""
    method: Literal["baseline", "baseline-plus", "sem", "il", "sem-il", "given-g", "beta-vae"] | None
    """A bottleneck and a schedule of phases."""
    width: int | None
    """The backbone's width. Default: its own."""
    depth: int | None
    """Its layers (mlp, graphs) or blocks a stage (ResNets)."""
    dropout: float | None
    """Dropout in a graph backbone, or on vectors."""
    pretrained: bool | None
    """Start a timm backbone from its published weights."""
    encoder: str | None
    """A frozen encoder of images, text or sound: its Hugging Face name, a folder, or none. Default: one that
    suits the inputs."""
    as_published: bool | None
    """Build mlp, resnet18, its AIN or ViT-B/16 as Camposampiero et al.'s code does."""
    private_stages: int | None
    """AIN: stages after the stem that each attribute owns (k)."""
    views: str | Sequence[str] | Mapping[str, Any] | None
    """Factored: a target's view, as in pose=whole. Default: a short survey chooses."""
    readout: Literal["linear", "mlp", "fpe", "slice"] | None
    """What reads each target off the features."""
    groups: int | None
    """SEM: the number of groups (m)."""
    values: int | None
    """SEM: the values in each group (v)."""
    temperature: float | None
    """SEM: the softmax's temperature (tau)."""
    sem_norm: bool | None
    """SEM: batch-normalize the logits for the task."""
    members: int | None
    """Ensemble: the networks beside the forest."""
    trees: int | None
    """Forest and ensemble: trees in all; each target gets 50 or more."""
    latents: int | None
    """beta-VAE: the number of latents."""


class TrainingKeywords(TypedDict, total=False):
    epochs: int | None
    """The whole run's length, in passes over the training rows."""
    steps: int | None
    """The whole run's length, in optimizer steps."""
    batch_size: int | None
    """Rows a step."""
    optimizer: Literal["adamw", "sgd"] | None
    """AdamW, or SGD with Nesterov momentum 0.9."""
    lr: float | None
    """The peak learning rate."""
    weight_decay: float | None
    """Weight decay."""
    schedule: Literal["one-cycle", "cosine", "constant"] | None
    """The learning rate's course within each phase."""
    number_loss: Literal["mse", "l1"] | None
    """The loss on numeric targets."""
    aux_loss: float | None
    """AIN: weight of the loss on each private encoder's pooled output."""
    combination_loss: bool | None
    """Train classes by one softmax over the seen combinations."""
    conditional_loss: bool | None
    """Train each class against only the levels that occur with the row's other attributes."""
    augment: str | Sequence[Literal["blur", "rotate"]] | None
    """Augmentations of training images: blur, rotate."""
    select: Literal["id", "ood", "wio", "last", "oracle"] | None
    """Which weights to keep. oracle looks at the test rows, and is labelled so."""
    patience: int | None
    """End an interaction after so many validations without gain."""
    seed: int | None
    """Seed of the weights and the batches."""


class GenerationKeywords(TypedDict, total=False):
    generations: int | None
    """il and sem-il: the number of generations."""
    student: Literal["fresh", "seeded", "best", "checkpoint"] | None
    """A student starts anew, as its teacher's teacher, as the best before its teacher, or from --init."""
    keep_head: bool | None
    """A seeded student inherits the head too."""
    teacher: Literal["last", "best"] | None
    """Which of a generation's weights teach the next."""
    imitation_share: float | None
    """Imitation's share of a generation's steps."""
    imitation_steps: int | None
    """Steps of each imitation, instead of a share."""
    imitation_epochs: int | None
    """Epochs of each imitation, instead of a share."""
    imitation_lr: float | None
    """Imitation's own peak learning rate."""
    imitation_labels: Literal["sample", "argmax"] | None
    """How labels are drawn from the teacher."""
    imitate_norm: bool | None
    """With --sem-norm, imitate the logits after the norm, not before."""
    teacher_temperature: float | None
    """Above 1, softens the teacher before labels are drawn."""
    head_epochs: int | None
    """Epochs in which a new head trains alone, after imitation."""
    interaction_epochs: int | None
    """Epochs of each interaction. The run's length then follows from its phases."""
    pretrain_share: float | None
    """given-g and beta-vae: the first phase's share of steps."""
    factor_loss: float | None
    """given-g: the weight of the factors' loss during the task."""
    beta: float | None
    """beta-VAE: the weight of the KL term."""


class RefitKeywords(TypedDict, total=False):
    refit: bool | None
    """After scoring, fit again on every row. predict uses that model."""
    labelled: PathLike | None
    """More rows to train on: a plan with its labels typed in, or several, as 'plan*.csv'."""


class MachineKeywords(TypedDict, total=False):
    device: str | None
    """auto, cpu, mps, cuda or cuda:N."""
    precision: Literal["auto", "float32", "bfloat16"] | None
    """auto takes bfloat16 only on hardware where it is faster."""
    threads: int | None
    """CPU threads. Default: PyTorch's choice."""
    compile: bool | None
    """Use torch.compile. Default: in long runs of the built-in image backbones on a CUDA GPU."""
    checkpoint_seconds: float | None
    """Time between checkpoints."""
    tensorboard: bool | None
    """Also log the curves for TensorBoard."""
    page: bool | None
    """Write the run's report.html."""


class SingleKeywords(DataKeywords, SplitKeywords, total=False):
    c: int | None
    """Orthotopic: a row trains if at most this many of its levels are hard, or it has so many members."""


class TableKeywords(SingleKeywords, total=False):
    folds: int | None
    """Make this many splits, which between them test all they can."""


class PartKeywords(TableKeywords, total=False):
    split: PathLike | SplitLike | None
    """A split.csv to use instead of a rule."""


class FoldKeywords(SingleKeywords, total=False):
    split: PathLike | SplitLike | None
    """A split.csv to use instead of a rule."""


class FitKeywords(ModelKeywords, TrainingKeywords, GenerationKeywords, MachineKeywords, total=False):
    pass


class RunKeywords(DataKeywords, SplitKeywords, PresetKeywords, RefitKeywords, FitKeywords, total=False):
    split: PathLike | SplitLike | None
    """A split.csv to use instead of a rule."""
    folds: int | None
    """Make this many splits, which between them test all they can."""
    backbone: str | None
    """mlp, cnn4, resnet-small, resnet18, timm:NAME, gcn, gin, gcn-virtual, gin-virtual, or your own
    package.module:factory."""
    unlabelled: PathLike | None
    """More inputs to learn from; they need no labels."""
    init: PathLike | None
    """A run whose backbone this one starts from."""


class TrainKeywords(RunKeywords, total=False):
    c: int | None
    """Orthotopic: a row trains if at most this many of its levels are hard, or it has so many members."""


class CompareKeywords(RunKeywords, total=False):
    c: int | Literal["all"] | None
    """Orthotopic: a row trains if at most this many of its levels are hard, or it has so many members."""


class SweepKeywords(TrainKeywords, total=False):
    data: PathLike | None
    """A built-in or official set's name, or a path."""
