"""Every setting, with its default and its line in docs/settings.md. `None` means "sized to the data and device"."""

from enum import Enum, auto
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Meaning = Literal["not mentioned", "negative", "neutral", "positive", "other"]


class Mark(Enum):
    """A mark on a setting's field, which says who may set it, or which fingerprints and files leave it out."""

    FIXED = auto()  # stored with a network, which needs it to predict, but no user's to set
    NOT_IN_FOLD = auto()  # cannot change a fold, or reaches its fingerprint through the data and features
    NOT_IN_STUDY = auto()  # says where trials run, and not what they compute
    NOT_STORED = auto()  # belongs to one command, and not to the model or settings that it writes


FIXED, NOT_IN_FOLD, NOT_IN_STUDY, NOT_STORED = Mark


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def without(self, *marks: Mark) -> dict[str, Any]:
        """As JSON has them, less the settings that bear one of these marks."""
        settings = self.model_dump(mode="json")
        for name, field in type(self).model_fields.items():
            if any(mark in field.metadata for mark in marks):
                del settings[name]
            elif isinstance(section := getattr(self, name), Section):
                settings[name] = section.without(*marks)
        return settings


class Data(Section):
    text_column: str | None = None
    """The column of reviews."""
    id_column: str | None = None
    """The column of ids."""
    aspects: tuple[str, ...] | None = None
    """The aspect columns."""
    labels: tuple[str, ...] | None = None
    """For label sets: the column of lists, or the 0/1 columns."""
    prefer: Literal["aspects", "labels"] = "aspects"
    """How to read a table that could hold either aspects or label sets."""
    separator: Annotated[str, Field(min_length=1)] | None = None
    """The characters that part the labels in a cell."""
    depth: PositiveInt | None = None
    """Cut labels that are paths to this many levels."""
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
    max_words: PositiveInt | None = None
    """A network reads only so many words of a review."""


class Vectors(Section):
    enabled: bool = True
    """Give the network skip-gram vectors."""
    width: PositiveInt = 100
    """Their size."""
    budget: PositiveInt = 20_000_000
    """About how many words to train on, counting every pass."""
    encoder: str | None = None
    """The folder of the reader's encoder, where the model hub is out of reach."""


class ElmoSettings(Section):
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
    unknown: bool = False
    """Read a word seen under `text.min_count` times as `<unk>`, as the published system does, not by its characters."""


class Bert(Section):
    enabled: bool = False
    """Give the network a Hugging Face encoder's vectors."""
    model: Annotated[str | None, NOT_IN_FOLD] = None
    """Its name or folder: google-bert/bert-base-chinese, or else bert-base-uncased (for `rbagc` on a CPU, MiniLM)."""
    layers: PositiveInt | None = None
    """How many layers to keep, from the bottom: 8 when frozen, else all."""
    tune: Count | Literal["all"] | None = None
    """How many top layers to fine-tune, or `all`. 0, the choice on a CPU, freezes and caches; a GPU gets `all`."""
    rate: PositiveFloat = 3e-5
    """Learning rate of the fine-tuned layers."""
    window: Annotated[int, Field(ge=8)] = 128
    """The most word pieces read at once."""
    split_pieces: Annotated[bool, FIXED] = True
    """Cut a piece that spans several words, as SentencePiece's can, so that each word has a vector."""
    int8: bool = True
    """On a CPU, read a frozen encoder in int8 while training."""
    exact: Annotated[bool, NOT_IN_FOLD] = True
    """Predict in fp32, which gives the same labels on any processor. Off, a frozen encoder predicts faster, in int8."""


class NetworkSettings(Section):
    head: Literal["attention", "decoder", "attentionxml", "rbagc", "lsan", "magnet", "pooled", "sgm"] = "attention"
    """What turns the states into labels. `sgm` is for label sets alone, where it stands for `decoder` too."""
    encoder: Literal["bilstm", "cnn", "none"] = "bilstm"
    """What reads the word vectors: a BiLSTM, convolutions over 3, 4 and 5 words, or only a projection."""
    projection: PositiveInt = 128
    """The size to which the word vectors are projected."""
    hidden: PositiveInt | None = 64
    """LSTM size for each direction. The `competition` preset takes 64 on a CPU and 256 on a GPU."""
    layers: PositiveInt = 1
    """BiLSTM layers."""
    residual: bool = True
    """From the second layer on, add a layer's input to its output."""
    skip: bool = False
    """Add each word's own vector to the first BiLSTM layer's output, so that a telling word need not pass its gates."""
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
    output: Literal["split", "joint"] = "split"
    """Whether mention and polarity have an output each, or all classes share one, as in the published system."""


class Labels(Section):
    keep: PositiveInt = 30
    """How many of a row's best labels are scored and can be chosen; at least as many as any training row has."""
    sample: PositiveInt = 256
    """With more labels than this, a training step sees its batch's own and about this many others."""
    names: bool = True
    """Let the word vectors of a label's name guide its attention."""
    tuned_words: Count = 0
    """How many of the commonest words' skip-gram vectors go on learning from the labels."""
    own_outputs: bool = True
    """Give each label output weights and a bias of its own, beside the layers that all share."""
    one_path: Annotated[bool | None, NOT_IN_FOLD] = None
    """Keep a row's labels on one path, such as /person/artist: yes for mentions, else no."""


class Sgm(Section):
    global_embedding: Literal["learnt", "fixed", "off"] = "learnt"
    """How the mean of the labels' embeddings is mixed into the last label's: by a gate, by `weight`, or not at all."""
    weight: Share = 0.6
    """The mean's fixed share."""
    mask: bool = True
    """Never give a label twice."""
    order: Literal["frequency", "random"] = "frequency"
    """The order in which a row's labels are learnt: commonest first, or shuffled for each row."""
    attention: bool = True
    """Off, every step sees the same pooled text."""


class Tree(Section):
    enabled: bool | None = None
    """Predict down a tree of labels: yes from 5,000 labels. It is not for the `sgm` head."""
    width: Annotated[int, Field(ge=4)] = 16
    """The most children of a node."""
    height: PositiveInt | None = None
    """Levels above the labels: as few as leave at most 256 nodes at the top."""
    beam: PositiveInt = 10
    """How many nodes of a level have their children scored."""


class Graph(Section):
    enabled: bool = True
    """Pass the label embeddings of `rbagc` and `magnet` through graph attention."""
    directed: bool = False
    """Weigh an edge from label i to label j by P(j given i), instead of symmetrically."""
    neighbours: PositiveInt = 32
    """The most edges from a label, counting the one to itself."""
    heads: PositiveInt = 4
    """Attention heads, over the graph and over the text."""
    attention: bool = True
    """Off, `rbagc` sets each label's embedding beside the pooled text instead of attending to the words."""


class WsabieSettings(Section):
    width: PositiveInt = 100
    """The size of the space that features and labels share."""
    norm: PositiveFloat = 2.0
    """The greatest length of a vector in it."""
    draws: PositiveInt = 100
    """The most wrong labels drawn for a true one."""
    neighbours: Count = 0
    """Above 0, a second fit lets each label see only this many features: its nearest in the first."""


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
    r_drop: NonNegative = 0.0
    """The weight of R-Drop: each batch is read twice, and the two readings' symmetric KL divergence added."""


class Training(Section):
    epochs: PositiveInt | None = None
    """Passes over the rows: enough for `steps` steps, from 4 (for label sets, 10) to 30."""
    steps: PositiveInt = 1450
    """See `epochs`."""
    max_steps: PositiveInt | None = None
    """Stop after this many steps."""
    batch: PositiveInt | None = None
    """Reviews in a batch: 16, or 32 from 20,000 rows, or 64 from 50,000."""
    rate: PositiveFloat = 2e-3
    """Adam's first learning rate."""
    schedule: Literal["stepwise", "linear"] = "stepwise"
    """After a warm-up, the rate falls by `decay` down to `floor`, or in a straight line to 0."""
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
    select: Literal["f1", "loss", "last"] = "loss"
    """Keep the weights with the best held-out F1, those with the lowest held-out log loss, or the last."""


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
    splice: Share = 0.0
    """The share of the rows, 3,000 at most, that get written statements in an epoch. It needs no `enabled`."""


class Linear(Section):
    c: PositiveFloat = 0.02
    """Inverse strength of the linear SVM's L1 penalty. It is raised in proportion below 2,000 rows."""
    ngrams: PositiveInt = 200_000
    """The most n-grams kept."""
    label_c: PositiveFloat = 1.0
    """For label sets, the inverse strength of each label's L2 penalty."""
    chain: bool = False
    """For label sets, let each label's SVM see the verdicts on the commoner labels."""


class Folds(Section):
    count: PositiveInt = 5
    """Folds. 1 trains one model, and holds out the validation file or else a fifth (of 5,000 label sets, a tenth)."""
    parts: Annotated[int, Field(ge=2)] | None = None
    """Cut the rows into this many parts, if that is more than `count`. Each fold holds out one part."""
    join_valid: bool = False
    """Train on the validation file too, instead of only scoring it."""
    merge: bool = False
    """Ship one clause network that the folds or a teacher have taught. It is not for ELMo or an encoder."""
    neighbours: Annotated[bool, FIXED] = True
    """In the clause network, each clause hears of the one before it and the one after."""
    usual_clauses: Annotated[PositiveInt | None, FIXED] = 100
    """In a review of more clauses than this, the clause network asks more of each before it counts as a mention."""
    counts_repeats: Annotated[bool, FIXED] = True
    """There, what many clauses say is doubted less, and weighs as it would in a review of the usual length."""
    matches_words: Annotated[bool, FIXED] = False
    """The clause network cuts a text into the longest words of its own vocabulary, and not with the segmenter."""
    minutes: Annotated[NonNegative | None, NOT_STORED] = None
    """Stop training after this long, and go on with the finished folds. Pretraining and one fold always finish."""


class DecisionSettings(Section):
    offsets: bool = True
    """Shift each class's score to raise the `metric`. Off, the most probable class is taken."""
    metric: Literal["macro_f1", "pair_f1"] = "macro_f1"
    """For aspects: the mean macro-F1, which favours rare classes, or the micro-F1 over (aspect, label) pairs."""


class Distil(Section):
    teacher: str | None = None
    """A saved model whose probabilities for unlabelled reviews are learnt beside the labels."""
    characters: PositiveInt = 1_000_000
    """How much unlabelled text a teacher labels. For a [student's](methods.md#the-student) passages it reads more."""


class Config(Section):
    model: str = "neural"
    """The kind of model: `neural`, `linear`, for aspects `finetuned` or `reader`, and for label sets `wsabie`."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The seed of every random choice."""
    device: Annotated[str, NOT_IN_STUDY] = "auto"
    """`cpu`, `cuda`, `cuda:N`, or `auto` for CUDA when present."""
    jobs: Annotated[PositiveInt | None, NOT_IN_FOLD, NOT_IN_STUDY] = None
    """Folds trained side by side: about one a core, or one a GPU."""
    cluster: Annotated[str | None, NOT_IN_FOLD, NOT_IN_STUDY, NOT_STORED] = None
    """The address of a Ray cluster, `HOST:PORT` or `auto`, for folds, trials and test files."""
    members: Annotated[dict[str, dict[str, Any]], NOT_IN_FOLD] = Field(default_factory=dict)
    """The presets to blend, each with settings of its own, as in `members.rbagc.training.rate`."""
    data: Annotated[Data, NOT_IN_FOLD] = Data()
    text: Annotated[Text, NOT_IN_FOLD] = Text()
    vectors: Annotated[Vectors, NOT_IN_FOLD] = Vectors()
    elmo: Annotated[ElmoSettings, NOT_IN_FOLD] = ElmoSettings()
    bert: Bert = Bert()
    network: NetworkSettings = NetworkSettings()
    decoder: Decoder = Decoder()
    labels: Labels = Labels()
    sgm: Sgm = Sgm()
    tree: Tree = Tree()
    graph: Graph = Graph()
    wsabie: WsabieSettings = WsabieSettings()
    loss: Loss = Loss()
    training: Training = Training()
    upsample: Upsample = Upsample()
    linear: Linear = Linear()
    folds: Annotated[Folds, NOT_IN_FOLD] = Folds()
    decision: Annotated[DecisionSettings, NOT_IN_FOLD] = DecisionSettings()
    distil: Annotated[Distil, NOT_IN_FOLD] = Distil()

    @property
    def merges_into_clauses(self) -> bool:
        """A clause network reads word vectors alone, and would throw an encoder or ELMo away."""
        plain = self.model == "neural" and not (self.bert.enabled or self.elmo.enabled)
        return plain and self.folds.merge

    def for_fold(self) -> dict[str, Any]:
        """What a fold's result depends on, besides its rows and features."""
        return self.without(NOT_IN_FOLD)


def marked(mark: Mark) -> set[str]:
    """The top-level settings that bear this mark."""
    return {name for name, field in Config.model_fields.items() if mark in field.metadata}
