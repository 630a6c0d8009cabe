"""The paper's model in plain PyTorch: the reference for the tests and the benchmarks' baseline.

Its parameters have the names of dropscout's own, so that either loads the other's weights.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader, Dataset

SITES = ("embedding", "recurrent", "intra_attention", "inter_attention", "mlp")


class PairDataset(Dataset):
    def __init__(self, corpus, split):
        self.pairs = corpus.splits[split]
        self.tokens = torch.tensor(corpus.tokens, dtype=torch.int64)
        self.offsets = corpus.offsets.tolist()

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        premise, hypothesis = self.pairs.premises[index], self.pairs.hypotheses[index]
        return self.sentence(premise), self.sentence(hypothesis), int(self.pairs.labels[index])

    def sentence(self, number):
        return self.tokens[self.offsets[number] : self.offsets[number + 1]]


def collate(items):
    def pad(sentences):
        return pad_sequence(sentences, batch_first=True), torch.tensor([len(s) for s in sentences])

    premises, hypotheses, labels = zip(*items, strict=True)
    return pad(premises), pad(hypotheses), torch.tensor(labels)


def loader(corpus, split, batch_size, shuffle=False):
    return DataLoader(PairDataset(corpus, split), batch_size, shuffle, collate_fn=collate)


class PlainBiLSTM(nn.Module):
    """With `packed=False` the LSTM also reads the padding, which changes the output."""

    def __init__(self, vectors, hidden, classes, dropout=None, packed=True, tune=False):
        super().__init__()
        self.packed = packed
        self.drop = nn.ModuleDict({s: nn.Dropout((dropout or {}).get(s, 0.0)) for s in SITES})
        self.word_embedding = nn.Parameter(torch.tensor(vectors), requires_grad=tune)
        self.encoder = nn.LSTM(vectors.shape[1], hidden, bidirectional=True, batch_first=True)
        self.intra_attention = nn.ModuleDict(
            {
                name: nn.Linear(2 * hidden, outputs, bias=False)
                for name, outputs in [("word", 2 * hidden), ("mean", 2 * hidden), ("score", 1)]
            }
        )
        self.mlp = nn.Linear(8 * hidden, hidden)
        self.output = nn.Linear(hidden, classes)

    def encode(self, words, lengths):
        device = self.word_embedding.device
        x = self.drop["embedding"](F.embedding(words.to(device), self.word_embedding))
        if self.packed:
            x = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            y, _ = pad_packed_sequence(self.encoder(x)[0], batch_first=True)
        else:
            y, _ = self.encoder(x)
        n = lengths.to(device)[:, None, None]
        padding = torch.arange(y.shape[1], device=device)[:, None] >= n
        y = self.drop["recurrent"](y if self.packed else y.masked_fill(padding, 0))
        attention = self.intra_attention
        m = torch.tanh(attention["word"](y) + attention["mean"](y.sum(1, keepdim=True) / n))
        alpha = attention["score"](m).masked_fill(padding, -torch.inf).softmax(1)
        return self.drop["intra_attention"](n * alpha * y), padding, n[:, 0]

    def forward(self, premises, hypotheses):
        p, p_padding, p_length = self.encode(*premises)
        h, h_padding, h_length = self.encode(*hypotheses)
        affinity = p @ h.mT
        fused_p = (affinity.masked_fill(h_padding.mT, -torch.inf).softmax(2) @ h) * p
        fused_h = (affinity.mT.masked_fill(p_padding.mT, -torch.inf).softmax(2) @ p) * h
        features = [
            fused_p.sum(1) / p_length,
            fused_p.masked_fill(p_padding, -torch.inf).amax(1),
            fused_h.sum(1) / h_length,
            fused_h.masked_fill(h_padding, -torch.inf).amax(1),
        ]
        hidden = self.mlp(self.drop["inter_attention"](torch.cat(features, 1))).relu()
        return self.output(self.drop["mlp"](hidden))


def train_step(model, optimizer, batch):
    premises, hypotheses, labels = batch
    optimizer.zero_grad()
    logits = model(premises, hypotheses)
    F.cross_entropy(logits, labels.to(logits.device)).backward()
    optimizer.step()


@torch.no_grad()
def accuracy(model, batches):
    model.eval()
    right = [model(p, h).argmax(1).cpu() == labels for p, h, labels in batches]
    model.train()
    return torch.cat(right).float().mean().item()
