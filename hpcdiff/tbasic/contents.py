"""A fitted T-BaSIC model's summary and coefficients."""

from hpcdiff.aliases import PathLike
from hpcdiff.io.storage.kinds import Kind
from hpcdiff.tbasic.model import TERMS, load_fitted


def info(path: PathLike) -> dict[str, object]:
    fitted = load_fitted(path)
    return {
        **fitted.training,
        "weights": dict(zip(TERMS, fitted.weights.tolist(), strict=True)),
        "delay_scale_hours": fitted.delay_scale,
        "adjustment": fitted.adjustment,
    }


TBASIC = Kind(info, lambda _: {"coefficients": lambda path: load_fitted(path).table()})
