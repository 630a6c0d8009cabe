"""Reading scores from what programs really print."""

import json
from functools import partial
from io import StringIO
from pprint import pformat

import pytest
from tqdm import trange

from dropscout import InputError
from dropscout.integrations.command.output import Output

LOSSES = [0.90012, 0.50012, 0.60012]
BAR = "\rEpoch {}: {}%|██  | 4/8 [00:01<00:01, loss=0.9, val_loss={}]"


def read(text, metric="val_loss", size=None):
    content, output = text if isinstance(text, bytes) else text.encode(), Output(metric)
    size = size or len(content)
    for start in range(0, len(content), size):
        output.feed(content[start : start + size])
    output.close()
    return output


def values(*arguments, **options):
    output = read(*arguments, **options)
    return [point.value for point in output.curve(output.role)] if output.role else []


@pytest.mark.parametrize(
    "line",
    [
        "val_loss: 0.31",
        "epoch=3 val_loss=0.31, lr=1e-3",
        '{"epoch": 3, "val_loss": 3.1e-1, "best_val_loss": 0.2}',
        "{'val_loss': np.float64(0.31), 'val_loss_std': 0.1}",
        "{'val_loss': '0.31', 'epoch': '3'}",
        "[{'val_loss': tensor(0.3100, device='cuda:0')}]",
        "2026-01-04 10:00:01,123 - train - INFO -   val_loss = 0.31.",
        "8/8 - 0s - loss: 0.9 - val_loss: 0.3100 - val_accuracy: 0.8",
        "│      val_loss      │   0.31   │",
        "\x1b[1;32mVal_Loss\x1b[0m .31 (best val_loss: 0.2)",
        "val_loss: 0.31; saved epoch=3-val_loss=0.3.ckpt, no better val_loss 3 times",
        "\ufeffval_loss:\t0.31\r",
        b"caf\xe9 val_loss: 0.31",
    ],
)
def test_a_metric_is_found_by_its_whole_name(line):
    assert values(line) == [0.31]


@pytest.mark.parametrize(
    "line",
    ["my_val_loss: 1", "val_loss2: 1", "ema/val_loss: 1", "--val_loss=1", "val_loss: 0.3x"],
)
def test_other_names_are_not_the_metric(line):
    assert values(line) == []


@pytest.mark.parametrize(
    ("metric", "text", "expected"),
    [
        ("val loss", "step 0: train loss 4.1, val loss 4.2\niter 1: loss 4.0", [4.2]),
        ("loss", "iter 1: loss 4.0\nstep 2: train loss 4.1, val loss 4.2\niter 3: loss 3.9", [4.2]),
        ("acc", "train Loss: 0.1 Acc: 0.9\nval Loss: 0.3 Acc: 0.8\nBest val Acc: 0.85", [0.8]),
        ("accuracy", "Test set: Average loss: 0.04, Accuracy: 9847/10000 (98%)", [0.9847]),
        ("valid ppl", "| end of epoch 1 | valid loss  5.5 | valid ppl   254.11", [254.11]),
        ("val_acc", "Best val_acc: 93.5%", [93.5]),
        ("val/r2", "val/r2: \N{MINUS SIGN}0.5", [-0.5]),
        ("loss", "train loss: 0.5", []),
        ("f1", "f1: tensor([0.5, 0.25])\nf1: array([0.5 0.25])\nf1: tensor([0.75])", [0.75]),
    ],
)
def test_the_words_around_a_value_tell_validation_from_the_rest(metric, text, expected):
    assert values(text, metric) == expected


@pytest.mark.parametrize("show", [partial(pformat, width=20), partial(json.dumps, indent=2), str])
def test_a_nested_dict_is_read_by_its_splits(show):
    def record(loss):
        return {split: {"acc": 1, "loss": loss + i} for i, split in enumerate(splits)}

    splits = ["dev", "test", "train"]
    output = read("\n".join(show(record(loss)) for loss in (0.5, 0.25)), "loss")
    assert ([p.value for p in output.curve(output.role)], output.test) == ([0.5, 0.25], 1.25)


def test_a_line_after_an_erased_bar_counts_and_one_from_a_second_process_does_not():
    assert values("\r 50%|█ | 1/2\r      \rval_loss: 0.5\n" * 2) == [0.5, 0.5]
    assert values("epoch 1 val_loss: 0.5\n" * 2 + "epoch 2 val_loss: 0.5\n" * 2) == [0.5, 0.5]


def test_training_and_test_scores_come_along():
    output = read("epoch 0 train_f1=0.9 val_f1=0.7\nepoch 1 val_f1=0.8\ntest_f1: 0.6", "val_f1")
    assert [(p.step, p.value) for p in output.curve("validation")] == [(0, 0.7), (1, 0.8)]
    assert (output.curve("validation")[0].train, output.test) == (0.9, 0.6)


@pytest.mark.parametrize("size", [None, 1, 7])
def test_a_progress_bar_gives_one_point_for_each_epoch_however_the_output_is_cut(size):
    draws = [(0, 50, 0.7), (0, 100, 0.5), (1, 0, 0.5), (1, 50, 0.5), (1, 100, 0.4), (2, 0, 0.4)]
    bar = "".join(BAR.format(*draw) for draw in draws)
    assert values(f"{bar}\r\nval_loss: 0.3\r\n", size=size) == [0.5, 0.4, 0.3]


def after_a_bar_of_batches(file, leave):
    for epoch, loss in enumerate(LOSSES):
        for _ in (bar := trange(2, desc=f"Epoch {epoch}", leave=leave, file=file)):
            bar.set_postfix(val_loss=0.125)
        print(f"Epoch {epoch}: val_loss={loss}", file=file)


def within_a_bar_of_epochs(file, leave):
    for epoch in (bar := trange(3, desc="Epoch", leave=leave, file=file, mininterval=0)):
        print(f"epoch {epoch} val_loss={LOSSES[epoch]}", file=file)
        bar.set_postfix(val_loss=LOSSES[epoch])


@pytest.mark.parametrize("leave", [True, False])
@pytest.mark.parametrize("loop", [after_a_bar_of_batches, within_a_bar_of_epochs])
def test_printed_lines_outrank_what_tqdm_shows(loop, leave):
    loop(file := StringIO(), leave)
    assert [(p.step, p.value) for p in read(file.getvalue()).curve("validation")] == [
        *enumerate(LOSSES)
    ]


def test_a_value_that_is_said_again_adds_no_step():
    text = "epoch 0 val_loss 0.9012\nSaved with val_loss 0.90\nepoch 1 val_loss 0.5\nval_loss 0.4"
    points = read(text).curve("validation")
    assert [(p.step, p.value) for p in points] == [(0, 0.9012), (1, 0.5), (2, 0.4)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("val_loss: 0,31", "decimal point"),
        ("val_loss: 1,234.5", "no commas"),
        ("student val_loss: 0.3 teacher val_loss: 0.2", "add the word before"),
    ],
)
def test_a_line_that_could_be_misread_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        read(line)
