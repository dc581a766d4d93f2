"""From a model file to the estimator that it names."""

import importlib
from typing import Any

from .. import persistence
from ..data.stored import tupled
from ..persistence import FilePath
from ..serving import model_file
from .recommender import Recommender


def load(path: FilePath) -> Any:
    """Open a model file. Loading runs no code from the file.

    Parameters
    ----------
    path : path
        A file that `save` wrote, in this release or an earlier one.

    Returns
    -------
    The fitted estimator.
    """
    header, arrays = persistence.read(path)
    if (name := str(header.get("class"))) not in Recommender.CLASSES:
        importlib.import_module("adaerror_surprise").baselines  # noqa: B018
    try:
        if name not in Recommender.CLASSES:
            raise persistence.LaterRelease(f"holds a {name!r}")
        estimator = Recommender.CLASSES[name](**{k: tupled(v) for k, v in header["params"].items()})
        return estimator._adopt(model_file.model_of(model_file.State(header, arrays)))
    except persistence.LaterRelease as what:
        message = f"{path} {what}, which this release does not have. Upgrade adaerror_surprise"
        raise ValueError(f"{message}, or if it is your own, import it first.") from None
    except persistence.DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error!r}.") from None
