"""AdaError, Figure 7: sensitivity to the share of training data, at each optimiser's best λ."""

from plain_model import ADAPTIVE, STEPS, best_value, sensitivity
from study import Study

if __name__ == "__main__":
    study, cases = Study(__doc__), []
    for optimizer in ADAPTIVE:
        best = {"optimizer": optimizer, "step": best_value(study, optimizer, "step", STEPS)}
        cases += [best | {"train_share": share} for share in (0.2, 0.5, 0.8)]
    sensitivity(study, "Figure 7", "train_share", cases)
