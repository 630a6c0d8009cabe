"""A Trainer script with LoRA: which of three standard modules is a line of code from?

The encoder is small and random, so that nothing is downloaded. Yours would be `from_pretrained`.
"""

import argparse
import copy
import inspect
import random
import re
import tarfile
import threading
import zlib

import torch
from peft import LoraConfig, get_peft_model
from sklearn.metrics import f1_score
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

EPOCHS, WORDS, LENGTH = 8, 1000, 8

rows = []
for label, module in enumerate([argparse, tarfile, threading]):
    for line in dict.fromkeys(map(str.strip, inspect.getsource(module).splitlines())):
        ids = [zlib.crc32(word.encode()) % WORDS + 1 for word in re.findall("[a-zA-Z]+", line)]
        if len(ids) >= 5:
            rows.append({"input_ids": (ids + [0] * LENGTH)[:LENGTH], "labels": label})
random.Random(0).shuffle(rows)

torch.manual_seed(0)
sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
config = BertConfig(vocab_size=WORDS + 1, num_hidden_layers=1, num_labels=3, **sizes)
encoder = BertForSequenceClassification(config)


def model_init():
    lora = LoraConfig(task_type="SEQ_CLS", target_modules=["word_embeddings", "query", "value"])
    return get_peft_model(copy.deepcopy(encoder), lora)


def compute_metrics(found):
    answers = found.predictions.argmax(1)
    macro_f1 = f1_score(found.label_ids, answers, average="macro")
    return {"macro_f1": macro_f1, "accuracy": (answers == found.label_ids).mean()}


def train():
    arguments = TrainingArguments(
        "out",
        num_train_epochs=EPOCHS,
        learning_rate=1e-2,
        per_device_train_batch_size=64,
        per_device_eval_batch_size=500,
        eval_strategy="epoch",
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = Trainer(
        model_init=model_init,
        args=arguments,
        train_dataset=rows[500:],
        eval_dataset=rows[:500],
        compute_metrics=compute_metrics,
    )
    trainer.train()


if __name__ == "__main__":
    train()
