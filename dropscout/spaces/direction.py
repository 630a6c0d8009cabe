"""What a metric's name says: whether higher is better, and on which examples it was measured.

Studies and tables share this rule: an explicit direction wins, a known name decides, and any other
name is refused.
"""

import re

from dropscout.errors import InputError

_LOWER = (
    "loss|logloss|error|err|cost|mse|rmse|mae|s?mape|r?msle|perplexity|ppl|wer|cer|eer|nll|bpc|bpb"
    "|cross ?entropy|xent|deviance|brier|ece|crps|fid|lpips|regret"
)
_HIGHER = (
    "accuracy|acc|f1|fscore|auc|auroc|aupr|auprc|(sacre)?bleu|rouge(l|lsum)?|meteor|chrf|precision"
    "|recall|sensitivity|specificity|mcc|r2|reward|m?ap|ndcg|mrr|m?iou|dice|jaccard|psnr|ssim|kappa"
    "|exact match|em|pearsonr?|spearmanr?|correlation|corr|(log)?likelihood|explained variance"
)
_GENERIC = "score|validation"
"""Higher is better, unless the name also holds a metric, as `loss_score` does."""
_HELD_OUT = "val|valid|validation|dev|eval|evaluation|holdout|heldout|cv|oof"
_TRAINING = "train|training|trn"
_QUALIFIERS = (
    rf"{_HELD_OUT}|{_TRAINING}|test|best|final|last|mean|avg|average|min|max|epoch|step|score|value"
    r"|rate|pct|percent|macro|micro|weighted|samples|ovr|ovo|roc|matched|mismatched|mm|ema|at|lsum"
    r"|dataloader|idx|top\d*|\d+|[a-z]"
)
"""What may follow a metric and leave it one. `accuracy_gap` and `accuracy_std` are not."""
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})")
_TURNED = re.compile(r"^\W*(1\s*)?-|^1\s*/|\b(minus|inv|inverse|delta)\b")


def words(name: str) -> str:
    """`val/acc`, `val_acc` and `valAcc` are all `val acc`."""
    return " ".join(re.findall(r"[^\W_]+", _CAMEL_CASE.sub(" ", name).lower()))


def maximizes(name: str, explicit: bool | None, options: str) -> bool:
    """Whether a higher `name` is better. `options` is what to add if the name does not say."""
    maximize = higher_is_better(name) if explicit is None else explicit
    if maximize is None:
        raise InputError(f"cannot tell whether a higher or a lower {name} is better; add {options}")
    return maximize


def higher_is_better(name: str) -> bool | None:
    """None if the name is not known. Its last metric decides: `dice_loss` is a loss."""
    spaced = words(name)
    if _TURNED.search(name) or _TURNED.search(spaced):
        return None
    ending = rf"\d*( ({_QUALIFIERS}))*"
    found = re.fullmatch(rf"(.* )?((?P<lower>{_LOWER})|{_HIGHER}){ending}", spaced)
    if found is None:
        other_metric = re.search(rf"\b({_LOWER}|neg|negative)\b", spaced)
        generic = re.fullmatch(rf"(.* )?({_GENERIC}){ending}", spaced)
        return True if generic and not other_metric else None
    if not re.search(r"\bneg(ative|ated)?\b", spaced):
        return not found["lower"]
    if found["lower"]:
        return True
    # `negative_f1` may as well be the F1 of the negative class.
    return False if "likelihood" in spaced else None


def names_a_metric(name: str) -> bool:
    return bool(re.search(rf"\b({_LOWER}|{_HIGHER}|score)\d*\b", words(name)))


def is_held_out(name: str) -> bool:
    return bool(re.search(rf"\b({_HELD_OUT})\d*\b", words(name)))


def is_test_score(name: str) -> bool:
    return "test" in words(name).split()


def is_training_score(name: str) -> bool:
    """Such a score always favours less dropout, so it is never chosen unasked."""
    on_training = re.search(rf"\b({_TRAINING})\b", words(name))
    return bool(on_training) and not is_held_out(name) and not is_test_score(name)
