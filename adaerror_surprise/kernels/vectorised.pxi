# Everything that is compiled once per instruction set.

include "vector.pxi"
include "problem.pxi"
include "losses.pxi"
include "steps.pxi"
include "moments.pxi"
include "sgd.pxi"
include "products.pxi"
include "ranks.pxi"
include "solver.pxi"
include "triples.pxi"
include "item_items.pxi"
include "prox.pxi"
