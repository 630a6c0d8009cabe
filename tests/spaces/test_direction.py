import pytest

from dropscout.errors import InputError
from dropscout.spaces.direction import higher_is_better, is_training_score, maximizes

HIGHER = """accuracy val/acc valAcc Accuracy/val eval_f1 f1_macro F1Score score validation acc@5
best_validation mean_test_score neg_mean_squared_error mean_test_neg_log_loss roc_auc_ovr val_mIoU
metrics/mAP50-95(B) eval_rougeL error_detection_f1 eval_matthews_correlation log_likelihood"""
LOWER = """loss eval_loss valLoss Loss/val val_loss_epoch error_rate loss_score dice_loss MSELoss
validation_loss loss_validation top1_error brier_score neg_log_likelihood val_ppl reward_loss
val_binary_crossentropy"""
UNKNOWN = """value metric objective result val best_val validation_gap accuracy_drop accuracy_std
1-accuracy one_minus_f1 -loss negative_recall loss_scale neg_score error_gap_score glossary"""


@pytest.mark.parametrize(("names", "higher"), [(HIGHER, True), (LOWER, False), (UNKNOWN, None)])
def test_a_known_name_decides(names, higher):
    assert [name for name in names.split() if higher_is_better(name) is not higher] == []


def test_an_explicit_direction_wins_and_an_unknown_name_is_refused_with_the_option():
    assert maximizes("loss", True, "--x")
    assert not maximizes("accuracy", False, "--x")
    assert not maximizes("val_loss", None, "--x")
    with pytest.raises(InputError, match="lower value is better; add --x"):
        maximizes("value", None, "--x")


def test_training_scores():
    names = ["train_acc", "Loss/train", "trainLoss", "train/val_acc", "constraint_loss", "loss"]
    assert list(filter(is_training_score, names)) == names[:3]
