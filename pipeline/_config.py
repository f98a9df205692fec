"""Every setting, with its default and its line in docs/settings.md. `None` means "sized to the data and device"."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Meaning = Literal["not mentioned", "negative", "neutral", "positive", "other"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Data(Section):
    text_column: str | None = None
    """The column of reviews."""
    id_column: str | None = None
    """The column of ids."""
    aspects: tuple[str, ...] | None = None
    """The aspect columns."""
    classes: dict[str, Meaning] | None = None
    """Every label word with its meaning, such as `{A = "positive", B = "negative", C = "other"}`."""
    blank: Literal["absent", "unknown"] = "absent"
    """Whether a blank label means not mentioned, or is left out of training and scoring."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The encoding of text files."""


class Text(Section):
    segmenter: str = "jieba"
    """`jieba`, `chars`, `ltp` (LTP/legacy), another LTP model's name or folder, or `auto` (`ltp`, else `jieba`)."""
    dictionary: str | None = None
    """A file of words to keep whole, one a line."""
    min_count: PositiveInt = 5
    """Words seen less often are `<unk>`."""


class Vectors(Section):
    enabled: bool = True
    """Give the network skip-gram vectors."""
    width: PositiveInt = 100
    """Their size."""
    budget: PositiveInt = 20_000_000
    """About how many words to train on, counting every pass."""


class Elmo(Section):
    enabled: bool = False
    """Give the network ELMo vectors."""
    folder: str | None = None
    """A pretrained ELMo, ours or AllenNLP's, to use instead of pretraining."""
    size: Literal["cpu", "small", "original"] | None = None
    """The size to pretrain: `cpu` on a CPU, `small` on a GPU."""
    epochs: PositiveInt | None = None
    """Passes over the text: 2 on a CPU (more on under 100,000 words), 10 on a GPU."""
    max_steps: PositiveInt | None = None
    """Stop pretraining after this many steps."""
    batch_words: PositiveInt = 1024
    """Words in a pretraining batch."""
    rate: PositiveFloat | None = None
    """Peak learning rate: 0.004 for the `cpu` size, else 0.001."""
    negatives: PositiveInt = 256
    """Wrong words drawn for the sampled softmax at each step."""
    mix: tuple[NonNegative, ...] | None = None
    """The weight of each layer; equal if unset."""


class Bert(Section):
    enabled: bool = False
    """Give the network a Hugging Face encoder's vectors."""
    model: str | None = None
    """Its name or folder: google-bert/bert-base-chinese, or bert-base-uncased for text that is not Chinese."""
    layers: PositiveInt | None = None
    """How many layers to keep, from the bottom: 8 when frozen, else all."""
    tune: Count | Literal["all"] | None = None
    """How many top layers to fine-tune, or `all`. 0, the choice on a CPU, freezes and caches; a GPU gets `all`."""
    rate: PositiveFloat = 3e-5
    """Learning rate of the fine-tuned layers."""
    window: Annotated[int, Field(ge=8)] = 128
    """The most word pieces read at once."""
    int8: bool = True
    """Run a frozen encoder in int8 on a CPU."""


class Network(Section):
    head: Literal["attention", "decoder"] = "attention"
    """One attention vector per aspect, or the step-by-step decoder."""
    projection: PositiveInt = 128
    """The size to which the word vectors are projected."""
    hidden: PositiveInt | None = 64
    """LSTM size for each direction. The `competition` preset takes 64 on a CPU and 256 on a GPU."""
    layers: PositiveInt = 1
    """BiLSTM layers."""
    residual: bool = True
    """From the second layer on, add a layer's input to its output."""
    dropout: BelowOne = 0.2
    """Dropout on the input and on each layer's output."""


class Decoder(Section):
    feed: Literal["global", "greedy", "beam"] = "global"
    """What a step hands on: the global embedding, or its best label alone. `beam` trains as `greedy` does."""
    beam: PositiveInt = 3
    """The width of beam search."""
    teacher_forcing: bool = False
    """In training, hand on the gold label instead of the predicted one."""
    order: Literal["correlation", "schema", "random"] = "correlation"
    """The order of the aspects."""
    attention: Literal["additive", "dot", "general", "concat"] = "additive"
    """Additive attention with parameters for each aspect, or one of Luong's scores."""
    attention_width: PositiveInt = 16
    """The size of the hidden layer in `additive` and `concat`."""
    label_width: PositiveInt = 32
    """The size of a label's embedding."""


class Loss(Section):
    kind: Literal["cross_entropy", "pr_auc"] = "cross_entropy"
    """The training loss."""
    anchors: PositiveInt = 10
    """Precision anchors of the PR-AUC loss."""
    surrogate: Literal["logistic", "hinge"] = "logistic"
    """Its stand-in for the 0/1 error."""
    cross_entropy: NonNegative = 1.0
    """The weight of the cross-entropy mixed into it."""
    multiplier_rate: PositiveFloat = 0.02
    """The learning rate of its Lagrange multipliers."""
    multiplier_cap: PositiveFloat = 10.0
    """Their upper limit."""


class Training(Section):
    epochs: PositiveInt | None = None
    """Passes over the rows: enough for `steps` steps, from 4 to 30."""
    steps: PositiveInt = 1450
    """See `epochs`."""
    max_steps: PositiveInt | None = None
    """Stop after this many steps."""
    batch: PositiveInt | None = None
    """Reviews in a batch: 16, or 32 from 20,000 rows, or 64 from 50,000."""
    rate: PositiveFloat = 2e-3
    """Adam's first learning rate."""
    decay: Share = 0.8
    """What the rate is multiplied by at each decay."""
    decay_every: PositiveInt | None = None
    """Epochs between decays: as many as make about 400 steps."""
    floor: NonNegative = 1e-4
    """The lowest rate."""
    weight_decay: NonNegative = 0.01
    """Decoupled weight decay."""
    average: BelowOne = 0.99
    """Decay of the running average of the weights, which is what gets scored and kept. 0 turns it off."""
    early_epochs: Count = 5
    """For this many epochs the held-out rows are scored once an epoch."""
    evaluate_every: PositiveInt | None = None
    """After those, every this many steps. Unset, still once an epoch."""
    select: Literal["f1", "loss"] = "loss"
    """Keep the weights with the best held-out F1, or with the lowest held-out log loss."""


class Upsample(Section):
    enabled: bool = False
    """Add copies of the rows of rare and weak classes."""
    rare: Share = 0.01
    """A class is rare below this share of its aspect."""
    weak: Share = 0.25
    """A class is weak below this F1 on training rows, measured after each epoch from the second on."""
    copies: PositiveInt = 1
    """Copies of each such row."""
    most: NonNegative = 0.2
    """The most copies in an epoch, as a share of the rows."""
    shuffle: bool = True
    """Shuffle each copy's sentences."""


class Linear(Section):
    c: PositiveFloat = 0.02
    """Inverse strength of the linear SVM's L1 penalty. It is raised in proportion below 2,000 rows."""
    ngrams: PositiveInt = 200_000
    """The most n-grams kept."""


class Folds(Section):
    count: PositiveInt = 5
    """Folds. 1 trains one model, and holds out the validation file or else a fifth of the rows."""
    join_valid: bool = False
    """Train on the validation file too, instead of only scoring it."""
    merge: bool = False
    """Distil the folds' networks into one, so that prediction costs one network and not five."""
    minutes: NonNegative | None = None
    """Stop training after this long, and go on with the finished folds. Pretraining and one fold always finish."""


class Decision(Section):
    offsets: bool = True
    """Shift each class's score to raise macro-F1. Off, the most probable class is taken."""


class Distil(Section):
    teacher: str | None = None
    """A saved model whose probabilities for unlabelled reviews are learnt beside the labels."""
    characters: PositiveInt = 1_000_000
    """How much unlabelled text the teacher reads."""


class Config(Section):
    model: Literal["neural", "linear"] = "neural"
    """The kind of model."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The seed of every random choice."""
    device: str = "auto"
    """`cpu`, `cuda`, `cuda:N`, or `auto` for CUDA when present."""
    jobs: PositiveInt | None = None
    """Folds trained side by side: about one a core, or one a GPU."""
    cluster: str | None = None
    """The address of a Ray cluster, `HOST:PORT` or `auto`, for folds, trials and test files."""
    members: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The presets to blend, each with settings of its own, as in `members.bert.training.rate`."""
    data: Data = Data()
    text: Text = Text()
    vectors: Vectors = Vectors()
    elmo: Elmo = Elmo()
    bert: Bert = Bert()
    network: Network = Network()
    decoder: Decoder = Decoder()
    loss: Loss = Loss()
    training: Training = Training()
    upsample: Upsample = Upsample()
    linear: Linear = Linear()
    folds: Folds = Folds()
    decision: Decision = Decision()
    distil: Distil = Distil()
