"""AdaError, Figure 6: sensitivity to the rank, at each optimiser's best λ and μ."""

from plain_model import ADAPTIVE, PENALTIES, STEPS, best_value, sensitivity
from study import Study

if __name__ == "__main__":
    study, cases = Study(__doc__), []
    for optimizer in ADAPTIVE:
        step = best_value(study, optimizer, "step", STEPS)
        penalty = best_value(study, optimizer, "penalty", PENALTIES)
        best = {"optimizer": optimizer, "step": step, "penalty": penalty}
        cases += [best | {"rank": rank} for rank in (50, 150, 250)]
    sensitivity(study, "Figure 6", "rank", cases)
