"""From Hydra's configs to objects, so that a mistake in a config costs one line that names its key."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass, is_dataclass
from functools import partial
from importlib.resources import files
from typing import Any, cast

import hydra
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from facegan.data.catalogue import CustomData, DataSettings
from facegan.errors import InputError, require_one_of, require_within


def checked[Settings](config: DictConfig | dict[Any, Any], schema: type[Settings], **built: Any) -> Settings:
    """`config` as the dataclass `schema`, with its keys, types and ranges checked. `built` replaces those keys."""
    given = {key: config[key] for key in config if key not in built}
    merged = cast(DictConfig, OmegaConf.merge(OmegaConf.structured(schema), given))
    kept = OmegaConf.masked_copy(merged, [str(key) for key in merged if key not in built])
    return schema(**cast(dict, OmegaConf.to_container(kept, throw_on_missing=True)), **built)


@dataclass
class _TrainingKeys:
    seed: int
    max_steps: int
    batch_size: int
    validation_photos: int
    num_workers: int | None
    pretrained: bool

    def __post_init__(self) -> None:
        require_within("seed", self.seed, 0, 2**32 - 1)
        require_within("max_steps", self.max_steps, 1)


def check_training_keys(config: DictConfig) -> None:
    """Checks the types and ranges of the top-level keys of `train.yaml`, before anything is built from them."""
    checked(OmegaConf.masked_copy(config, list(_TrainingKeys.__annotations__)), _TrainingKeys)


def instantiate(
    config: DictConfig, key: str, /, as_factory: bool = False, leave_out: Collection[str] = (), **extra: Any
) -> Any:
    """Calls the `_target_` of `config[key]` with that node's other entries, which may have targets of their own.

    Args:
        config: The whole config.
        key: The node's dotted path.
        as_factory: Return the target with its arguments bound, to be called later with more.
        leave_out: Entries that aren't the target's arguments.
        **extra: More arguments, which replace entries of the same name.
    """
    node = OmegaConf.select(config, key, throw_on_missing=True)
    try:
        if not isinstance(node, DictConfig):
            return hydra.utils.instantiate(node, _convert_="all") if OmegaConf.is_config(node) else node
        target = _target(config, key)
        names = [str(name) for name in node if name not in ("_target_", "_partial_", *leave_out, *extra)]
        arguments = {name: _argument(config, f"{key}.{name}") for name in names} | extra
        if as_factory or node.get("_partial_"):
            inspect.signature(target).bind_partial(**arguments)
            return partial(target, **arguments)
        is_settings = isinstance(target, type) and is_dataclass(target) and not extra
        return checked(arguments, target) if is_settings else target(**arguments)
    except InputError:
        raise
    except OmegaConfBaseException as error:
        name = error.full_key if str(error.full_key).startswith(f"{key}.") else f"{key}.{error.full_key}"
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from error
    except Exception as error:
        raise InputError(f"{key}: {' '.join(str(error).split())}") from error


def data_settings(config: DictConfig, key: str) -> DataSettings:
    """The data set at `config[key]`. Its target is `DataSettings`, or a data set's class that takes `split=`."""
    target = _target(config, key)
    if isinstance(target, type) and issubclass(target, DataSettings):
        return instantiate(config, key)
    return CustomData(config[key]._target_, instantiate(config, key, as_factory=True))


def loss_terms(config: DictConfig) -> dict[str, Any]:
    """The weight and the callable of each entry of `config.loss` that has a `_target_`: a class or a function."""
    terms = {}
    for name, node in config.loss.items():
        if isinstance(node, DictConfig):
            key = f"loss.{name}"
            is_function = not isinstance(_target(config, key), type)
            terms[name] = (node.get("weight", 1.0), instantiate(config, key, is_function, leave_out=["weight"]))
    return terms


def loss_preset(name: str) -> dict[str, Any]:
    """The terms of the packaged config `loss=NAME`, as `Objective` takes them."""
    presets = (files("facegan.configs") / "loss").iterdir()
    require_one_of("loss", name, sorted(file.name.removesuffix(".yaml") for file in presets))
    config = OmegaConf.create({"loss": packaged_config(f"loss/{name}")})
    return instantiate(config, "loss", as_factory=True, **loss_terms(config)).keywords


def packaged_config(name: str) -> DictConfig:
    """One file of `configs/`, such as "loss/face", as it is written: its `defaults` are not applied."""
    return cast(DictConfig, OmegaConf.create((files("facegan.configs") / f"{name}.yaml").read_text()))


def _target(config: DictConfig, key: str) -> Any:
    path = OmegaConf.select(config, f"{key}._target_")
    if not path:
        raise InputError(f"{key} needs a _target_: the import path of a class or a function")
    try:
        return hydra.utils.get_object(path)
    except (ImportError, ValueError) as error:
        raise InputError(f"{key}._target_={path} can't be imported: {error.__cause__ or error}") from error


def _argument(config: DictConfig, key: str) -> Any:
    node = OmegaConf.select(config, key, throw_on_missing=True)
    if isinstance(node, DictConfig) and "_target_" not in node:
        return {name: _argument(config, f"{key}.{name!s}") for name in node}
    return instantiate(config, key)
