"""AdaError, Figure 3: sensitivity to the step λ."""

from plain_model import ADAPTIVE, STEPS, sensitivity
from study import Study

if __name__ == "__main__":
    cases = [{"optimizer": optimizer, "step": step} for optimizer in ADAPTIVE for step in STEPS]
    sensitivity(Study(__doc__), "Figure 3", "step", cases, logx=True)
