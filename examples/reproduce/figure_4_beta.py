"""AdaError, Figure 4: sensitivity to the least step β."""

from plain_model import sensitivity
from study import Study

if __name__ == "__main__":
    cases = [{"optimizer": "adaerror", "beta": beta} for beta in (1e-4, 4e-4, 7e-4, 1e-3)]
    sensitivity(Study(__doc__), "Figure 4", "beta", cases)
