"""AdaError, Figure 5: sensitivity to the penalty μ."""

from plain_model import ADAPTIVE, PENALTIES, sensitivity
from study import Study

if __name__ == "__main__":
    cases = [{"optimizer": optimizer, "penalty": mu} for optimizer in ADAPTIVE for mu in PENALTIES]
    sensitivity(Study(__doc__), "Figure 5", "penalty", cases)
