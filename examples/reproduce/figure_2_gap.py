"""AdaError, Figure 2: training and test error by epoch, under AdaError and under plain SGD."""

from plain_model import curves
from study import Study

if __name__ == "__main__":
    study = Study(__doc__)
    epochs = curves(study, [{"optimizer": "sgd"}, {"optimizer": "adaerror"}])
    table = epochs.rename(columns={"train_rmse": "training", "rmse": "test"})
    table = table.pivot_table(["training", "test"], "epoch", "optimizer")
    study.plot(
        "Figure 2", {"RMSE": table.set_axis(table.columns.map(", ".join), axis=1)}, ylim=(0.2, 1.2)
    )
