"""What all estimators share, in scikit-learn's manner but without its slow import."""

from dataclasses import dataclass, fields
from typing import Any, Self

from hpcdiff.errors import require
from hpcdiff.parameters import Checked, declared, split_options


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Checked):
    """Its options are its fields, which it keeps as given. What `fit` learns ends in `_`."""

    def __post_init__(self) -> None:
        split_options(self.get_params(), type(self))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {parameter.name: getattr(self, parameter.name) for parameter in declared(self)}

    def set_params(self, **options: object) -> Self:
        type(self)(**self.get_params() | options)
        vars(self).update(options)
        return self

    def __repr__(self) -> str:
        values = ((each, getattr(self, each.name)) for each in fields(self))
        given = (f"{each.name}={value!r}" for each, value in values if value != each.default)
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _settings[T: Checked](self, group: type[T], **more: object) -> T:
        """The options that `group` declares, in their proper types."""
        options = self.get_params()
        own = {each.name: options[each.name] for each in declared(group) if each.name in options}
        return group(**own | more)

    def _refuse_options(self, keywords: dict[str, object]) -> None:
        """Methods take data and how to read it, and never override the constructor."""
        for name in keywords.keys() & self.get_params().keys():
            cure = f"give it to {type(self).__name__}(...) or to set_params"
            require(False, f"{name} is an option of the estimator; {cure}")

    def _require_fitted(self) -> None:
        require(self.__sklearn_is_fitted__(), f"this {type(self).__name__} is not fitted; call fit")
