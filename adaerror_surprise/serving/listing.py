"""Which model makes the lists. A rating model fits a ranker when it is first asked for one."""

from ..checks import check_choice
from ..engine.backends import device_or_cpu
from ..learners.top_n.for_ratings import fit_ranker
from ..models import Liking, Model
from ..threads import Threads, thread_count

ORDERS = (None, "rating")


def listing_of(model: Model, by: str | None, n_jobs: int | None, device: str) -> Model:
    if by == "lift":
        raise ValueError("by='lift' is for a basket. Give its items to recommend_for.")
    if by is not None:
        check_choice("by", by, ORDERS)
        if model.positives is not None:
            raise ValueError("by='rating' needs a model of ratings. This one only ranks.")
    if by is not None or model.find(Liking) is None:
        return model

    def fit() -> Model:
        with Threads(thread_count(n_jobs)) as threads, device_or_cpu(device) as own:
            return fit_ranker(model, threads, own)

    model.ranker.fill(fit)
    return model.listing
