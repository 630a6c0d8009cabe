"""The sites and settings of the BiLSTM with attention of Gajbhiye et al. (2018)."""

from dropscout.spaces.catalogue import ModelSpec, Setting, Site
from dropscout.spaces.configuration import STANDARD
from dropscout.spaces.recipe import RECIPE

_PER_WORD = (STANDARD, "locked", "word")

BILSTM = ModelSpec(
    task="dropscout.models.bilstm.task:BiLSTMTask",
    settings={
        **RECIPE,
        "hidden_size": Setting(100, "LSTM units per direction, and the MLP's width", 1, 4096),
        "tune_embeddings": Setting(False, "train pretrained word vectors too"),
        "embedding_size": Setting(
            100, "width of the learned word table, used without pretrained vectors", 1, 4096
        ),
    },
    sites=(
        Site("embedding", "the word vectors", ("words", "width"), _PER_WORD),
        Site("recurrent", "the BiLSTM's output", ("words", "2H"), _PER_WORD),
        Site("intra_attention", "the words weighted by attention", ("words", "2H"), _PER_WORD),
        Site("inter_attention", "the pooled features that enter the MLP", ("8H",)),
        Site("mlp", "the MLP's hidden layer", ("H",)),
    ),
    usual_space={"l2": (1e-6, 1e-5, 1e-4), "learning_rate": (1e-3, 2e-3)},
)
