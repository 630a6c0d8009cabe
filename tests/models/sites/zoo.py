"""Small models with the structure of real ones, each with an example batch."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from dropscout.models.outputs import predictions
from dropscout.models.sites.probe import call_model


def tokens():
    return torch.randint(1, 50, (3, 7))


def mlp():
    layers = [nn.Linear(6, 16), nn.ReLU(inplace=True), nn.Dropout(0.2, inplace=True)]
    return nn.Sequential(*layers, nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 3)), torch.randn(5, 6)


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 4, 3)
        self.norm = nn.BatchNorm2d(4)
        self.conv2 = nn.Conv2d(4, 8, 3)
        self.spatial = nn.Dropout2d(0.25)
        self.fc1 = nn.Linear(32, 16)
        self.fc2 = nn.Linear(16, 3)
        self.unused = nn.Dropout(0.5)

    def forward(self, images):
        x = F.relu(self.conv2(F.relu(self.norm(self.conv1(images)))))
        x = self.spatial(F.max_pool2d(x, 2)).flatten(1)
        return F.log_softmax(self.fc2(F.relu(self.fc1(x))), dim=1)


def cnn():
    return Cnn(), torch.randn(5, 1, 8, 8)


class PackedGru(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 8)
        self.gru = nn.GRU(8, 12, num_layers=2, dropout=0.3, batch_first=True)
        self.head = nn.Linear(12, 3)

    def forward(self, words, lengths):
        embedded = self.embedding(words)
        packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
        return self.head(self.gru(packed)[1][-1])


def gru():
    return PackedGru(), (tokens(), torch.tensor([4, 7, 2]))


def encoder():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    return nn.TransformerEncoder(layer, 4), torch.randn(3, 7, 16)


def resnet18():
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], embedding_size=8, hidden_sizes=[8, 16, 32, 64]
    )
    return ResNetForImageClassification(config), torch.randn(2, 3, 64, 64)


def distilbert():
    from transformers import DistilBertConfig, DistilBertForSequenceClassification

    config = DistilBertConfig(vocab_size=50, dim=16, n_heads=2, hidden_dim=32)
    example = {"input_ids": tokens(), "attention_mask": torch.ones(3, 7, dtype=torch.long)}
    return DistilBertForSequenceClassification(config), example


def bert(layers=12):
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(vocab_size=50, hidden_size=16, num_attention_heads=2, intermediate_size=32)
    config.num_hidden_layers = layers
    return BertForSequenceClassification(config), {"input_ids": tokens()}


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=50, n_embd=16, n_head=2, bos_token_id=0, eos_token_id=0)
    return GPT2LMHeadModel(config), tokens()


class DropPath(nn.Module):
    def __init__(self, drop_prob):
        super().__init__()
        self.drop_prob = drop_prob

    def forward(self, x):
        if not (self.training and self.drop_prob):
            return x
        return x * (torch.rand(len(x), 1, 1) >= self.drop_prob) / (1 - self.drop_prob)


class Block(nn.Module):
    def __init__(self, path_rate):
        super().__init__()
        self.attn = nn.MultiheadAttention(8, 2, batch_first=True)
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
        if path_rate is not None:
            self.drop_path1 = DropPath(path_rate) if path_rate else nn.Identity()
            self.drop_path2 = DropPath(path_rate) if path_rate else nn.Identity()

    def forward(self, x):
        x = x + getattr(self, "drop_path1", lambda y: y)(self.attn(x, x, x)[0])
        return x + getattr(self, "drop_path2", lambda y: y)(self.mlp(x))


class Vit(nn.Module):
    def __init__(self, path_rates):
        super().__init__()
        self.patches = nn.Conv2d(1, 8, 4, stride=4)
        self.positions = nn.Parameter(torch.randn(1, 4, 8))
        self.blocks = nn.Sequential(*map(Block, path_rates))
        self.head = nn.Linear(8, 3)

    def forward(self, images):
        tokens = self.patches(images).flatten(2).transpose(1, 2) + self.positions
        return self.head(self.blocks(tokens).mean(1))


def vit(path_rates=(0.0, 0.1, 0.2, 0.3)):
    return Vit(path_rates), torch.randn(6, 1, 8, 8)


def lora(rate=0.0):
    from peft import LoraConfig, get_peft_model

    model, example = bert(layers=2)
    config = LoraConfig(task_type="SEQ_CLS", lora_dropout=rate, init_lora_weights=False)
    return get_peft_model(model, config), example


MODELS = [mlp, cnn, gru, encoder, resnet18, distilbert, bert, gpt2, vit]


def output(model, example, *, training, seed=0):
    torch.manual_seed(seed)
    return predictions(call_model(model.train(training), example))
