"""AdaError, Figure 1: steps of 0.009 for large errors and 0.011 for small ones, against 0.01."""

from plain_model import sensitivity
from study import Study

if __name__ == "__main__":
    cases = [{"optimizer": o, "rank": k} for o in ("sgd", "two_rate") for k in (10, 20, 30, 40, 50)]
    sensitivity(Study(__doc__), "Figure 1", "rank", cases)
